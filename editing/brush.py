"""Apply a brush's strokes to masks, and store them with a kept picture."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

import cv2
import numpy as np

from slotpaint.editing.adjustments import Stroke
from slotpaint.imaging.pictures import opened
from slotpaint.memory import EDITING_BYTES, need, strips
from slotpaint.model.filters import band_sum, blur, fill, floats, levels, resize, scaled, whole_levels
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.transforms import scaled_shape
from slotpaint.stored import reporting_damage, versioned

VERSION = 1
CHUNK = "slotpaint-strokes"
# Strokes are drawn at one size, so that every copy of a picture gets the same correction.
SIDE = 1024
SUBPIXEL_BITS = 4
HEIR_SIDE = 192
# Bytes for each pixel of each mask that `reassigned` works on.
REASSIGNING_BYTES = 14
CORRECTION = "the correction of this kept slot"
ERASED = "they leave nothing of the slot"


class Marks(NamedTuple):
    """What strokes add to a mask and what they erase, each (height, width) in [0, 1]."""

    added: Floats
    erased: Floats

    def applied(self, mask: Floats) -> Floats:
        return np.asarray(mask * (1 - self.added - self.erased).clip(0) + self.added, np.float32)


def _inked(strokes: Sequence[Stroke], shape: tuple[int, ...]) -> list[Pixels]:
    """Return what strokes add and what they erase, in bytes."""
    height, width = scaled_shape(shape, SIDE / max(shape[:2]))
    canvas = np.zeros((height, width, 3), np.uint8)
    for stroke in strokes:
        path = (np.array([stroke.points[0], *stroke.points]) * (width, height) - 0.5) * 2**SUBPIXEL_BITS
        ink = (0, 255, 0) if stroke.erase else (255, 0, 0)
        thickness = max(round(2 * stroke.radius * SIDE), 1)
        cv2.polylines(canvas, [path.round().astype(np.int32)], False, ink, thickness, cv2.LINE_8, SUBPIXEL_BITS)
    return [resize(cv2.GaussianBlur(band, (5, 5), 1), shape) for band in cv2.split(canvas)[:2]]


def marks_of(strokes: Sequence[Stroke], shape: tuple[int, ...]) -> Marks:
    return Marks(*map(floats, _inked(strokes, shape)))


def brushed(mask: Pixels, strokes: Sequence[Stroke]) -> Pixels:
    """Apply strokes to a mask (height, width). It works in strips, so the mask may be of any size."""
    added, erased = _inked(strokes, mask.shape)
    for rows in strips(mask.shape):
        added[rows] = levels(Marks(floats(added[rows]), floats(erased[rows])).applied(floats(mask[rows])))
    return added


def _heirs(masks: Floats, part: int) -> Floats:
    """Return the shares (height, width, parts) in which the nearest other parts take over what `part` gives up."""
    small = resize(masks, scaled_shape(masks.shape, min(HEIR_SIDE / max(masks.shape[:2]), 1))).copy()
    known = small[..., part] < 0.3
    small[..., part] = 0
    spread = np.dstack([blur(fill(band, known), 1) for band in np.moveaxis(small, -1, 0)]) ** 4
    spread[..., int(part == 0)] += 1e-6
    heirs = resize(spread, masks.shape)
    return scaled(heirs, 1 / band_sum(heirs))


def reassigned(masks: Pixels, marks: Mapping[int, Marks]) -> Pixels:
    """Apply marks to the parts of masks (height, width, parts), which go on summing to 255.

    All erasing comes before all adding, so a part can take what another gives up, whatever their order.
    """
    if not marks or masks.shape[-1] == 1:
        return masks
    need(EDITING_BYTES * masks[..., 0].size + REASSIGNING_BYTES * masks.size)
    shares = floats(masks)
    for part, (_, erased) in marks.items():
        if (freed := shares[..., part] * erased).any():
            shares += scaled(_heirs(shares, part), freed)
            shares[..., part] -= freed
    for part, (added, _) in marks.items():
        shares = scaled(shares, 1 - added)
        shares[..., part] += added
    return whole_levels(shares).reshape(masks.shape)


def _as_json(strokes: Sequence[Stroke]) -> str:
    return json.dumps({"version": VERSION, "strokes": [asdict(stroke) for stroke in strokes]})


def strokes_suffix(strokes: Sequence[Stroke]) -> str:
    """Return what tells a corrected slot's id from that of the same slot without these strokes."""
    return "x" + hashlib.sha256(_as_json(strokes).encode()).hexdigest()[:12] if strokes else ""


def strokes_text(strokes: Sequence[Stroke]) -> dict[str, str]:
    """Return the text chunk, if any, that stores strokes in a PNG."""
    return {CHUNK: _as_json(strokes)} if strokes else {}


def strokes_in(png: bytes) -> tuple[Stroke, ...]:
    """Return the strokes that a PNG stores."""
    with opened(png) as image:
        text = image.info.get(CHUNK)
    if text is None:
        return ()
    with reporting_damage("id", CORRECTION):
        return tuple(Stroke(**stroke) for stroke in versioned("id", CORRECTION, text, VERSION)["strokes"])
