"""Shade dark hair as it would be if it were fair.

A camera crushes the strands of dark hair, and the shade at its roots and beside the neck. Without them, fair hair looks
painted on. Brightness is in tones, as in `recolouring`, and lengths are shares of the hair's width.
"""

import numpy as np

from slotpaint.model.filters import blur, enclosed, erode
from slotpaint.model.portraits import Floats
from slotpaint.model.transforms import pixel_places, remap

FAIR_TONES = {0: -3.2, 0.02: -2.6, 0.1: -1.6, 0.25: -1.0, 0.5: -0.5, 0.75: -0.15, 0.85: 0, 0.98: 0.6, 1: 1.2}
"""The tones of real fair hair at each quantile, as the CC0 portraits have them."""
RIM, LOCK, RECESS = 0.007, 0.023, 0.05
"""The widths of the hair's rim, of one lock, and of the shade beside the face and the neck."""
RECESS_DEPTH = 3.2
STRANDS = 0.7
"""How much the strands count against the broad shading."""
COMBED = 0.75
"""The share of the strands that is smoothed along their length."""
TEETH = np.linspace(-1, 1, 11).tolist()


def _combed(tones: Floats, lock: float) -> Floats:
    """Smooth tones along their own grain, which keeps strands and loses the noise that lightening would magnify."""
    down, across = np.gradient(blur(tones, 1))
    angle = np.arctan2(*blur(np.dstack([2 * down * across, across**2 - down**2]), lock / 2).transpose(2, 0, 1)) / 2
    along, places = np.dstack([-np.sin(angle), np.cos(angle)]) * np.float32(lock), pixel_places(tones.shape)
    smooth = sum(remap(tones, places + step * along) for step in TEETH) / len(TEETH)
    return np.asarray(tones + COMBED * (smooth - tones))


def fair_tones(tones: Floats, mask: Floats) -> Floats:
    """Return the tones (height, width) that the hair in `mask` would have, relative to those of its well-lit parts."""
    inner = mask >= mask.max() / 2
    width = float(np.ptp(np.flatnonzero(inner.any(0)))) + 1
    core = blur(erode(inner, RIM * width), RIM * width / 2)

    def smooth(maps: Floats) -> Floats:
        return np.asarray(blur(maps * core, LOCK * width) / (blur(core, LOCK * width) + 1e-3))

    broad = smooth(tones)
    # The rim is mixed with what lies behind, which is no highlight.
    strands = _combed(np.minimum(tones - broad, core * (tones - broad)), LOCK * width)
    strands /= np.sqrt(smooth(strands**2) + np.mean(strands[inner] ** 2) / 2 + 1e-6)
    shaded = STRANDS * strands + broad / (broad[inner].std() + 1e-6)
    fair = np.interp(shaded, np.quantile(shaded[inner], list(FAIR_TONES)), list(FAIR_TONES.values()))
    return np.asarray(fair - RECESS_DEPTH * blur(enclosed(inner) * ~inner, RECESS * width), np.float32)
