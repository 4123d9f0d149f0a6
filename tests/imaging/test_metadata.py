"""Damaged or odd metadata never stops a picture whose pixels are sound."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from slotpaint import TooLarge
from slotpaint.imaging.containers import MAX_METADATA_BYTES
from slotpaint.imaging.gamut import original_of
from slotpaint.imaging.inputs import as_picture
from slotpaint.imaging.pictures import MAX_SIDE, opened, read_picture
from slotpaint.imaging.profiles import ADOBE_RGB, DISPLAY_P3

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
GENERATED = b"a photo of a cat\nSteps: 20, Sampler: Euler a"
SIDEWAYS = (274, 3, 1, struct.pack("<H", 6))
IN_INCHES, IN_CENTIMETRES = ((296, 3, 1, struct.pack("<H", unit)) for unit in (2, 3))
FAR_AWAY = struct.pack("<I", 2**30)


def saved(format, image=PICTURE, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def directory(*entries):
    """Each entry is a tag, a type, a count, and up to four bytes of value or offset."""
    return struct.pack("<H", len(entries)) + b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)


def exif(*entries):
    return b"II*\0\x08\0\0\0" + directory(*entries)


def chunk(kind, content, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def png_with(*chunks, at=33):
    data = saved("PNG")
    return data[:at] + b"".join(chunks) + data[at:]


def pixel_count(data):
    """From the header alone, as a server counts before it admits a request."""
    with opened(data) as image:
        return image.width * image.height


def raw_png(size, depth, colour_type, rows, *chunks):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def jpeg_with(marker, content):
    data = saved("JPEG")
    return data[:2] + struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content + data[2:]


def webp_with(content, missing=0):
    data = saved("WEBP", exif=b"II*\0")
    data = data[: data.rindex(b"EXIF")] + b"EXIF" + struct.pack("<I", len(content) + missing) + content
    return b"RIFF" + struct.pack("<I", len(data) - 8 + missing) + data[8:]


def tiff_with(*entries):
    data = saved("TIFF")
    own = [struct.unpack_from("<HHI4s", data, 10 + 12 * number) for number in range(data[8])]
    return data[:4] + struct.pack("<I", len(data)) + data[8:] + directory(*sorted([*own, *entries]))


def with_overwritten_exif(format):
    tags = Image.Exif()
    tags[270] = "described"
    data = saved(format, exif=tags.tobytes())
    return data.replace(tags.tobytes()[6:14], b"Steps: 2")


def with_exif(format, block):
    if format == "JPEG":
        return jpeg_with(0xE1, b"Exif\0\0" + block)
    return png_with(chunk(b"eXIf", block)) if format == "PNG" else webp_with(block)


def is_like(data, format, turns=0):
    picture, clean = read_picture(data), read_picture(saved(format)).rotate(-90 * turns, expand=True)
    return (picture.size, picture.tobytes()) == (clean.size, clean.tobytes())


ODD = {
    "PNG: a generator's text as EXIF": lambda: with_exif("PNG", GENERATED),
    "PNG: a text called exif": lambda: png_with(chunk(b"zTXt", b"exif\0\0" + zlib.compress(GENERATED))),
    "PNG: EXIF that is not hexadecimal": lambda: png_with(chunk(b"tEXt", b"Raw profile type exif\0\n\n\nzz")),
    "PNG: texts named as Pillow's own keys": lambda: png_with(
        *(chunk(b"tEXt", key + b"\0yes") for key in (b"transparency", b"interlace", b"bbox", b"dpi", b"icc_profile"))
    ),
    "PNG: a profile of 2 MB": lambda: saved("PNG", icc_profile=SRGB + bytes(2**21)),
    "PNG: XMP of 2 MB": lambda: png_with(chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * 2**21))),
    "PNG: a wrong checksum": lambda: png_with(chunk(b"tEXt", b"Comment\0hello", checksum=1)),
    "PNG: short chunks": lambda: png_with(*(chunk(kind, b"\1") for kind in (b"pHYs", b"gAMA", b"tRNS", b"acTL"))),
    "PNG: an empty profile": lambda: png_with(chunk(b"iCCP", b"")),
    "PNG: cut off in its last text": lambda: png_with(chunk(b"tEXt", b"Comment\0" + bytes(99)), at=-12)[:-60],
    "JPEG: a generator's text as EXIF": lambda: with_exif("JPEG", GENERATED),
    "JPEG: a profile's heading alone": lambda: jpeg_with(0xE2, b"ICC_PROFILE\0"),
    "JPEG: a short JFIF": lambda: jpeg_with(0xE0, b"JFIF\0"),
    "JPEG: a short Adobe segment": lambda: jpeg_with(0xEE, b"Adobe"),
    "JPEG: a cut Photoshop resource": lambda: jpeg_with(0xED, b"Photoshop 3.0\x008BIM\x04\x04"),
    "JPEG: a cut list of pictures": lambda: jpeg_with(
        0xE2, b"MPF\0" + exif((0xB001, 4, 1, b"\2"), (0xB002, 7, 4, b""))
    ),
    "WEBP: a generator's text as EXIF": lambda: with_exif("WEBP", GENERATED + b"."),
    "WEBP: cut off in its EXIF": lambda: webp_with(b"II*\0", missing=100),
    "TIFF: a resolution as text": lambda: tiff_with((282, 2, 4, b"300"), (283, 2, 4, b"300"), IN_CENTIMETRES),
    "TIFF: a description outside the file": lambda: tiff_with((270, 2, 99, FAR_AWAY)),
    "TIFF: XMP and a profile as numbers": lambda: tiff_with((700, 3, 2, b"\1\0\2"), (34675, 4, 1, b"\1")),
    "AVIF: text as EXIF": lambda: with_overwritten_exif("AVIF"),
    "HEIF: text as EXIF": lambda: with_overwritten_exif("HEIF"),
}


@pytest.mark.parametrize("case", ODD)
def test_a_file_with_odd_metadata_is_read_like_the_clean_file(case):
    assert is_like(ODD[case](), case.partition(":")[0])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    "entries",
    [
        [SIDEWAYS, (282, 2, 4, b"300"), IN_INCHES],
        [SIDEWAYS, (282, 2, 2, b"3"), IN_INCHES],
        [(271, 2, 99, FAR_AWAY), SIDEWAYS, (34665, 4, 1, FAR_AWAY)],
        [(274, 2, 2, b"6")],
    ],
)
def test_a_damaged_tag_does_not_cost_the_orientation(format, entries):
    data = tiff_with(*entries) if format == "TIFF" else with_exif(format, exif(*entries))
    assert is_like(data, format, turns=1)


def test_a_bigtiff_is_read_in_the_same_way():
    data = saved("TIFF", big_tiff=True, tiffinfo={274: 6, 282: 118, 283: 118, 296: 3})
    as_text = data.replace(struct.pack("<HH", 282, 5), struct.pack("<HH", 282, 2))
    assert as_text != data and is_like(as_text, "TIFF", turns=1)
    assert read_picture(data).info["dpi"] == pytest.approx((300, 300), abs=0.5)


def test_a_pillow_image_with_odd_metadata_is_taken_too():
    sideways = with_exif("JPEG", exif(SIDEWAYS, (282, 2, 4, b"300"), IN_INCHES))
    for data in (sideways, with_exif("PNG", GENERATED), png_with(chunk(b"tEXt", b"transparency\0yes"))):
        assert as_picture(Image.open(io.BytesIO(data))).tobytes() == read_picture(data).tobytes()


def test_the_orientation_may_be_in_xmp_or_in_imagemagicks_text():
    assert is_like(saved("JPEG", xmp=b'<rdf:Description tiff:Orientation="6"/>'), "JPEG", turns=1)
    text = b"Raw profile type exif\0\nexif\n26\n" + exif(SIDEWAYS).hex("\n", 8).encode()
    assert is_like(png_with(chunk(b"tEXt", text)), "PNG", turns=1)


KNOWN_TAGS = st.sampled_from([270, 282, 283, 296, 700, 34665, 34675, 34853, 40961, 40965])
ENTRIES = st.tuples(KNOWN_TAGS, st.integers(0, 18), st.integers(0, 9), st.binary(max_size=4))


@settings(max_examples=60)
@given(st.lists(ENTRIES, max_size=6), st.binary(max_size=30), st.integers(0xE1, 0xED))
def test_no_metadata_stops_a_picture(entries, noise, marker):
    for format in ("JPEG", "PNG", "WEBP"):
        assert is_like(with_exif(format, exif(SIDEWAYS, *entries) + noise), format, turns=1)
    assert is_like(tiff_with(*entries), "TIFF")
    assert is_like(jpeg_with(marker, noise), "JPEG")
    kinds = (b"iCCP", b"zTXt", b"iTXt", b"pHYs", b"cHRM", b"sRGB", b"cICP", b"fcTL", b"eXIf")
    assert is_like(png_with(*(chunk(kind, start + noise) for kind in kinds for start in (b"", b"slotpaint\0"))), "PNG")


@pytest.mark.parametrize(("extra", "is_kept"), [(0, True), (1, False)])
def test_a_profile_counts_up_to_the_limit(extra, is_kept):
    profile = DISPLAY_P3.ljust(MAX_METADATA_BYTES + extra, b"\0")
    picture = read_picture(png_with(chunk(b"iCCP", b"P3\0\0" + zlib.compress(profile, 1))))
    assert (picture.tobytes() != PICTURE.tobytes()) == is_kept


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (1, 0, b"\x80", [1]),
        (2, 0, b"\x90", [2]),
        (4, 0, b"\x73", [7]),
        (8, 0, b"\x07\x03", [7]),
        (16, 0, b"\x07\x07\x03\x03", [0x707]),
        (16, 2, b"\x70\x01" * 3 + b"\x01\x70" * 3, [0x7001] * 3),
    ],
)
def test_a_transparent_colour_is_transparent_at_every_depth(depth, colour_type, row, key):
    data = raw_png((2, 1), depth, colour_type, b"\0" + row, chunk(b"tRNS", struct.pack(f">{len(key)}H", *key)))
    assert read_picture(data).getchannel("A").tobytes() == b"\0\xff"


def test_a_colour_space_that_is_only_named_gets_its_profile():
    def pointer(tag, offset):
        return tag, 4, 1, struct.pack("<I", offset)

    camera = exif(pointer(34665, 26)) + directory((40961, 3, 1, b"\xff\xff"), pointer(40965, 56))
    assert original_of(read_picture(with_exif("JPEG", camera + directory((1, 2, 4, b"R03"))))).profile == ADOBE_RGB
    assert original_of(read_picture(with_exif("JPEG", camera + directory((1, 2, 4, b"R98"))))) is None
    for data in (png_with(chunk(b"cICP", b"\x0c\x0d\0\1")), saved("HEIF", color_primaries=12)):
        assert original_of(read_picture(data)).profile == DISPLAY_P3


def test_a_phones_heic_is_turned_once():
    tags = Image.Exif()
    tags[274] = 6
    halves = Image.new("RGB", (128, 64), "black")
    halves.paste("white", (0, 0, 64, 64))
    picture = read_picture(saved("HEIF", halves, exif=tags.tobytes(), icc_profile=DISPLAY_P3))
    assert picture.size == (64, 128)
    assert min(picture.getpixel((32, 20))) > 240 > 15 > max(picture.getpixel((32, 108)))
    assert original_of(picture).profile == DISPLAY_P3


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF"])
def test_pixels_are_counted_in_every_format(format):
    assert pixel_count(saved(format)) == 16 * 24


def test_the_header_alone_gives_the_count_or_the_refusal():
    assert pixel_count(raw_png((MAX_SIDE, 1000), 8, 2, b"")) == MAX_SIDE * 1000
    for size in ((52_000_000, 1), (1, MAX_SIDE + 1)):
        for read in (pixel_count, read_picture):
            with pytest.raises(TooLarge, match="a side of more than 32,000"):
                read(raw_png(size, 8, 2, b""))
