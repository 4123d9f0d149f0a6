"""The brush, recolouring and nudging: by themselves, and in the models that draw."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import slotpaint
from slotpaint import Adjusted, FromLibrary, FromPicture, InputError, Selector, Stroke
from slotpaint.editing.brush import marks_of, reassigned, strokes_in
from slotpaint.editing.recipes import read_recipe
from slotpaint.editing.recolouring import recoloured
from slotpaint.imaging.pictures import read_picture

FORMATS = Path(__file__).parents[1] / "formats"
BOB = {"topVariant": "bob", "hairColor": "#d6b370"}
LEFT_SIDE = Stroke([(0.2, 0.05), (0.2, 0.6)], radius=0.2, erase=True)
fractions = st.floats(-0.2, 1.2)
strokes = st.builds(
    Stroke, st.lists(st.tuples(fractions, fractions), min_size=1, max_size=3), st.floats(0.001, 0.25), st.booleans()
)


def near(image, colour):
    return np.abs(np.asarray(image.convert("RGB"), int) - colour).max(-1) < 22


def fair(image):
    return near(image, (0xD6, 0xB3, 0x70))


def halves(mask):
    """How much of a mask lies in the left 35% of the picture, and in the right."""
    side = round(0.35 * mask.shape[1])
    return mask[:, :side].sum(), mask[:, -side:].sum()


@given(st.integers(1, 40), st.integers(1, 40), st.integers(2, 6), st.lists(strokes, min_size=1, max_size=3))
@settings(max_examples=15)
def test_corrected_masks_still_share_out_each_pixel(height, width, parts, drawn):
    owners = np.random.default_rng(0).integers(parts, size=(height, width))
    before = (255 * np.eye(parts, dtype=np.uint8))[owners]
    added, erased = marks = marks_of(drawn, before.shape)
    after = reassigned(before, {1: marks})
    assert (after.sum(-1, dtype=int) == 255).all()
    assert (after[added == 1, 1] == 255).all() and not after[erased == 1, 1].any()
    assert (after == before)[added + erased == 0].all()


def test_what_is_erased_goes_to_the_nearest_other_part():
    before = (255 * np.eye(3, dtype=np.uint8))[np.repeat([0, 1, 2], 30)[None].repeat(90, 0)]
    after = reassigned(before, {1: marks_of([Stroke([(0, 0.5), (1, 0.5)], 0.1, erase=True)], before.shape)})
    assert after[45, [33, 56]].argmax(-1).tolist() == [0, 2]


@pytest.mark.parametrize(("old", "new", "rgb"), [(0.12, "blond", (221, 182, 135)), (0.6, "#2b2827", (43, 40, 39))])
def test_recolouring_keeps_strands_and_shine(old, new, rgb):
    strands = np.random.default_rng(0).uniform(0.7, 1.1, 100)[None].repeat(100, 0)
    strands[48:52] *= 1.45
    mask = np.pad(np.full((60, 60), 255, np.uint8), 20)
    grey = np.where(mask, old * strands, 0.35)
    picture = Image.fromarray((255 * grey[..., None] * (1, 0.9, 0.8)).astype(np.uint8))
    result = np.asarray(recoloured(picture, mask, new), float)
    inner = np.s_[24:76, 24:76]
    assert np.abs(np.quantile(result[inner], 0.75, (0, 1)) - rgb).max() < 16
    assert np.corrcoef(result[30, 24:76].sum(-1), strands[30, 24:76])[0, 1] > 0.97
    assert result[30, 24:76].mean(-1).std() > 5 and result[50, 24:76].mean() > result[30, 24:76].mean() + 15
    assert (result[:16] == np.asarray(picture)[:16]).all()


def test_a_pale_patch_does_not_darken_the_rest_of_a_part():
    picture = Image.new("RGB", (40, 40), "#502810")
    picture.paste("white", (0, 0, 40, 12))
    assert recoloured(picture, np.full((4, 4), 255, np.uint8), "#c02020").getpixel((20, 30)) == pytest.approx(
        (192, 32, 32), abs=3
    )


def test_hair_is_recoloured_and_nothing_else(studio, kit):
    picture, truth = kit.avatar(**BOB), kit.avatar(**BOB | {"hairColor": "#3060c0"})
    blue = studio.adjust(picture, "hair", colour="#3060c0")
    assert kit.psnr(blue.image, truth) > 30 and blue.warnings == []
    again = studio.compose(blue.slots, base=blue.image, base_slots=blue.slots)
    assert again.image == blue.image


def test_an_adjustment_that_a_picture_shows_is_taken_back(studio, kit):
    picture = kit.avatar(400, **BOB)
    blue = studio.adjust(picture, "hair", colour="#3060c0", shift=(0.05, 0), scale=1.1)
    plain = [replace(slot, colour=None, shift=None, scale=None) for slot in blue.slots]
    restored = studio.compose(plain, base=blue.image, base_slots=blue.slots).image
    assert kit.psnr(restored, picture) > 30 and not near(restored, (0x30, 0x60, 0xC0)).any()


def test_a_cut_out_picture_stays_transparent_around_what_moves(studio, kit):
    picture = kit.transparent_avatar(**BOB)
    moved = studio.adjust(picture, "hair", shift=(0.1, 0)).image
    assert moved.mode == "RGBA" and np.asarray(moved)[:, :60, 3][:150].max() < 30
    assert kit.box_of(fair(moved))[2] == pytest.approx(kit.box_of(fair(picture))[2] + 0.1, abs=0.02)


def test_a_part_is_resized_and_flipped_with_its_mask(studio, kit):
    picture = kit.avatar(**BOB)
    trimmed = FromPicture(picture, Selector(concept="hair", strokes=[LEFT_SIDE]))
    left, right = halves(fair(studio.replace(kit.avatar(), "hair", Adjusted(trimmed, flip=True)).image))
    assert right < 0.1 * left
    slots = [Adjusted(slot, scale=1.2) if slot.concept == "hair" else slot for slot in studio.open(picture).slots]
    larger = studio.compose(slots, base=picture, masks=True)
    [hair] = [np.asarray(slot.mask) > 127 for slot in larger.slots if slot.concept == "hair"]
    widths = [np.ptp(kit.box_of(mask)[::2]) for mask in (fair(picture), fair(larger.image), hair)]
    assert widths[1:] == pytest.approx([1.2 * widths[0]] * 2, abs=0.02)


def test_strokes_on_a_target_say_what_an_edit_takes_away(studio, kit):
    picture = kit.avatar(**BOB)
    picture.paste("#b0dcf8", (10, 10, 24, 24))
    smudge = Stroke([(0.06, 0.06)], 0.06)
    target = Selector(concept="hair", strokes=[LEFT_SIDE, smudge])
    bald = studio.replace(picture, target, None).image
    assert halves(fair(bald)) == pytest.approx((halves(fair(picture))[0], 0), abs=40)
    assert bald.getpixel((16, 16)) == pytest.approx(picture.getpixel((40, 40)), abs=2)
    assert studio.replace(picture, "hair", None).image.getpixel((16, 16)) == picture.getpixel((16, 16))
    opacity = np.asarray(studio.cutout(picture, target).image)[..., 3]
    assert opacity[16, 16] == 255 and not opacity[60:150, :100].any()


def test_a_correction_goes_with_a_kept_slot_from_a_picture_of_any_shape(kit, tmp_path):
    wide = Image.new("RGB", (432, 288), "#b6e3f4")
    wide.paste(kit.avatar(**BOB), (72, 0))
    stroke = Stroke([(0.3, 0.05), (0.3, 0.6)], radius=0.2 / 1.5, erase=True)
    studio = slotpaint.load(data_dir=tmp_path)
    whole, trimmed = (studio.keep(wide, Selector(concept="hair", strokes=drawn)) for drawn in ([], [stroke]))
    studio = slotpaint.load(data_dir=tmp_path)
    (left, right), (trimmed_left, trimmed_right) = (
        halves(fair(studio.replace(kit.avatar(), "hair", FromLibrary(tile.id)).image)) for tile in (whole, trimmed)
    )
    assert studio.library.thumbnail(whole.id) != studio.library.thumbnail(trimmed.id)
    assert trimmed_left < 0.05 * left and trimmed_right == pytest.approx(right, rel=0.05)


def test_the_stored_files_with_adjustments_still_open(studio):
    assert strokes_in((FORMATS / "kept-strokes-1.png").read_bytes()) == (LEFT_SIDE,)
    picture = read_picture((FORMATS / "adjusted-recipe-1.png").read_bytes())
    [hair] = [slot for slot in studio.open(picture, read_recipe(picture)).slots if slot.concept == "hair"]
    assert (hair.colour, hair.shift, hair.scale, hair.flip, hair.strokes) == ("red", (0, 0.02), 1.1, True, (LEFT_SIDE,))


def test_an_object_is_resized_where_it_stands(kit, tmp_path):
    scenes = slotpaint.load("scenes", data_dir=tmp_path)
    drawn = scenes.shuffle(objects=1, seed=1)
    x, y = drawn.slots[-1].centre
    small, large = (scenes.adjust(drawn, Selector(at=(x, y)), colour="#f0f", scale=scale) for scale in (None, 1.5))
    red, green, blue = np.moveaxis(np.array([small, large], int), -1, 0)
    areas = (np.minimum(red, blue) > green + 60).sum((1, 2))
    assert areas[1] / areas[0] == pytest.approx(1.5**2, rel=0.15)
    moved = scenes.adjust(drawn, Selector(at=(x, y)), shift=(0.05 if x < 0.5 else -0.05, 0))
    assert abs(moved.slots[-1].centre[0] - x) == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("size", [(1, 1), (300, 3)])
def test_odd_pictures_and_extremes_are_drawn(studio, kit, size):
    picture = kit.avatar().resize(size)
    for scale, shift in ((0.02, (1, -1)), (20, None)):
        extreme = Adjusted(slotpaint.FromConcept("hair"), scale=scale, shift=shift, colour="white", strokes=[LEFT_SIDE])
        assert studio.replace(picture, None, extreme).image.size == size


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Adjusted(None, colour="blurple"), "colour: 'blurple' is not a colour"),
        (lambda: Adjusted(None, shift=(0, float("nan"))), "shift: "),
        (lambda: Stroke([(120, 40)]), "points: .* fractions"),
        (lambda: Stroke((0.5, 0.5)), "points: give a list"),
        (lambda: Stroke([(0.5, 0.5)], radius=12), "radius: "),
        (lambda: Selector(concept="hair", strokes=[[(0.5, 0.5)]]), "strokes: give a list"),
        (lambda: Selector(concept="hair", strokes=[LEFT_SIDE] * 201), "up to 200 strokes"),
    ],
)
def test_refusals_name_their_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
