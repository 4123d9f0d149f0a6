"""`photos` from Python, on flat toys whose outlines and floor are known. Nothing here pins its library."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from scipy import ndimage

import slotpaint
from slotpaint import (
    Adjusted,
    Fill,
    FromConcept,
    FromLibrary,
    FromPicture,
    InputError,
    NotFound,
    Placed,
    Selector,
    Stroke,
)
from slotpaint.editing.layers.objects.clicks import clicks_text, parse_clicks, without_carried
from slotpaint.editing.recipes import read_recipe
from slotpaint.evaluation.cutouts.scores import iou
from slotpaint.imaging.gamut import Original, set_original
from slotpaint.imaging.pictures import read_picture
from slotpaint.imaging.profiles import DISPLAY_P3
from slotpaint.model.cutouts import Clicks, on_grid

AT = {"ball": Selector(at=(0.19, 0.62)), "block": Selector(at=(0.5, 0.35)), "egg": Selector(at=(0.79, 0.64))}
BALL, BLOCK, EGG = AT.values()
FLOOR = Selector(at=(0.5, 0.9))


@pytest.fixture(scope="module")
def picture(kit):
    return kit.toys(*AT)[0]


@pytest.fixture(scope="module")
def masks(kit):
    return kit.toys(*AT)[1]


@pytest.fixture(scope="module")
def donor(kit):
    """Another shape of picture, with an egg that is shorter and wider than the block."""
    return kit.toys("egg", floor=(175, 170, 170), size=(400, 200))[0]


@pytest.fixture(scope="module")
def bare(kit):
    return kit.toys()[0]


def opaque(result):
    return np.asarray(result.image.getchannel("A")) > 127


def about(box, tolerance=0.02):
    return pytest.approx(box, abs=tolerance)


def test_pictures_take_any_form_and_an_edits_slots_show_themselves(photos, picture, kit):
    edit = photos.replace(kit.saved(picture), BALL, FromPicture(np.asarray(picture), EGG))
    assert np.array_equal(edit, photos.replace(picture, BALL, FromPicture(picture, EGG)))
    assert np.array_equal(photos.compose(photos.open(picture).slots, base=np.asarray(picture)), picture)
    assert edit.slots._repr_html_().count("<img") == len(edit.slots)


def test_the_slots_are_a_background_and_each_object_from_back_to_front(photos, picture, masks):
    opened = photos.open(picture)
    assert opened.image == picture and opened.warnings == []
    background, *objects = opened.slots
    assert (background.concept, background.centre) == ("background", None)
    for slot, name in zip(objects, ["block", "ball", "egg"], strict=True):
        assert iou(np.asarray(slot.mask) > 127, masks[name]) > 0.9
        assert slot.centre == about(AT[name].at)
    assert (sum(np.asarray(slot.mask, int) for slot in opened.slots) == 255).all()
    assert photos.compose(opened.slots).image == picture


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        (BALL, ["ball"]),
        (Selector(box=(0.4, 0.17, 0.6, 0.53)), ["block"]),
        (Selector(index=3), ["egg"]),
        (Selector(at=BALL.at, include=[EGG.at]), ["ball", "egg"]),
        (Selector(at=BALL.at, box=(0.08, 0.18, 0.6, 0.76), exclude=[BLOCK.at]), ["ball"]),
        ("object", [*AT]),
    ],
)
def test_each_way_of_selecting(photos, picture, masks, selector, names):
    assert iou(opaque(photos.cutout(picture, selector)), np.any([masks[name] for name in names], 0)) > 0.9


def test_a_click_on_the_floor_selects_the_background(photos, picture, masks):
    cut = photos.cutout(picture, FLOOR)
    assert [slot.concept for slot in cut.slots] == ["background"]
    assert iou(~opaque(cut), np.any([*masks.values()], 0)) > 0.9


def test_a_cutout_has_no_fringe_of_the_floor(photos, kit, picture):
    blurred = Image.fromarray(ndimage.gaussian_filter(np.asarray(picture), (0.8, 0.8, 0)))
    result = photos.cutout(blurred, BALL)
    cut, rim = result.image, opaque(result)
    rim &= ~ndimage.binary_erosion(rim)
    ball = np.asarray(picture.getpixel((60, 150)))
    before, after = (np.abs(np.asarray(image)[rim, :3] - ball).mean() for image in (blurred, cut))
    assert cut.size == picture.size and after < before / 2
    # What is transparent must not give the rest of the picture away.
    assert not kit.showing("block", cut).any()


def test_a_removal_leaves_floor_and_touches_nothing_else(photos, kit, picture, masks, bare):
    removed = photos.replace(picture, BALL, None)
    assert len(removed.slots) == 3
    assert np.abs(np.asarray(removed.image, int) - np.asarray(bare))[masks["ball"]].mean() < 8
    far = ndimage.distance_transform_edt(~masks["ball"]) > 90
    assert not kit.changed(removed.image, picture)[far | masks["block"] | masks["egg"]].any()


def test_an_object_that_was_partly_hidden_is_carried_on_into_the_hole(photos, kit):
    picture, masks = kit.toys("block")
    bite = np.hypot(*(np.mgrid[:240, :320] - np.array([84, 190])[:, None, None])) < 24
    picture.paste(tuple(kit.toys("ball")[0].getpixel((60, 150))), mask=Image.fromarray(bite))
    removed = photos.replace(picture, Selector(at=(0.61, 0.35)), None).image
    assert not kit.showing("ball", removed).any()
    assert iou(kit.showing("block", removed), masks["block"]) > 0.95


@pytest.mark.parametrize(
    ("how", "box"),
    [
        ({"place": (0.2, 0.2)}, (0.11, 0.08, 0.29, 0.32)),
        ({"scale": 0.5}, (0.145, 0.62, 0.235, 0.74)),
        ({"fit": (0.4, 0.8, 0.6, 0.92)}, (0.455, 0.8, 0.545, 0.92)),
    ],
)
def test_an_object_is_moved_or_resized_and_its_slots_draw_the_same(photos, kit, picture, masks, how, box):
    edit = photos.replace(picture, BALL, Placed(None, **how))
    assert kit.box_of(kit.showing("ball", edit.image)) == about(box) == edit.slots[-1].bounds
    assert not kit.changed(edit.image, picture)[ndimage.binary_erosion(masks["egg"], iterations=2)].any()
    assert photos.compose(edit.slots).image == edit.image


def test_a_copy_leaves_the_original(photos, kit, picture, masks):
    copied = photos.replace(picture, None, Placed(FromPicture(picture, BALL), (0.8, 0.2)))
    assert kit.showing("ball", copied.image).sum() == pytest.approx(2 * masks["ball"].sum(), rel=0.1)
    assert not kit.changed(copied.image, picture)[masks["ball"]].any()


def test_a_flip_mirrors_the_object(photos, kit, picture):
    marked = picture.copy()
    marked.paste((110, 10, 10), (42, 144, 52, 154))
    ball = FromPicture(marked, Selector(box=(0.09, 0.49, 0.29, 0.75)))
    for flip, left in ((False, 42), (True, 70)):
        drawn = photos.compose([Fill("white"), Placed(ball, flip=flip)]).image
        assert kit.box_of(np.asarray(drawn)[..., 0] < 140)[0] == about(left / 320, 0.01)


def test_an_object_goes_in_front_or_behind(photos, kit, picture, masks):
    front, behind = (photos.replace(picture, BALL, Placed(None, (0.56, 0.35), behind=b)).image for b in (False, True))
    assert kit.showing("block", front).sum() < 0.75 * masks["block"].sum() < 0.8 * kit.showing("block", behind).sum()
    assert 0 < kit.showing("ball", behind).sum() < 0.6 * kit.showing("ball", front).sum()


def test_a_replacement_takes_the_old_objects_size_and_footing(photos, kit, picture, donor):
    swapped = photos.replace(picture, BALL, FromPicture(donor, EGG)).image
    assert not kit.showing("ball", swapped).any()
    assert kit.box_of(kit.showing("egg", swapped) & (np.arange(320) < 160)) == about((0.1, 0.5, 0.28, 0.74))


def test_a_library_object_is_chosen_by_the_seed(photos, kit, picture):
    first, again, *others = (photos.replace(picture, BLOCK, FromConcept("object"), seed=n) for n in (0, 0, 1, 2))
    left, _, right, bottom = first.slots[-1].bounds
    assert ((left + right) / 2, bottom) == about((0.5, 0.5))
    assert first.image == again.image != picture and any(other.image != first.image for other in others)
    assert photos.similar(FromLibrary(first.slots[-1].id), 1)[0].score == pytest.approx(1, abs=0.01)


def test_the_background_becomes_a_colour_a_picture_or_nothing(photos, kit, picture, masks, donor):
    objects = np.any([*masks.values()], 0)
    inside, far = ndimage.binary_erosion(objects, iterations=3), ndimage.distance_transform_edt(~objects) > 60
    filled, whole, gone = photos.variations(
        picture, "background", [Fill("#ffeedd"), FromPicture(donor, "picture"), None]
    )
    assert np.abs(np.asarray(filled.image, int)[far] - (255, 238, 221)).mean() < 2
    assert np.asarray(whole.image)[far, 2].mean() == pytest.approx(170, abs=6)
    assert iou(opaque(gone), objects) > 0.9
    for result in (filled, whole, gone):
        assert result.image.size == picture.size
        assert np.abs(np.asarray(result.image, int)[..., :3] - np.asarray(picture))[inside].mean() < 2


def test_a_replacement_of_the_other_kind_is_explained(photos, picture):
    assert "The target stays" in photos.replace(picture, BALL, Fill("white")).warnings[0]
    assert "the background stays" in photos.replace(picture, FLOOR, FromConcept("object")).warnings[0]


def test_a_large_transparent_picture_keeps_its_size_and_its_other_pixels(photos, kit):
    large = np.array(kit.toys("ball", size=(2400, 400))[0].convert("RGBA"))
    large[:20, :, 3] = 0
    large[:20, :, :3] = 255
    removed = photos.replace(Image.fromarray(large), BALL, None).image
    assert not kit.showing("ball", removed).any()
    assert np.array_equal(np.asarray(removed)[:, 1600:], large[:, 1600:])


def test_a_picture_with_no_object_says_so_and_takes_one(photos, bare):
    opened = photos.open(bare)
    assert len(opened.slots) == 1 and "No object" in opened.warnings[0]
    assert photos.replace(bare, "object", None).image == bare
    assert photos.replace(bare, None, FromConcept("object")).image != bare
    with pytest.raises(InputError, match="no object that would be left"):
        photos.replace(bare, FLOOR, None)


def test_ids_and_kept_slots_survive_a_restart(picture, donor, tmp_path, kit):
    before, after = (slotpaint.load("photos", data_dir=tmp_path, device="cpu") for _ in range(2))
    kept = before.keep(donor, EGG)
    drawn = before.compose([Fill("white"), Placed(FromPicture(donor, EGG), (0.3, 0.4)), FromLibrary(kept.id)])
    with pytest.raises(NotFound, match="send its image"):
        after.compose([FromLibrary(drawn.slots[1].id)])
    assert after.compose(drawn.slots).image == drawn.image
    assert after.library.kept.tiles() == [kept] and after.similar(FromPicture(donor, EGG), 1)[0].id == kept.id
    assert kit.showing("egg", after.library.thumbnail(kept.id)).mean() > 0.5


FRACTIONS = st.floats(0, 1).map(on_grid)
POINTS = st.lists(st.tuples(FRACTIONS, FRACTIONS), max_size=5).map(tuple)
BOXES = st.tuples(*[FRACTIONS] * 4)


@given(
    st.builds(
        Clicks,
        POINTS,
        POINTS,
        st.none() | BOXES,
        st.none() | st.integers(0, 3),
        st.just(False),
        st.integers(0, 3),
        st.booleans(),
    )
)
def test_an_id_holds_its_clicks_exactly(clicks):
    if clicks.inside or clicks.box or (clicks.choice is None and not clicks.outside):
        assert parse_clicks(clicks_text(clicks)) == clicks
    else:
        with pytest.raises(NotFound):
            parse_clicks(clicks_text(clicks))


def test_only_clicks_lose_what_they_carry():
    assert without_carried("photo-ab-0-at800800y3with") == "photo-ab-0-at800800y3"
    for id in ("photo-ab-0-at800800y3", "photo-ab-0-background.at800800with", "kept-forthwith", None):
        assert without_carried(id) == id


# It erases the lower half of the block.
LOWER_HALF = Stroke([(0.38, 0.45), (0.62, 0.45)], radius=0.075, erase=True)
UPPER_HALF = Selector(at=BLOCK.at, strokes=[LOWER_HALF])


def test_an_object_is_recoloured_and_shifted(photos, kit, picture, masks):
    green = photos.adjust(picture, BLOCK, colour="#28a532")
    assert iou(kit.showing("egg", green.image), masks["egg"] | masks["block"]) > 0.9
    assert not kit.changed(green.image, picture)[ndimage.distance_transform_edt(~masks["block"]) > 4].any()
    assert photos.compose(green.slots).image == green.image
    alone = photos.compose([Adjusted(FromPicture(picture, BLOCK), colour="#28a532")])
    assert iou(kit.showing("egg", alone.image) & opaque(alone), masks["block"]) > 0.9
    lower = photos.adjust(picture, BLOCK, shift=(0, 0.25))
    assert iou(kit.showing("block", lower.image), np.roll(masks["block"], 60, 0)) > 0.9
    assert "`flip` had no effect" in photos.adjust(picture, "background", flip=True).warnings[0]


def test_strokes_decide_what_is_removed_kept_and_exported(photos, kit, picture, masks):
    upper = masks["block"] & (np.arange(240)[:, None] < 84)
    left = kit.showing("block", photos.replace(picture, UPPER_HALF, None).image)
    assert left[masks["block"] & ~upper].mean() > 0.9 and left[upper].mean() < 0.7
    kept = photos.keep(picture, UPPER_HALF)
    assert iou(np.asarray(photos.locate(FromLibrary(kept.id)).slots[0].mask) > 127, upper) > 0.85
    photos.library.kept.delete(kept.id)

    same = photos.replace(picture, UPPER_HALF, Adjusted(None))
    assert not kit.changed(same.image, picture).any()
    exported = read_picture(same.png())
    restored = photos.open(exported, read_recipe(exported)).slots[1]
    assert iou(np.asarray(restored.mask) > 127, upper) > 0.85
    with pytest.raises(InputError, match="strokes: they leave nothing"):
        photos.cutout(picture, Selector(at=BLOCK.at, strokes=[Stroke([BLOCK.at], 0.25, erase=True)]))


def test_a_prompt_from_the_library_has_the_objects_asked_for(photos):
    shuffled = photos.shuffle(objects=2, seed=1)
    assert [slot.centre is None for slot in shuffled.slots] == [True, False, False]
    assert photos.compose(shuffled.slots).image == shuffled.image
    assert len(photos.complete([FromConcept("background")]).slots) > 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s, p: s.move(p, FLOOR, (0.5, 0.5)), "only an object can be placed"),
        (lambda s, p: s.cutout(p, Selector(index=4)), "numbered 0 to 3"),
        (lambda s, p: s.cutout(p, "hair"), "hair"),
        (lambda s, p: s.replace(p, None, Placed(None, (0.5, 0.5))), "give a target"),
        (lambda s, p: s.replace(p, BALL, FromLibrary("nothing-1")), "no slot 'nothing-1'"),
        (lambda s, p: s.compose([FromLibrary(s.open(p).slots[1].id + "z")]), "names no object"),
        (lambda s, p: s.compose([FromPicture(p, "object")] * 22), "at most 64 slots"),
        (lambda s, p: s.shuffle(objects=64), "have at most"),
        (lambda s, p: s.shuffle(towers=2), "towers: must be 1"),
        (lambda s, p: Fill("blurple"), "not a colour"),
        (lambda s, p: Placed(None, scale=21), "scale: must be from"),
        (lambda s, p: Selector(box=(0.5, 0, 0.4, 1)), "left, top, right and bottom"),
        (lambda s, p: Selector(at=(0, 0), include=[(0, 0)] * 11), "up to 10 clicks"),
    ],
)
def test_refusals_name_their_cause(photos, picture, call, cause):
    with pytest.raises(InputError, match=cause):
        call(photos, picture)


def test_another_model_cuts_out_its_own_slots_and_refuses_the_rest(studio, kit):
    hair = opaque(studio.cutout(kit.avatar(), "hair"))
    assert hair[kit.changed(kit.avatar(), kit.avatar(hairColor="#d6b370"))].mean() > 0.8 and hair.mean() < 0.2
    with pytest.raises(InputError, match="such as photos"):
        studio.cutout(kit.avatar(), Selector(box=(0, 0, 1, 1)))
    with pytest.raises(InputError, match="such as photos"):
        studio.replace(kit.avatar(), "hair", Placed(None, fit=(0, 0, 1, 1)))


def test_a_wide_gamut_picture_keeps_its_profile_and_its_untouched_pixels(photos, picture, kit):
    """The picture is given an original by hand, so that it need not be read again."""
    given = read_picture(kit.saved(picture, dpi=(300, 300)))
    wide = ImageCms.profileToProfile(picture, ImageCms.createProfile("sRGB"), io.BytesIO(DISPLAY_P3))
    set_original(given, Original(wide, DISPLAY_P3))
    for result in (photos.replace(given, BALL, None), photos.cutout(given, BLOCK)):
        written = Image.open(io.BytesIO(result.png()))
        assert (written.info["icc_profile"], round(written.info["dpi"][0])) == (DISPLAY_P3, 300)
        assert written.getpixel((160, 84))[:3] == wide.getpixel((160, 84)) != picture.getpixel((160, 84))
