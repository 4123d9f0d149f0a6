import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from slotpaint import FromPicture

LONG = {"topVariant": "straight01", "hairColor": "#c93305"}
STYLES = ["bob", "fro", "shortCurly", "hat", "curvy", "dreads01", "bigHair", "turban", "shaggy"]


@pytest.fixture(scope="module")
def hair(kit):
    return lambda **options: FromPicture(kit.avatar(**options), "hair")


def errors(a, b):
    return np.abs(np.asarray(a, int) - np.asarray(b, int)).max(-1)


@pytest.mark.parametrize(("old", "new"), [({}, LONG), (LONG, {})])
def test_only_the_edit_changes_and_it_leaves_no_ghost(studio, kit, hair, old, new):
    source, truth = kit.avatar(512, **old), kit.avatar(512, **new)
    result = studio.replace(source, "hair", hair(**new)).image
    assert result.size == source.size
    far_from_the_edit = ndimage.distance_transform_edt(~kit.changed(source, truth)) > 16
    assert not kit.changed(result, source)[far_from_the_edit].any()
    background = ndimage.binary_erosion((np.asarray(truth) == truth.getpixel((0, 0))).all(-1), iterations=5)
    assert np.percentile(errors(result, truth)[background], 99.5) <= 3


def test_uncovered_background_takes_the_users_own_shade(studio, kit, hair):
    def shaded(picture):
        return Image.fromarray((np.asarray(picture) * np.linspace(1, 0.93, 288)[:, None, None]).astype(np.uint8))

    source, truth = shaded(kit.avatar(topVariant="fro")), shaded(kit.avatar())
    uncovered = kit.changed(source, truth) & (np.asarray(kit.avatar()) == kit.avatar().getpixel((0, 0))).all(-1)
    result = studio.replace(source, "hair", hair()).image
    assert errors(result, truth)[ndimage.binary_erosion(uncovered, iterations=3)].mean() < 2.5


def test_replacing_a_slot_with_itself_changes_nothing(studio, kit):
    source = kit.avatar(400)
    assert studio.replace(source, "hair", FromPicture(source, "hair")).image.tobytes() == source.tobytes()


def test_new_edges_are_as_sharp_as_the_renderers_at_512(studio, kit, hair):
    def steepness(picture):
        """The largest step across the hair's left edge, row by row."""
        return np.abs(np.diff(np.asarray(picture, int)[150:350, 60:160, 2], axis=1)).max(1).mean()

    result = studio.replace(kit.avatar(512), "hair", hair(**LONG)).image
    assert steepness(result) > 0.9 * steepness(kit.avatar(512, **LONG))


def test_ten_edits_in_a_row_do_not_wear_the_picture_down(studio, kit, hair):
    picture = start = kit.avatar(512)
    for style in STYLES:
        picture = studio.replace(picture, "hair", hair(topVariant=style, hairColor="#d6b370")).image
    assert kit.psnr(studio.replace(picture, "hair", FromPicture(start, "hair")).image, start) > 30


@pytest.mark.parametrize(("old", "new"), [({}, LONG), (LONG, {})])
def test_transparency_follows_the_edit(studio, kit, hair, old, new):
    source, truth = kit.transparent_avatar(384, **old), kit.transparent_avatar(384, **new)
    result = studio.replace(source, "hair", hair(**new)).image
    alpha, true_alpha = (np.asarray(picture)[..., 3] for picture in (result, truth))
    assert (alpha[ndimage.binary_erosion(true_alpha == 0, iterations=4)] == 0).all()
    assert (alpha[ndimage.binary_erosion(true_alpha == 255, iterations=4)] == 255).all()
    on_black = [Image.alpha_composite(Image.new("RGBA", i.size, "black"), i) for i in (result, truth)]
    assert kit.psnr(*on_black) > 32


def test_a_new_background_fills_transparency(studio, kit):
    result = studio.replace(kit.transparent_avatar(), "background", FromPicture(kit.avatar(), "background")).image
    assert np.asarray(result)[..., 3].min() == 255
    assert kit.psnr(result, kit.avatar()) > 33


SHAPES = {
    "wide canvas": lambda picture: ImageOps.expand(picture, (90, 0), picture.getpixel((0, 0))),
    "sides cropped": lambda picture: picture.crop((40, 0, 344, 384)),
    "bottom cropped": lambda picture: picture.crop((0, 0, 384, 340)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("part", "new"), [("hair", LONG), ("background", {"backgroundColor": "#ffd5dc"})])
def test_pictures_that_are_not_square(studio, kit, shape, part, new):
    source, truth = (SHAPES[shape](kit.avatar(384, **options)) for options in ({}, new))
    result = studio.replace(source, part, FromPicture(kit.avatar(**new), part))
    assert result.image.size == source.size
    assert kit.psnr(result.image, truth) > 31
    assert not result.warnings


def test_twelve_megapixels(studio, kit, hair):
    def large(picture):
        return ImageOps.expand(picture.resize((3000, 3000)), (500, 0), picture.getpixel((0, 0)))

    source = large(kit.avatar(1000))
    result = studio.replace(source, "hair", hair(**LONG)).image
    assert result.size == (4000, 3000)
    assert kit.psnr(result, large(kit.avatar(1000, **LONG))) > 33
    assert result.crop((0, 0, 900, 3000)).tobytes() == source.crop((0, 0, 900, 3000)).tobytes()


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 500), (31, 17)])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_odd_sizes_come_back_at_their_size(studio, hair, size, mode):
    assert studio.replace(Image.new(mode, size), None, hair()).image.size == size
