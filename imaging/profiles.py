"""The colour spaces that files name by H.273's codes, or in EXIF, without embedding a profile."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.floating]

DISPLAY_P3, ADOBE_RGB, REC_2020 = (
    Path(__file__).with_name(f"{name}.icc").read_bytes() for name in ("display-p3", "adobe-rgb", "rec-2020")
)
PQ, HLG = 16, 18
# The cd/m² of white paper in an HDR picture, and of the display that HLG is meant for, as BT.2408 has them.
HDR_WHITE, HLG_PEAK = 203, 1000
# Light above this share of that white is compressed, so that highlights fade out instead of being cut off.
KNEE = 0.75
TONE_MAPPED = "The picture is HDR, and the result is not, so its highlights are dimmer."
UNKNOWN_SPACE = "The picture is in a rare colour space (H.273's {}/{}) and was read as sRGB, so its colours may be off."


def _compressed(nits: Levels) -> Levels:
    light = nits / HDR_WHITE
    return np.asarray(np.minimum(light, KNEE + (1 - KNEE) * np.tanh((light - KNEE).clip(0) / (1 - KNEE))))


def _pq_light(signal: Levels) -> Levels:
    """The formula is BT.2100's."""
    root = signal ** (32 / 2523)
    return _compressed(10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305))


def _hlg_light(signal: Levels) -> Levels:
    """The formula is BT.2100's, with the display's gamma applied to each band."""
    scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return _compressed(HLG_PEAK * scene**1.2)


# Television's primaries are near enough to sRGB's, and pictures mean sRGB's curve by any of television's.
PROFILES = dict.fromkeys((0, 1, 2, 5, 6, 7, 22), b"") | {9: REC_2020, 11: DISPLAY_P3, 12: DISPLAY_P3}
CURVES: dict[int, Callable[[Levels], Levels] | None] = dict.fromkeys((0, 1, 2, 6, 7, 11, 12, 13, 14, 15))
CURVES |= {4: lambda x: x**2.2, 5: lambda x: x**2.8, 8: lambda x: x, PQ: _pq_light, HLG: _hlg_light}


class ColourSpace(NamedTuple):
    profile: bytes = b""
    """Its ICC profile. sRGB needs none."""
    levels: bytes = b""
    """What each of a band's 256 levels becomes before that profile applies, unless it stays as it is."""
    warning: str | None = None


def coded_space(primaries: int, curve: int) -> ColourSpace:
    if primaries not in PROFILES or curve not in CURVES:
        return ColourSpace(warning=UNKNOWN_SPACE.format(primaries, curve))
    if (light_of := CURVES[curve]) is None:
        return ColourSpace(PROFILES[primaries])
    light = light_of(np.linspace(0, 1, 256))
    in_srgb = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    levels = (255 * in_srgb).round().astype(np.uint8).tobytes()
    return ColourSpace(PROFILES[primaries], levels, TONE_MAPPED if curve in (PQ, HLG) else None)
