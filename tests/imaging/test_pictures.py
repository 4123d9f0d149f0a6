import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from slotpaint import FromPicture, InputError, TooLarge
from slotpaint.imaging.pictures import on_white, png_bytes, read_picture, shrink

LONG_HAIR = {"topVariant": "straight02", "hairColor": "#c93305"}


def rotated(kit, image, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return kit.saved(image.transpose(Image.Transpose.ROTATE_90), format, exif=exif)


def with_swapped_primaries(kit, image, format):
    """Pixels in BGR order, with a profile that says so."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = profile[blue], profile[red]
    return kit.saved(Image.merge("RGB", image.split()[::-1]), format, icc_profile=bytes(profile))


def sixteen_bit_rgb(_, image):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + row.tobytes() for row in (np.asarray(image, np.uint16) * 257).astype(">u2"))
    header = struct.pack(">IIBBBBB", *image.size, 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


SAVED = {
    "jpeg": lambda kit, i: kit.saved(i, "JPEG"),
    "progressive jpeg": lambda kit, i: kit.saved(i, "JPEG", progressive=True),
    "cmyk jpeg": lambda kit, i: kit.saved(i.convert("CMYK"), "JPEG"),
    "rotated jpeg": lambda kit, i: rotated(kit, i, "JPEG"),
    "mpo": lambda kit, i: kit.saved(i, "MPO", save_all=True, append_images=[i.rotate(90)]),
    "jpeg with a profile": lambda kit, i: with_swapped_primaries(kit, i, "JPEG"),
    "png with a profile": lambda kit, i: with_swapped_primaries(kit, i, "PNG"),
    "png with a broken profile": lambda kit, i: kit.saved(i, icc_profile=b"nonsense"),
    "rotated png": lambda kit, i: rotated(kit, i, "PNG"),
    "opaque rgba png": lambda kit, i: kit.saved(i.convert("RGBA")),
    "16-bit png": sixteen_bit_rgb,
    "webp": lambda kit, i: kit.saved(i, "WEBP"),
    "rotated webp": lambda kit, i: rotated(kit, i, "WEBP"),
    "animated gif": lambda kit, i: kit.saved(i, "GIF", save_all=True, append_images=[i.rotate(90)]),
    "tiff": lambda kit, i: kit.saved(i, "TIFF", compression="tiff_lzw"),
    "rotated tiff": lambda kit, i: rotated(kit, i, "TIFF"),
    "bmp": lambda kit, i: kit.saved(i, "BMP"),
    "avif": lambda kit, i: kit.saved(i, "AVIF", speed=10),
    "rotated avif": lambda kit, i: rotated(kit, i, "AVIF"),
}


@pytest.fixture(scope="module")
def swap(studio, kit):
    return lambda picture: studio.replace(picture, "hair", FromPicture(kit.avatar(**LONG_HAIR), "hair"))


@pytest.fixture(scope="module")
def clean_edit(swap, kit):
    return swap(kit.avatar(384)).image


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_edits_like_the_clean_picture(kit, swap, clean_edit, way):
    data = SAVED[way](kit, kit.avatar(384))
    result = swap(read_picture(data))
    assert (result.image.size, result.image.mode) == ((384, 384), "RGB")
    assert len(result.warnings) == (way in ("16-bit png", "animated gif"))
    assert kit.psnr(result.image, clean_edit) > 34
    assert not kit.changed(swap(Image.open(io.BytesIO(data))).image, result.image).any()


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(kit, format):
    grey = kit.avatar(96).convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert read_picture(kit.saved(deep, format)).tobytes() == grey.convert("RGB").tobytes()


@pytest.mark.parametrize(
    ("mode", "format"), [("P", "PNG"), ("RGBA", "GIF"), ("LA", "PNG"), ("RGBA", "WEBP"), ("RGBA", "TIFF")]
)
def test_transparency_is_kept_and_counts_as_white(kit, mode, format):
    cut_out = kit.transparent_avatar(96)
    cut_out.putalpha(cut_out.getchannel("A").point(lambda a: 255 * (a > 127)))
    picture = read_picture(kit.saved(cut_out.convert(mode), format))
    assert picture.getpixel((0, 0))[3] == 0
    assert picture.getpixel((48, 48))[3] == 255
    assert on_white(picture).getpixel((0, 0)) == (255, 255, 255)


def test_an_srgb_profile_changes_no_pixel(kit):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert read_picture(kit.saved(kit.avatar(), icc_profile=profile)).tobytes() == kit.avatar().tobytes()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(200), "damaged"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic" + bytes(200), "damaged"),
        (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        (b"%PDF-1.7", "not a PNG, JPEG"),
    ],
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(InputError, match=cause):
        read_picture(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF"])
def test_a_truncated_file_is_called_truncated(kit, format, share):
    data = kit.saved(kit.avatar(128), format)
    with pytest.raises(InputError, match=r"^image: the file is truncated or damaged$"):
        read_picture(data[: int(len(data) * share)])


@pytest.mark.parametrize("side", [8_000, 20_000])
def test_too_many_pixels_are_refused_from_the_header(kit, side):
    header = bytearray(kit.saved(kit.avatar(8), "BMP"))
    header[18:26] = struct.pack("<ii", side, side)
    with pytest.raises(TooLarge, match="52,000,000 pixels"):
        read_picture(bytes(header))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA"])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (37, 1), (301, 257)])
def test_a_written_png_has_the_same_pixels_and_text(mode, size):
    noise = np.random.default_rng(0).bytes(size[0] * size[1] * len(mode))
    text = {"plain": "hair", "wide": "髪"}
    data = png_bytes(Image.frombytes(mode, size, noise), text)
    Image.open(io.BytesIO(data)).verify()
    read = Image.open(io.BytesIO(data))
    assert (read.info, read.mode, read.size, read.tobytes()) == (text, mode, size, noise)


@pytest.mark.parametrize(
    "size, reduced", [((3000, 1), (100, 1)), ((1, 3000), (1, 100)), ((400, 300), (100, 75)), ((40, 30), (40, 30))]
)
def test_a_reduced_copy_has_pixels_however_thin_it_is(size, reduced):
    assert shrink(Image.new("RGB", size), 100).size == reduced
