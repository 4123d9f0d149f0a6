"""Avatars that are not framed as the training pictures were, with the shipped weights."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

import slotpaint
from slotpaint import Framed, FromPicture, InputError, Selector

SIDE = 288
NEW = {
    "hair": {"topVariant": "winterHat02"},
    "clothes": {"clothesVariant": "hoodie", "clothesColor": "#ff5c5c"},
    "background": {"backgroundColor": "#ffd5dc"},
}


def placed(avatar, size, corner, matte=None, circle=False):
    """The avatar on a canvas of `matte`, or else of its own background."""
    mask = Image.new("L", (4 * avatar.width,) * 2, 0 if circle else 255)
    ImageDraw.Draw(mask).ellipse((0, 0, mask.width - 1, mask.height - 1), 255)
    layer = Image.new("RGBA", size)
    layer.paste(Image.merge("RGBA", [*avatar.split(), mask.reduce(4)]), corner)
    return Image.alpha_composite(Image.new("RGBA", size, matte or avatar.getpixel((0, 0))), layer)


def worst_patch(result, truth):
    """The largest error, in levels, that fills a square of 4 pixels. It is seen on black and on white."""
    a, b = (np.asarray(picture.convert("RGBA").convert("RGBa"), int) for picture in (result, truth))
    return ndimage.minimum_filter(np.abs(a - b).max(-1), 4).max()


@pytest.mark.parametrize(
    ("part", "layout"),
    [
        ("hair", ((288, 384), (0, 48))),
        ("clothes", ((288, 288), (15, -15))),
        ("background", ((576, 576), (200, 90))),
        ("background", ((306, 306), (9, 9), "black")),
        ("background", ((288, 288), (0, 0), "white", True)),
        ("clothes", ((340, 300), (40, 6), (0, 0, 0, 0), True)),
    ],
    ids=["headroom", "shifted", "half", "border", "circle", "transparent circle"],
)
def test_the_subject_is_found_and_the_edit_goes_back_there(studio, kit, part, layout):
    source, truth = (placed(kit.avatar(**options), *layout) for options in ({}, NEW[part]))
    result = studio.replace(source, part, FromPicture(kit.avatar(**NEW[part]), part))
    (x, y), size = layout[1], layout[0]
    assert np.multiply(result.frame, size * 2) == pytest.approx([x, y, x + SIDE, y + SIDE], abs=2.1)
    assert worst_patch(result.image, truth) < 30 and not result.warnings
    far = ndimage.distance_transform_edt(~kit.changed(source, truth)) > 12
    assert not kit.changed(result.image.convert("RGBA"), source)[far].any()


def test_a_circle_is_kept_where_the_background_has_the_mattes_colour(studio, kit):
    white = {"backgroundColor": "#ffffff"}
    source, truth = (
        placed(kit.avatar(**white, **new), (SIDE, SIDE), (0, 0), "white", True) for new in ({}, NEW["clothes"])
    )
    assert (
        worst_patch(
            studio.replace(source, "clothes", FromPicture(kit.avatar(**NEW["clothes"]), "clothes")).image, truth
        )
        < 30
    )


def test_tight_avatars_are_read_whole(studio, kit):
    readings = [studio.finder.read(kit.avatar(192, **kit.random_options(seed))) for seed in range(20)]
    assert {(reading.frame.box, reading.window, reading.is_tinted) for reading in readings} == {
        ((0, 0, 1, 1), None, False)
    }


def test_a_frame_chooses_among_two_avatars_and_spares_the_other(studio, kit):
    def pair(**options):
        both = placed(kit.avatar(topVariant="bob"), (2 * SIDE, SIDE), (0, 0))
        both.paste(kit.avatar(**options), (SIDE, 0))
        return both.convert("RGB")

    right = Framed(pair(), (0.5, 0, 1, 1))
    result = studio.replace(right, "hair", FromPicture(Framed(pair(**NEW["hair"]), right.frame), "hair"))
    assert result.frame == right.frame and worst_patch(result.image, pair(**NEW["hair"])) < 30
    assert studio.cutout(right, "hair").image.getbbox()[0] > SIDE
    assert np.array_equal(studio.encode([right]).vectors, studio.encode([kit.avatar()]).vectors)


def test_a_shirt_that_runs_on_below_the_frame_changes_too(studio, kit):
    def longer(**options):
        return Image.fromarray(np.pad(np.asarray(kit.avatar(**options)), ((0, 60), (0, 0), (0, 0)), "edge"))

    red = {"clothesColor": "#ff5c5c"}
    result = studio.replace(
        Framed(longer(), (0, 0, 1, 288 / 348)), "clothes", FromPicture(kit.avatar(**red), "clothes")
    )
    assert worst_patch(result.image, longer(**red)) < 30


def test_a_grey_avatar_gets_no_blotches_and_no_colour_but_the_new_parts(studio, kit):
    dark = {"clothesVariant": "hoodie", "clothesColor": "#3c4f5c", "skinColor": "#ffdbb4", "hairColor": "#f59797"}
    source, truth = (kit.avatar(**dark, topVariant=top).convert("L") for top in ("straight01", "shortFlat"))
    result = np.asarray(studio.replace(source, "hair", FromPicture(truth, "hair")).image, int)
    assert np.ptp(result, axis=-1).max() <= 1
    shirt = ndimage.binary_erosion(np.asarray(truth) == truth.getpixel((80, 280)), iterations=3)
    assert (np.abs(result[..., 0] - np.asarray(truth))[shirt] > 25).mean() < 0.002
    red = studio.replace(source, "hair", FromPicture(kit.avatar(hairColor="#c93305"), "hair")).image
    assert red.getpixel((144, 35)) == pytest.approx((0xC9, 0x33, 0x05), abs=15)


def test_an_object_in_a_bordered_scene_moves_to_a_point_of_the_whole_picture(tmp_path):
    scenes = slotpaint.load("scenes", data_dir=tmp_path)
    picture = ImageOps.expand(scenes.shuffle(objects=3, seed=2).image, (72, 10), "white")
    moved = scenes.move(picture, Selector(index=1), (0.4, 0.7))
    assert np.multiply(moved.frame, picture.size * 2) == pytest.approx([72, 10, 360, 298])
    assert moved.slots[1].centre == pytest.approx((0.4, 0.7), abs=1e-3) and not moved.warnings
    assert moved.image.crop((0, 0, 72, 308)).getextrema() == ((255, 255),) * 3


@pytest.mark.parametrize(
    "frame", [(0, 0, 1), (1, 0, 0, 1), (0, 0, float("nan"), 1), (48, 0, 96, 48), (0, 0, 96, 96), "all"]
)
def test_a_bad_frame_is_refused(studio, kit, frame):
    with pytest.raises(InputError, match=r"^frame: "):
        studio.open(Framed(kit.avatar(96), frame))


@pytest.mark.parametrize(
    "frame", [(0.5, 0.5, 0.5001, 0.5001), (0.999, 0.999, 3, 3), (-8, -8, 9, 9), (-3, -3, 0.001, 0.001)]
)
def test_any_frame_on_the_picture_gives_a_picture(studio, kit, frame):
    picture = kit.transparent_avatar(96).crop((0, 0, 96, 70))
    assert studio.replace(Framed(picture, frame), None, slotpaint.FromConcept("background")).image.size == (96, 70)
