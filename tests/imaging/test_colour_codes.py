"""Colour spaces that a file only names, HDR, and the rarer layouts of TIFF."""

import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from slotpaint import InputError
from slotpaint.imaging.exporting import exported
from slotpaint.imaging.pictures import losses_of, read_picture
from slotpaint.imaging.profiles import HLG, PQ, REC_2020

COLOURS = np.array([(200, 60, 50), (70, 170, 90), (60, 90, 200), (220, 170, 140), (118, 118, 118), (0, 0, 0)])
# From linear sRGB, as BT.2087 and CSS Color 4 give them.
INTO = {
    1: np.eye(3),
    9: np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]),
    12: np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]),
}


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    scene = (light * 0.203) ** (1 / 1.2)
    return np.where(scene < 1 / 12, (3 * scene) ** 0.5, 0.178833 * np.log(abs(12 * scene - 0.284669)) + 0.559911)


CURVES = {13: lambda light: (1.055 * light ** (1 / 2.4) - 0.055).clip(0), 4: lambda light: light ** (1 / 2.2)}
CURVES |= {PQ: pq, HLG: hlg}


def signal_of(colours, primaries, curve):
    light = np.where(colours > 10, ((colours / 255 + 0.055) / 1.055) ** 2.4, colours / 255 / 12.92)
    return CURVES[curve](light @ INTO[primaries].T)


def coded(format, signal, primaries, curve, **options):
    """A file with a patch of 16 pixels for each colour."""
    pixels = signal[None].repeat(16, 0).repeat(16, 1)
    picture, file = Image.fromarray((pixels * 255).round().astype(np.uint8)), io.BytesIO()
    if format == "PNG":
        (chunks := PngInfo()).add(b"cICP", bytes([primaries, curve, 0, 1]))
        picture.save(file, format, pnginfo=chunks, **options)
    elif format == "AVIF":
        picture.save(file, format, quality=100, subsampling="4:4:4", speed=10)
        return file.getvalue().replace(b"nclx\0\1\0\x0d", b"nclx" + struct.pack(">2H", primaries, curve))
    else:
        deep = pillow_heif.from_bytes("RGB;16", picture.size, (pixels * 65535).round().astype(np.uint16).tobytes())
        deep.save(file, quality=-1, chroma=444, color_primaries=primaries, transfer_characteristics=curve)
    return file.getvalue()


def patches(picture):
    return np.asarray(picture, int)[8, 8::16]


@pytest.mark.parametrize("format", ["PNG", "HEIF"])
@pytest.mark.parametrize(("primaries", "curve"), [(1, 13), (12, 13), (9, 13), (1, 4), (9, PQ), (12, PQ), (9, HLG)])
def test_a_space_that_is_named_by_its_codes_has_the_colours_of_the_srgb_file(format, primaries, curve):
    picture = read_picture(coded(format, signal_of(COLOURS, primaries, curve), primaries, curve))
    is_hdr = curve in (PQ, HLG)
    # PQ has about half of its 256 levels below white.
    assert abs(patches(picture) - COLOURS).max() <= (8 if is_hdr else 4)
    assert any("HDR" in warning for warning in losses_of(picture)) == is_hdr


@pytest.mark.parametrize(("primaries", "curve"), [(12, 13), (9, 13), (9, PQ)])
def test_an_avif_is_read_as_another_file_with_its_pixels_and_codes(primaries, curve):
    avif = coded("AVIF", signal_of(COLOURS, primaries, curve), primaries, curve)
    stored = patches(Image.open(io.BytesIO(avif)))
    picture, twin = read_picture(avif), read_picture(coded("PNG", stored / 255, primaries, curve))
    assert (patches(picture) == patches(twin)).all() and losses_of(picture) == losses_of(twin)
    assert (patches(picture) != stored).any()


@pytest.mark.parametrize("curve", [PQ, HLG])
def test_white_stays_white_in_hdr_and_a_highlight_is_brighter_still(curve):
    white, highlight = patches(read_picture(coded("HEIF", CURVES[curve](np.array([[1] * 3, [4] * 3])), 9, curve)))
    assert 245 <= white.min() <= white.max() < highlight.min()


def test_hdr_is_known_beside_a_profile_and_within_one(kit):
    signal = signal_of(COLOURS, 9, PQ)
    plain = coded("PNG", signal, 9, PQ)
    within = kit.saved(Image.open(io.BytesIO(plain)), "TIFF", icc_profile=REC_2020 + b"cicp\0\0\0\0\x09\x10\0\1")
    for data in (within, coded("PNG", signal, 9, PQ, icc_profile=REC_2020)):
        assert read_picture(data).tobytes() == read_picture(plain).tobytes()


def test_a_result_keeps_the_pixels_of_bt_2020():
    written = Image.open(io.BytesIO(exported(read_picture(coded("PNG", np.eye(3), 9, 13)), "PNG")))
    assert written.info["icc_profile"] == REC_2020 and (patches(written) == 255 * np.eye(3)).all()


@pytest.mark.parametrize(("primaries", "curve"), [(10, 13), (1, 17)])
def test_an_unknown_space_is_named_in_a_warning(primaries, curve):
    [warning] = losses_of(read_picture(coded("PNG", np.eye(3), primaries, curve)))
    assert f"{primaries}/{curve}" in warning


def test_a_deep_avif_says_that_it_loses_depth():
    _, file = cv2.imencode(".avif", np.full((16, 16, 3), 500, np.uint16), [cv2.IMWRITE_AVIF_DEPTH, 10])
    assert "more than 8 bits" in losses_of(read_picture(file.tobytes()))[0]


def tiff(pixels, width, bits, photometric=1, order="<", sample_format=1, bands=1, compression=1):
    """A TIFF of one row."""
    tags = {256: width, 257: 1, 258: bits, 259: compression, 262: photometric, 273: 8, 277: bands, 279: len(pixels)}
    tags[339] = sample_format
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8 + len(pixels))
    return header + pixels + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_a_tiff_in_which_white_is_zero_is_like_the_clean_file(order, kind, white):
    levels = np.array([0, 51, 204, 255])
    stored = ((255 - levels) * white / 255).astype(order + kind)
    data = tiff(stored.tobytes(), 4, 8 * stored.itemsize, 0, order, 3 if kind == "f4" else 1)
    assert list(read_picture(data).getchannel("R").tobytes()) == list(levels)


def test_a_twelve_bit_tiff_reaches_white():
    assert read_picture(tiff(b"\x00\x0f\xff\0", 2, 12)).getchannel("R").tobytes() == b"\0\xff"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (
            cv2.imencode(".tif", np.ones((4, 4, 3), np.float32), [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1],
            "3 bands of 32-bit fl",
        ),
        (tiff(bytes(8), 1, 64, sample_format=3), "1 band of 64-bit floating-point"),
        (tiff(bytes(6), 1, 16, 2, sample_format=2, bands=3), "3 bands of 16-bit signed"),
        (tiff(bytes(2), 2, 8, compression=34712), "compressed by method 34712"),
        (b"\xff\xd8\xff\xc1\0\x0b\x0c\0\1\0\1\1\1\x11\0\xff\xda\0\2", "a JPEG with more than 8 bits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_that_cannot_be_read_is_refused_by_its_true_cause(data, cause):
    with pytest.raises(InputError, match=f"{cause}.* cannot be read; export it as PNG"):
        read_picture(bytes(data))
