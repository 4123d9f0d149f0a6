"""What a picture's metadata says of its orientation, resolution and colours. What makes no sense is ignored."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base, Interop

from slotpaint.imaging.containers import EXIF_TEXT, MAX_METADATA_BYTES, TIFF_TAGS, XMP_TEXT
from slotpaint.imaging.profiles import ADOBE_RGB, HLG, PQ, ColourSpace, coded_space
from slotpaint.imaging.tags import EXIF_HEADER, read_tags

TURNS: Mapping[float | None, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
TAGS = [Base.Orientation, Base.XResolution, Base.YResolution, Base.ResolutionUnit, Base.XMLPacket]
TAGS += [Base.InterColorProfile, Base.ExifOffset]
SIDEWAYS = (5, 6, 7, 8)
# A JPEG can hold no finer resolution.
MAX_DPI = 65_535
# How many of EXIF's units make an inch. With none, the unit is the inch.
UNITS: Mapping[float | None, float] = {None: 1, 2: 1, 3: 2.54}
UNCALIBRATED = 0xFFFF
# No profile can describe HDR, so one that stands for it also has H.273's codes, in this tag.
_HDR_TAG = re.compile(rb"cicp\0{4}(.)([%c%c])" % (PQ, HLG), re.DOTALL)


class Metadata:
    """The metadata of a Pillow image whose pixels are loaded."""

    def __init__(self, image: Image.Image) -> None:
        self._info: Mapping[Any, Any] = image.info
        self._is_turned_by_decoder = image.format == "HEIF"
        exif = self._bytes(TIFF_TAGS) or self._bytes("exif")
        with suppress(ValueError):
            # ImageMagick writes it in hexadecimal, under three lines of heading.
            exif = exif or bytes.fromhex(self._bytes(EXIF_TEXT).decode().split("\n", 3)[-1])
        # Some programs write the header twice.
        self._exif = exif.removeprefix(EXIF_HEADER).removeprefix(EXIF_HEADER)
        self._tags: Mapping[Any, Any] = read_tags(self._exif, TAGS)

    def _number(self, tag: int) -> float | None:
        with suppress(KeyError, TypeError, ValueError):
            return float(self._tags[tag])
        return None

    def _bytes(self, key: str | int) -> bytes:
        value = (self._info if isinstance(key, str) else self._tags).get(key)
        return value.encode(errors="replace") if isinstance(value, str) else value if isinstance(value, bytes) else b""

    @property
    def orientation(self) -> float | None:
        if self._is_turned_by_decoder:
            return None
        if (orientation := self._number(Base.Orientation)) is not None:
            return orientation
        xmp = self._bytes(XMP_TEXT) or self._bytes("xmp") or self._bytes(Base.XMLPacket)
        found = re.search(rb"""tiff:Orientation(?:=["']|>)(\d)""", xmp)
        return int(found[1]) if found else None

    @property
    def dpi(self) -> tuple[float, float] | None:
        """The upright picture's dots to an inch, across and down."""
        in_exif = None
        if (unit := UNITS.get(self._number(Base.ResolutionUnit))) is not None:
            sides = self._number(Base.XResolution), self._number(Base.YResolution)
            in_exif = [unit * (dots or 0) for dots in (sides[0] or sides[1], sides[1] or sides[0])]
        # For a TIFF that states none, Pillow gives 1.
        for given in (self._info.get("dpi"), in_exif):
            if isinstance(given, tuple | list):
                with suppress(TypeError, ValueError):
                    across, down = map(float, given)
                    if 1 < across <= MAX_DPI and 1 < down <= MAX_DPI:
                        return (down, across) if self.orientation in SIDEWAYS else (across, down)
        return None

    @property
    def colour_space(self) -> ColourSpace:
        """That of the ICC profile which it embeds, or the one that it names."""
        embedded = self._bytes("icc_profile") or self._bytes(Base.InterColorProfile)
        named = self._info.get("nclx_profile")
        codes = (named["color_primaries"], named["transfer_characteristics"]) if isinstance(named, dict) else None
        if tag := _HDR_TAG.search(embedded):
            codes = ord(tag[1]), ord(tag[2])
        if 0 < len(embedded) <= MAX_METADATA_BYTES and not (codes and codes[1] in (PQ, HLG)):
            return ColourSpace(embedded)
        if codes and any(space := coded_space(*codes)):
            return space
        # This is how cameras mark Adobe RGB.
        camera = read_tags(self._exif, (Base.ColorSpace, IFD.Interop), self._tags.get(IFD.Exif))
        index = read_tags(self._exif, [Interop.InteropIndex], camera.get(IFD.Interop)).get(Interop.InteropIndex)
        return ColourSpace(ADOBE_RGB if index == "R03" and camera.get(Base.ColorSpace) == UNCALIBRATED else b"")


def upright(image: Image.Image) -> Image.Image:
    """Load a picture, and return it turned as its metadata says. One that needs no turn is not copied."""
    image.load()
    turn = TURNS.get(Metadata(image).orientation)
    return image if turn is None else image.transpose(turn)
