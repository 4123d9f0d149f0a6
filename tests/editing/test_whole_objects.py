"""`photos` on its sample photographs, and on small pictures whose right answers are known."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import slotpaint
from slotpaint import Fill, FromConcept, FromLibrary, FromPicture, InputError, Placed, Selector, Slot
from slotpaint.evaluation.cutouts.scores import iou
from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import read_file

SIZE = (400, 300)
MIDDLE = Selector(at=(0.5, 0.5))
# In the astronaut's picture.
SUIT, FACE, SHUTTLE = (0.25, 0.6), (0.43, 0.23), (0.82, 0.35)


def sample(number):
    return read_file(SHIPPED / "photos" / "samples" / f"{number}.webp")


@pytest.fixture(scope="module")
def astronaut():
    return sample(1)


@pytest.fixture(scope="module")
def with_cup(astronaut):
    """The astronaut holding the coffee cup against her suit."""
    cup = sample(2).crop((160, 10, 420, 300)).resize((100, 112))
    picture = astronaut.copy()
    mask = Image.new("L", cup.size)
    ImageDraw.Draw(mask).ellipse((3, 2, 97, 110), 255)
    picture.paste(cup, (130, 290), mask)
    return picture


def disc(radius, size=SIZE):
    y, x = np.ogrid[: size[1], : size[0]]
    return np.clip(radius + 0.5 - np.hypot(x - size[0] // 2, y - size[1] // 2), 0, 1)


def painted(wall, colour, mask, noise=2):
    back = np.array(wall, float) + np.random.default_rng(0).normal(0, noise, (*mask.shape, 1))
    return Image.fromarray((back + (colour - back) * mask[..., None]).clip(0, 255).round().astype(np.uint8))


def opaque(result):
    return np.asarray(result.image.getchannel("A")) > 127


def holds(slot, point):
    return slot.mask.getpixel(tuple(np.multiply(point, slot.mask.size).astype(int))) > 127


def test_a_person_is_one_named_slot_and_a_thing_with_no_name_is_whole(photos, astronaut):
    slots = photos.open(astronaut).slots
    [person] = [slot for slot in slots if slot.category == "person"]
    [shuttle] = [slot for slot in slots if holds(slot, SHUTTLE)]
    assert person.concept == "person" and holds(person, SUIT) and holds(person, FACE)
    assert shuttle.category is None and shuttle.bounds == pytest.approx((0.69, 0, 0.92, 0.57), abs=0.04)


@pytest.mark.parametrize(
    "target",
    [
        Selector(at=SUIT),
        Selector(at=FACE),
        Selector(box=(0.08, 0.1, 0.66, 0.9)),
        Selector(concept="person"),
        Selector(concept="subject"),
    ],
)
def test_every_way_to_the_person_gives_all_of_her(photos, astronaut, target):
    [slot] = photos.select(astronaut, target).slots
    assert slot.category == "person" and holds(slot, SUIT) and holds(slot, FACE) and not holds(slot, SHUTTLE)


def test_a_step_down_gives_a_piece_whose_id_finds_it_again(photos, astronaut):
    [piece] = photos.select(astronaut, Selector(at=FACE, piece=1)).slots
    assert holds(piece, FACE) and not holds(piece, SUIT)
    assert photos.locate(Slot([], id=piece.id, image=astronaut)).slots[0].mask == piece.mask
    with pytest.raises(InputError, match="piece"):
        Selector(concept="person", piece=1)


def test_what_a_person_holds_goes_with_her_unless_it_is_left(photos, kit, with_cup):
    cup = (0.35, 0.65)
    slots = photos.open(with_cup).slots
    [held] = [slot for slot in slots if holds(slot, cup)]
    assert any(held.id in slot.carries for slot in slots if slot.category == "person")
    ways = (Selector(at=FACE), Selector(at=FACE, alone=True), Selector(at=FACE, exclude=[cup]))
    assert [holds(photos.select(with_cup, way).slots[0], cup) for way in ways] == [True, False, False]
    assert not holds(photos.select(with_cup, Selector(at=cup)).slots[0], FACE)
    removed = photos.replace(with_cup, "person", None)
    assert kit.changed(removed.image, with_cup)[310:380, 155:205].mean() > 0.95
    assert photos.compose(removed.slots).image == removed.image


def test_a_pole_in_a_persons_hand_goes_with_them(photos, astronaut):
    person = photos.cutout(astronaut).image.resize((256, 256))
    picture = Image.new("RGB", (512, 384), (225, 228, 235))
    ImageDraw.Draw(picture).line((235, 185, 360, 300), (40, 40, 40), 2)
    picture.paste(person, (110, 60), person)
    assert np.asarray(photos.replace(picture, "person", None).image)[215:305, 270:365].min() > 180
    assert opaque(photos.cutout(picture, "person"))[265:280, 322:338].any()


def test_a_category_that_a_picture_lacks_leaves_it_as_it_is(photos, astronaut):
    assert photos.replace(astronaut, "dog", None).image == astronaut


def test_a_new_background_keeps_the_subject_or_the_target_and_says_what_went(photos, astronaut):
    subject, target = (photos.replace(astronaut, way, Fill("#00ff00")) for way in (None, Selector(at=SHUTTLE)))
    for result, kept in ((subject, [True, False]), (target, [False, True])):
        pixels = (result.image.getpixel((int(512 * x), int(512 * y))) for x, y in (SUIT, SHUTTLE))
        assert [pixel != (0, 255, 0) for pixel in pixels] == kept
    assert "The subject (person) stays" in subject.warnings[0] and "person" in target.warnings[0].partition(":")[2]


def test_another_seed_gives_another_fill_which_the_slots_repeat(photos, astronaut):
    first, other = (photos.replace(astronaut, Selector(at=SHUTTLE), None, seed=seed) for seed in (0, 7))
    assert first.image != other.image == photos.compose(other.slots).image


def test_a_files_own_alpha_is_its_outline(photos):
    sticker = painted((255, 255, 255), (220, 30, 30), disc(40), noise=0)
    sticker.putalpha(Image.fromarray((255 * disc(80)).round().astype(np.uint8)))
    on_black = np.asarray(photos.replace(sticker, "background", Fill("black")).image)
    assert (on_black[(disc(79) == 1) & (disc(42) == 0)] == 255).all() and not on_black[disc(82) == 0].any()
    for cut in (photos.cutout(sticker), photos.cutout(sticker, MIDDLE)):
        assert cut.image.getchannel("A") == sticker.getchannel("A")


@pytest.mark.parametrize("inner", [60, 88])
def test_a_rings_hole_is_clear(photos, inner):
    ring = painted((235, 235, 235), (200, 160, 40), disc(100) - disc(inner))
    for target in (Selector(at=((200 + (100 + inner) / 2) / 400, 0.5)), "subject"):
        assert iou(opaque(photos.cutout(ring, target)), disc(100) - disc(inner) > 0.5) > 0.85


@pytest.mark.parametrize("box", [(0.02, 0.02, 0.98, 0.98), (0.1, 0, 0.75, 0.9), (0.34, 0.3, 0.66, 0.72)])
def test_a_loose_box_or_a_short_one_means_the_object_in_it(photos, box):
    ball = painted((170, 175, 180), (200, 40, 40), disc(75))
    assert iou(opaque(photos.cutout(ball, Selector(box=box))), disc(75) > 0.5) > 0.97


def test_a_large_picture_is_edited_at_its_own_size(photos):
    size = (3000, 2250)
    page = painted((140, 150, 160), (200, 40, 40), disc(280, size), noise=9)
    green = np.asarray(photos.replace(page, MIDDLE, None).image)[..., 1]
    assert green[disc(220, size) > 0].std() == pytest.approx(green[disc(560, size) == 0].std(), rel=0.2)
    assert (np.asarray(photos.replace(page, "background", Fill("white")).image)[disc(290, size) == 0] == 255).all()


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "CMYK", "RGBA"])
def test_a_cutout_has_no_rim_of_its_background_in_any_colour_mode(photos, mode):
    soft = ndimage.gaussian_filter(disc(75), 0.8)
    picture = painted((245, 245, 245), (40, 40, 40), soft, noise=0).convert(mode, palette=Image.Palette.ADAPTIVE)
    if mode == "RGBA":
        picture.putpixel((0, 0), (0, 0, 0, 0))
    cut = np.asarray(photos.cutout(picture).image)
    assert iou(cut[..., 3] > 127, soft > 0.5) > 0.97 and cut[cut[..., 3] > 0, :3].max() < 80
    assert ndimage.label(cut[..., 3] > 0)[1] == ndimage.label(cut[..., 3] < 255)[1] == 1


def test_a_drawn_models_cutout_follows_the_true_edge(studio, kit):
    truth = np.asarray(kit.transparent_avatar(400).getchannel("A")) > 127
    cut = np.asarray(studio.cutout(kit.avatar(400)).image)
    rim = (cut[..., 3] > 0) & ~ndimage.binary_erosion(truth, iterations=2)
    assert iou(cut[..., 3] > 127, truth) > 0.995
    assert (np.abs(cut[rim, :3].astype(int) - (0xB6, 0xE3, 0xF4)).max(-1) > 40).mean() > 0.99


def shaded(photos, background, reference):
    """The share of its brightness that a background loses below a placed ball."""
    bare = np.asarray(photos.compose([background]).image.resize(SIZE), float)
    return 1 - (np.asarray(photos.compose([background, reference]).image) / bare)[230:].min()


def test_a_shadow_is_soft_falls_only_on_ground_and_can_be_switched(photos):
    ball = FromPicture(painted((170, 175, 180), (200, 40, 40), disc(75)), MIDDLE)
    floor, sky = (
        FromPicture(painted(colour, 0, 0 * disc(0)), "picture") for colour in ((150, 130, 100), (110, 160, 230))
    )
    assert 0.1 < shaded(photos, floor, Placed(ball, (0.5, 0.5))) < 0.55
    assert shaded(photos, floor, Placed(ball, (0.5, 0.5), shadow=False)) == 0
    assert shaded(photos, sky, Placed(ball, (0.5, 0.5))) == 0
    assert shaded(photos, Fill("white"), Placed(ball, (0.5, 0.5))) == 0
    assert shaded(photos, Fill("white"), Placed(ball, (0.5, 0.5), shadow=True)) > 0.1


@pytest.mark.parametrize(
    ("format", "mode", "frames", "lost"),
    [
        ("PNG", "I;16", 1, "more than 8 bits"),
        ("TIFF", "I;16", 1, "more than 8 bits"),
        ("GIF", "P", 2, "several frames"),
        ("PNG", "RGB", 2, "several frames"),
        ("WEBP", "RGB", 2, "several frames"),
        ("TIFF", "RGB", 2, "several frames"),
        ("MPO", "RGB", 2, None),
        ("GIF", "P", 1, None),
        ("TIFF", "RGB", 1, None),
    ],
)
def test_lost_depth_and_lost_frames_are_reported(studio, kit, format, mode, frames, lost):
    first, second = (
        kit.avatar(64, hairColor=colour).convert(mode if mode != "I;16" else "L") for colour in ("#000", "#f00")
    )
    first = Image.fromarray(np.asarray(first) * np.uint16(257)) if mode == "I;16" else first
    file = kit.saved(first, format, **({"save_all": True, "append_images": [second]} if frames > 1 else {}))
    for result in (studio.replace(file, "hair", FromConcept("hair")), studio.cutout(file)):
        said = [warning for warning in result.warnings if "the result has" in warning]
        assert len(said) == bool(lost) and all(lost in warning for warning in said)


def test_a_png_with_16_bits_of_colour_is_reported(photos):
    file = cv2.imencode(".png", np.asarray(painted((170, 175, 180), (200, 40, 40), disc(75))) * np.uint16(257))[1]
    assert "more than 8 bits" in photos.cutout(file.tobytes()).warnings[0]


def test_the_library_is_of_photographs_by_category_and_its_old_ids_still_draw(photos, astronaut):
    assert {"person", "cup", "cat"} <= {concept.name for concept in photos.library.concepts()}
    assert photos.similar(FromPicture(astronaut, "person"), 1)[0].concept == "person"
    old = photos.compose([FromLibrary("25c4384221dc-0"), FromLibrary("72cc94423d56-6")])
    assert old.image != photos.compose(old.slots[:1]).image
    assert not any(tile.id.startswith("72cc94423d56") for tile in photos.library.tiles("object"))


def test_a_kept_object_is_listed_under_its_category_though_the_library_lacks_it(tmp_path):
    studio = slotpaint.load("photos", data_dir=tmp_path, device="cpu")
    kept = studio.keep(sample(2), "spoon")
    assert studio.library.tiles("spoon") == [kept] and studio.library.slot(kept.id).category == "spoon"
    assert "spoon" in [concept.name for concept in studio.library.concepts()]


def test_an_id_of_an_earlier_history_still_names_its_piece(photos, astronaut):
    """Those ids chose among SAM's three masks for a click, in a reading at 512 px."""
    upload = photos.open(astronaut).slots[0].id.removesuffix("background")
    areas = [photos.locate(Slot([], id=f"{upload}at6e13aex{n}", image=astronaut)).slots[0].area for n in range(3)]
    assert 0 < min(areas) < max(areas) / 4
