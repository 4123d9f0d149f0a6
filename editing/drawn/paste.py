"""Paste what an edit changed back into the user's own picture.

The model draws the picture twice, before and after the edit. Its own errors are much the same in both, so
their difference is the edit. Images are floats (side, side, 3).
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from slotpaint.editing.brush import Marks
from slotpaint.editing.drawn.reading import CERTAIN, Reading, bands_last, greyed
from slotpaint.editing.drawn.returning import LARGEST, gap, grown, put_back
from slotpaint.imaging.masks import backdrop_of
from slotpaint.imaging.pictures import on_white
from slotpaint.model.filters import Mask, box_around, enlarged_box, floats, levels, mix, ramp, resize, scaled
from slotpaint.model.interface import Canvas
from slotpaint.model.nn.resizing import WHOLE, Box
from slotpaint.model.portraits import Floats

# Differences are those of the channel that differs most, from 0 to 1. Lengths are in pixels of the model's output.
CHANGED = 0.035
LEFT_OVER = 0.07
LEFT_OVER_REACH = 4
FEATHER = 3
# This margin is wider than resampling spreads the feathered edge.
PAINTED_MARGIN = 4
# A pixel is the edit's if the edited slots have this share of it.
EDITED_SHARE = 0.35
# The model's errors of colour are smoothed over this share of the picture's side.
ERROR_BLUR = 1 / 24
# A slot was transparent if its mean opacity is below this.
CLEAR_SLOT = 0.2
# Between these shares of transparent slots, a pixel is at the subject's edge.
AT_EDGE = (0.1, 0.98)
# A painting is this far from white by chance, and its colours cannot be told under the least opacity.
STRAY_INK = 0.02
LEAST_OPACITY = 0.05
# In a grey picture, a pixel turns from grey to coloured between these shares of the slots that keep their colours.
COLOURED_SHARES = (0.1, 0.35)


@dataclass(frozen=True)
class Drawing:
    """The model's drawing of a prompt at its output size, either before or after the edit."""

    image: Floats
    masks: Floats
    """(slots, image_size, image_size)"""
    edited: Mask
    """(slots,): true for the slots that the other drawing lacks."""
    coloured: Mask
    """(slots,): true for those that keep their colours if they are put into a grey picture."""

    @property
    def unedited_masks(self) -> Floats:
        return self.masks[~self.edited]

    def edited_share(self) -> Floats:
        return np.asarray(self.masks[self.edited].sum(0))


def _at(maps: Floats, side: int) -> Floats:
    return resize(maps, (side, side))


def _pieces(region: Mask) -> NDArray[np.int32]:
    """Number a region's connected pieces from 1."""
    return np.asarray(cv2.connectedComponents(region.view(np.uint8), connectivity=4)[1], np.int32)


def _usual(image: Floats, region: Mask) -> Floats:
    """Return a region's median colour. Sorting is vectorised, and several times quicker than `np.median`."""
    return np.sort(image.reshape(-1, 3).compress(region.ravel(), 0).T)[:, (region.sum() - 1) // 2]


def _changed_region(before: Drawing, after: Drawing, least_change: float) -> Mask:
    """Return the edited slots' old and new pixels, and what else changed by more than chance, such as a reflection."""
    side = len(after.image)
    # Each unedited slot shifts slightly in colour, which is no part of the edit.
    shifts = _at(after.image - before.image, after.masks.shape[-1])
    drift = np.zeros_like(shifts)
    for old, new in zip(before.unedited_masks, after.unedited_masks, strict=True):
        if (in_both := np.minimum(old, new) > CERTAIN).any():
            drift += new[..., None] * _usual(shifts, in_both)
    change = gap(before.image, after.image - _at(drift, side))
    edited = _at(np.maximum(before.edited_share(), after.edited_share()), side) > EDITED_SHARE
    # The opening drops hairlines, where an untouched edge merely moved by a fraction of a pixel.
    region = grown(~grown(change <= CHANGED)) | edited
    pieces = _pieces(region)[region]
    wanted = np.bincount(pieces, change[region]) > least_change * change.size
    wanted[pieces[edited[region]]] = True
    region[region] = wanted[pieces]
    return region


def _colour_error(view: Floats, after: Drawing, region: Mask) -> Floats:
    """Return how the user's colours differ from the model's, slot by slot, at the size of its masks.

    It is measured where an unedited slot shows outside the edit, and extended into what the edit uncovers.
    """
    side = after.masks.shape[-1]
    errors = _at(view - after.image, side)
    touched = _at(region.astype(np.float32), side) > 0
    correction = np.zeros_like(errors)
    for mask in after.unedited_masks:
        if (clear := ~grown((mask <= CERTAIN) | touched)).any():
            usual = _usual(errors, clear)
            unusual = errors - usual
            trusted = scaled(np.dstack([unusual, np.ones_like(mask)]), clear & (gap(unusual, 0) < LEFT_OVER))
            nearby = cv2.GaussianBlur(trusted, (0, 0), ERROR_BLUR * side, borderType=cv2.BORDER_REFLECT)
            correction += scaled(usual + nearby[..., :3] / (nearby[..., 3:] + 1e-3), mask)
    return correction


def _cut_out(painting: Floats, reading: Reading, before: Drawing, after: Drawing) -> Floats:
    """Add alpha to a painting on white. Unedited slots that were transparent stay so."""
    alpha = floats(np.asarray(reading.frame.view(reading.picture.getchannel("A"), before.masks.shape[-1])))
    kept = before.unedited_masks * (reading.known().numpy() if reading.window else 1)
    was_clear = (kept * alpha).sum((1, 2)) < CLEAR_SLOT * kept.sum((1, 2))
    clear = _at(after.unedited_masks[was_clear].sum(0), len(painting))
    # Masks are coarse, so along their edges the distance from white tells how much of a pixel is covered.
    reach = 2 * (len(painting) // len(alpha)) + 1
    ink = gap(painting, 1)
    most_ink = cv2.dilate(ink, np.ones((reach, reach), np.uint8))
    by_ink = ((ink - STRAY_INK) / (most_ink - 2 * STRAY_INK).clip(STRAY_INK)).clip(0, 1)
    at_edge = (most_ink > 4 * STRAY_INK) & (clear > AT_EDGE[0]) & (clear < AT_EDGE[1])
    covered = np.where(at_edge, by_ink, ramp(clear, 2 / 3, 1 / 3))
    # A faint speck of the painting would become a solid one.
    pieces = _pieces(covered > 0)
    covered *= (np.bincount(pieces.ravel()) > reach**2)[pieces]
    return np.dstack([1 - scaled(1 - painting, 1 / covered.clip(LEAST_OPACITY)), covered])


def _painted(canvas: Canvas, size: int, box: Box, output_size: int) -> Floats:
    """Paint a box. Above the size at which they were learned, edges are steepened within their neighbours' range."""
    painting = bands_last(canvas(size, box))
    if (zoom := size / output_size) <= 1:
        return painting
    step, gain = max(1, round(zoom / 2)), min(zoom - 1, 1)
    cross = np.zeros((2 * step + 1,) * 2, np.uint8)
    cross[step, ::step] = cross[::step, step] = 1
    kernel = cross * (-gain / 4)
    kernel[step, step] = 1 + gain
    steeper = cv2.filter2D(painting, -1, kernel, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.min(cv2.max(steeper, cv2.erode(painting, cross)), cv2.dilate(painting, cross)))


def paste(
    reading: Reading, before: Drawing, after: Drawing, canvas: Canvas, least_change: float, marks: Marks | None
) -> Image.Image:
    """Return the read picture with the edit pasted into it. `canvas` paints `after`.

    The slots that both drawings have must come in the same order in each. `marks`, at the output size, say what
    else belongs to the slots that the edit takes away, and what does not.
    """
    view, side = bands_last(reading.view), len(after.image)
    region = _changed_region(before, after, least_change)
    if marks:
        region |= marks.added > 0.5
    if not region.any():
        return reading.picture.copy()
    correction = _colour_error(view, after, region)
    # Strands of the old part that the model never drew would be left behind as a ghost.
    left_over = gap(view, after.image + _at(correction, side)) > LEFT_OVER
    for _ in range(LEFT_OVER_REACH):
        region |= grown(region) & left_over
    weight = np.zeros(region.shape, np.float32)
    for _ in range(FEATHER):
        region = grown(region)
        weight += region / np.float32(FEATHER)
    if marks:
        weight *= 1 - marks.erased * (1 - _at(after.edited_share(), side)).clip(0, 1)

    size = min(max(reading.frame.side, side), LARGEST)
    cut_out = reading.picture.mode == "RGBA"
    box = enlarged_box(box_around(region, side if cut_out else PAINTED_MARGIN) or WHOLE, region.shape, (size, size))
    painting = _painted(canvas, size, box, side)
    painting += _at(correction, size)[box]
    painting.clip(0, 1, out=painting)
    if reading.is_tinted:
        share = _at(after.masks[after.edited & after.coloured].sum(0), size)[box]
        painting = mix(greyed(painting), painting, ramp(share, *COLOURED_SHARES))
    if cut_out:
        painting = _cut_out(painting, reading, before, after)
    square = Image.new(reading.picture.mode, (size, size))
    square.paste(Image.fromarray(levels(painting)), (box[1].start, box[0].start))
    backdrop = backdrop_of(torch.from_numpy(before.masks))
    return put_back(reading, square, Image.fromarray(levels(weight)), before.masks[backdrop], before.edited[backdrop])


def paste_whole(reading: Reading, canvas: Canvas) -> Image.Image:
    """Return the read picture, on white, with all of its frame painted anew."""
    side = reading.view.shape[-1]
    square = Image.fromarray(levels(_painted(canvas, min(max(reading.frame.side, side), LARGEST), WHOLE, side)))
    flat, backdrop = replace(reading, picture=on_white(reading.picture)), reading.masks[backdrop_of(reading.masks)]
    return put_back(flat, square, Image.new("L", (1, 1), 255), backdrop.numpy(), is_new=True)
