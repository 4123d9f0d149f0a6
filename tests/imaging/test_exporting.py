"""A result goes out in the colour space and at the resolution that its picture came in."""

import io

import numpy as np
import pytest
import scipy
from PIL import Image, ImageCms

from slotpaint import FromConcept, InputError
from slotpaint.imaging import gamut
from slotpaint.imaging.exporting import exported
from slotpaint.imaging.pictures import read_picture
from slotpaint.imaging.profiles import ADOBE_RGB, DISPLAY_P3

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))
GPS = 34853


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize(("profile", "red"), [(DISPLAY_P3, (234, 51, 35)), (ADOBE_RGB, (219, 0, 0))])
def test_only_edited_pixels_are_converted(kit, monkeypatch, profile, red):
    """The reds are sRGB's in those spaces, as CSS Color 4 gives them."""
    monkeypatch.setattr(gamut, "PIXELS_AT_ONCE", 400)
    picture = read_picture(kit.saved(NOISE, icc_profile=profile))
    assert kit.changed(picture, NOISE).mean() > 0.9
    picture.paste((255, 0, 0), (10, 5, 30, 25))
    written = opened(exported(picture, "PNG"))
    changed = kit.changed(written, NOISE)
    assert written.info["icc_profile"] == profile
    assert np.abs(np.median(np.asarray(written)[5:25, 10:30], (0, 1)) - red).max() <= 1
    changed[5:25, 10:30] = False
    assert not changed.any()


def test_a_faint_change_leaves_a_vivid_colour_vivid(kit):
    picture = read_picture(kit.saved(Image.new("RGB", (2, 1), (0, 255, 0)), icc_profile=DISPLAY_P3))
    picture.putpixel((1, 0), (0, 254, 0))
    assert opened(exported(picture, "PNG")).getpixel((1, 0))[0] < 6
    picture.putpixel((1, 0), (0, 200, 0))
    assert opened(exported(picture, "PNG")).getpixel((1, 0))[0] > 80


def test_an_srgb_profile_is_not_needed_and_a_crop_is_plain_srgb(kit):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    wide = read_picture(kit.saved(NOISE, icc_profile=DISPLAY_P3))
    for picture in (read_picture(kit.saved(NOISE, icc_profile=srgb)), wide.crop((0, 0, 9, 9))):
        written = opened(exported(picture, "PNG"))
        assert "icc_profile" not in written.info and written.tobytes() == picture.tobytes()


@pytest.fixture(scope="module")
def camera_file(kit):
    """Return a picture as a camera's file: sideways, in Display P3, at 300 by 200 dpi, and with its location."""

    def save(picture):
        exif = Image.Exif()
        exif.update({274: 6, 272: "Secret camera", GPS: {1: "N", 2: (51.0, 30.0, 0.0)}})
        return kit.saved(picture.rotate(90, expand=True), exif=exif, icc_profile=DISPLAY_P3, dpi=(200, 300))

    return save


@pytest.fixture(scope="module")
def swapped(studio, kit, camera_file):
    return studio.replace(camera_file(kit.avatar()), "hair", FromConcept("hair"))


@pytest.mark.parametrize("suffix", ["png", "JPG", "webp", "tif", "avif", "heic"])
def test_a_saved_result_has_the_profile_and_the_resolution_and_no_location(swapped, kit, tmp_path, suffix):
    swapped.save(path := tmp_path / f"out.{suffix}")
    written = Image.open(path)
    assert written.info["icc_profile"] == DISPLAY_P3
    assert not {274, 272, GPS} & set(written.getexif()) and b"Secret" not in path.read_bytes()
    assert ("slotpaint" in written.info) == (suffix == "png")
    again = read_picture(path.read_bytes())
    assert again.info["dpi"] == pytest.approx((300, 200), abs=0.02)
    assert kit.psnr(again, swapped.image) > 35


def test_a_format_with_no_profile_gets_srgb(swapped, tmp_path):
    swapped.save(tmp_path / "out.bmp")
    assert Image.open(tmp_path / "out.bmp").tobytes() == swapped.image.tobytes()


def assert_untouched_pixels_are_exact(kit, result, file, picture):
    written, untouched = opened(result.png()), ~kit.changed(result.image, read_picture(file))
    assert 0.3 < untouched.mean() < 1 and kit.changed(result.image, picture)[untouched].any()
    assert not kit.changed(written, picture)[untouched].any()
    assert (written.info["icc_profile"], round(written.info["dpi"][0])) == (DISPLAY_P3, 300)


def test_a_drawn_model_keeps_untouched_pixels_through_two_edits(studio, swapped, kit, camera_file):
    file = camera_file(kit.avatar())
    for result in (swapped, studio.replace(swapped, "hair", FromConcept("hair"), seed=1)):
        assert_untouched_pixels_are_exact(kit, result, file, kit.avatar())


def test_the_same_pixels_from_another_file_get_that_files_metadata(studio, swapped, kit, camera_file):
    plain = kit.saved(read_picture(camera_file(kit.avatar())))
    assert opened(studio.replace(plain, "hair", FromConcept("hair")).png(recipe=False)).info == {}


def test_a_cut_out_keeps_its_own_pixels_and_no_others(studio, kit, camera_file):
    """Its rim takes its colours from just inside."""
    written = opened(studio.cutout(camera_file(kit.avatar()), "face").png())
    pixels, alpha = np.asarray(written)[..., :3], np.asarray(written)[..., 3]
    solid = scipy.ndimage.binary_erosion(alpha == 255, iterations=4)
    assert solid.any() and (pixels[solid] == np.asarray(kit.avatar())[solid]).all() and not pixels[alpha == 0].any()


def test_transparency_and_quality(studio, kit):
    result = studio.open(kit.transparent_avatar(96))
    assert opened(result.file("jpg")).getpixel((0, 0)) == (255, 255, 255)
    assert opened(result.file("webp")).getchannel("A").tobytes() == result.image.getchannel("A").tobytes()
    shows = np.asarray(result)[..., 3] > 0
    assert not kit.changed(opened(result.file("WebP", quality=100)), result.image)[shows].any()
    assert len(result.file("jpeg", quality=30)) < len(result.file("jpeg")) / 2


def test_what_cannot_be_written_is_named(swapped, tmp_path):
    for write, field in [
        (lambda: swapped.file("doc"), "format"),
        (lambda: swapped.file("jpg", quality=0), "quality"),
        (lambda: swapped.file("jpg", quality=0.9), "quality"),
        (lambda: swapped.save(tmp_path / "out.doc"), "path"),
        (lambda: exported(Image.new("RGB", (16_384, 1)), "WEBP"), "format"),
    ]:
        with pytest.raises(InputError) as raised:
            write()
        assert raised.value.field == field
