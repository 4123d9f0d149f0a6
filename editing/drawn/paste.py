"""Paste what an edit changed back into the user's own picture.

The model draws the picture twice, before and after the edit. Its own errors are much the same in both, so
their difference is the edit.
"""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.editing.brush import Marks
from slotpaint.editing.drawn.greys import greyed
from slotpaint.editing.drawn.reading import Reading
from slotpaint.editing.drawn.returning import put_back
from slotpaint.imaging.masks import backdrop_of
from slotpaint.imaging.pictures import on_white, to_image, to_tensor
from slotpaint.model.interface import Canvas
from slotpaint.model.nn.resizing import WHOLE, Box, shrunk

# Differences are those of the channel that differs most, from 0 to 1. Lengths are in pixels of the model's output.
CHANGED = 0.035
LEFT_OVER = 0.07
LEFT_OVER_REACH = 4
FEATHER = 3
# This margin is wider than resampling spreads the feathered edge.
PAINTED_MARGIN = 4
# A larger picture is painted at this size, and the painting is enlarged.
LARGEST_PAINTING = 1536
SHARPENING = 1.0


@dataclass(frozen=True)
class Drawing:
    """The model's drawing of a prompt, either before or after the edit."""

    image: Tensor
    """(3, output_size, output_size)"""
    masks: Tensor
    """(slots, image_size, image_size)"""
    edited: Tensor
    """(slots,): true for the slots that the other drawing lacks."""
    coloured: Tensor | None = None
    """(slots,): true for the new slots that keep their colours in a grey picture."""

    def edited_share(self) -> Tensor:
        """Return how much of each pixel the edited slots cover, (1, image_size, image_size)."""
        return self.masks[self.edited].sum(0, keepdim=True)


def _enlarged(maps: Tensor, size: int, box: Box = WHOLE) -> Tensor:
    """Enlarge square maps (bands, side, side) bilinearly, and return a box of them. Torch is several times slower."""
    larger = np.empty((len(maps), size, size), np.float32)
    for band, into in zip(maps.numpy(), larger, strict=True):
        cv2.resize(band, (size, size), into)
    return torch.from_numpy(larger[:, box[0], box[1]])


def _pieces(region: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Number a region's connected pieces from 1."""
    return np.asarray(cv2.connectedComponents(region.astype(np.uint8), connectivity=4)[1], np.int32)


def _gap(a: Tensor, b: Tensor) -> NDArray[np.float32]:
    return (a - b).abs_().amax(0).numpy()


def _grown(region: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Dilate a region by one pixel in all eight directions."""
    grown = region.copy()
    for turned in (grown, grown.T):
        turned[1:] |= turned[:-1]
        turned[:-1] |= turned[1:]
    return grown


@cache
def _blur(side: int) -> Tensor:
    """Return the matrix (side, side) that applies a Gaussian blur along one axis."""
    identity = np.eye(side, dtype=np.float32)
    return torch.from_numpy(cv2.GaussianBlur(identity, (1, 0), side / 24, borderType=cv2.BORDER_REFLECT))


def _drift(before: Drawing, after: Drawing) -> Tensor:
    """Return the slight colour shift of each unedited slot, (3, image_size, image_size). It is no part of the edit."""
    shifts = shrunk(after.image - before.image, after.masks.shape[-1])
    drift = torch.zeros_like(shifts)
    for old, new in zip(before.masks[~before.edited], after.masks[~after.edited], strict=True):
        if (in_both := (old > 0.9) & (new > 0.9)).any():
            drift += new * shifts[:, in_both].median(1).values[:, None, None]
    return drift


def _changed_region(before: Drawing, after: Drawing, least_change: float) -> NDArray[np.bool_]:
    """Return the edited slots' old and new pixels, and what else changed by more than chance, such as a reflection."""
    gap = _gap(before.image, after.image - _enlarged(_drift(before, after), after.image.shape[-1]))
    edited = (_enlarged(before.edited_share().maximum(after.edited_share()), len(gap))[0] > 0.35).numpy()
    # The opening drops hairlines, where an untouched edge merely moved by a fraction of a pixel.
    differs = _grown(~_grown(gap <= CHANGED))
    pieces = _pieces(differs | edited)
    wanted = np.bincount(pieces.ravel(), gap.ravel()) > least_change * gap.size
    wanted[pieces[edited]] = True
    wanted[0] = False
    region: NDArray[np.bool_] = wanted.take(pieces)
    return region


def _colour_error(view: Tensor, after: Drawing, region: NDArray[np.bool_]) -> Tensor:
    """Return how the user's colours differ from the model's, slot by slot, as (3, image_size, image_size).

    It is measured where an unedited slot shows outside the edit, and extended into what the edit uncovers.
    """
    side = after.masks.shape[-1]
    errors = shrunk(view - after.image, side)
    touched = shrunk(torch.from_numpy(region).float()[None], side)[0] > 0
    correction = torch.zeros_like(errors)
    for mask in after.masks[~after.edited]:
        clear = torch.from_numpy(~_grown(((mask <= 0.9) | touched).numpy()))
        if not clear.any():
            continue
        usual = errors[:, clear].median(1).values[:, None, None]
        trusted = clear & ((errors - usual).abs().amax(0) < LEFT_OVER)
        nearby = _blur(side) @ torch.cat([(errors - usual) * trusted, trusted[None]]) @ _blur(side).T
        correction += mask * (usual + nearby[:3] / (nearby[3] + 1e-3))
    return correction


def _cut_out(painting: Tensor, reading: Reading, before: Drawing, after: Drawing) -> Tensor:
    """Add alpha to a painting on white, giving (4, side, side). Unedited slots that were transparent stay so."""
    alpha = to_tensor(reading.frame.view(reading.picture.getchannel("A"), before.masks.shape[-1]))
    kept = before.masks[~before.edited] * (reading.known() if reading.window else 1)
    was_clear = ((kept * alpha).sum((1, 2)) < 0.2 * kept.sum((1, 2))).float()
    clear = _enlarged(torch.einsum("k,kyx->yx", was_clear, after.masks[~after.edited])[None], painting.shape[-1])
    # Masks are coarse, so along their edges the distance from white tells how much of a pixel is covered.
    reach = 2 * (painting.shape[-1] // before.masks.shape[-1]) + 1
    ink = (1 - painting).amax(0, keepdim=True)
    most_ink = torch.from_numpy(cv2.dilate(ink[0].numpy(), np.ones((reach, reach), np.uint8)))[None]
    by_ink = ((ink - 0.02) / (most_ink - 0.04).clamp_min(0.01)).clamp(0, 1)
    by_mask = (2 - 3 * clear).clamp(0, 1)
    covered = by_ink.where((most_ink > 0.08) & (clear > 0.1) & (clear < 0.98), by_mask)
    # A faint speck of the painting would become a solid one.
    pieces = _pieces(covered[0].numpy() > 0)
    covered *= torch.from_numpy((np.bincount(pieces.ravel()) > reach**2)[pieces])
    return torch.cat([1 - (1 - painting) / covered.clamp_min(0.05), covered])


def _sharpened(painting: Tensor, zoom: float) -> Tensor:
    """Steepen the edges of a painting above the output size, at which they were learned.

    No pixel leaves the range of its neighbours.
    """
    if zoom <= 1:
        return painting
    step = max(1, round(zoom / 2))
    gain = SHARPENING * min(zoom - 1, 1)
    cross = np.zeros((2 * step + 1,) * 2, np.uint8)
    cross[step, ::step] = cross[::step, step] = 1
    kernel = cross * (-gain / 4)
    kernel[step, step] = 1 + gain
    sharpened = np.empty(painting.shape, np.float32)
    for band, into in zip(painting.numpy(), sharpened, strict=True):
        steeper = cv2.filter2D(band, -1, kernel, borderType=cv2.BORDER_REPLICATE)
        cv2.min(cv2.max(steeper, cv2.erode(band, cross)), cv2.dilate(band, cross), into)
    return torch.from_numpy(sharpened)


def _extent(region: NDArray[np.bool_], margin: int, size: int) -> slice:
    """Return the rows that a square region spans, plus `margin`, rescaled to a square of `size`."""
    first, last = np.flatnonzero(region.any(1))[[0, -1]].tolist()
    return slice(max(first - margin, 0) * size // len(region), min((last + 1 + margin) * size // len(region), size))


def paste(
    reading: Reading, before: Drawing, after: Drawing, canvas: Canvas, least_change: float, marks: Marks | None = None
) -> Image.Image:
    """Return the read picture with the edit pasted into it. `canvas` paints `after`.

    The slots that both drawings have must come in the same order in each. `marks`, at the output size, say what
    else belongs to the slots that the edit takes away, and what does not.
    """
    region = _changed_region(before, after, least_change)
    if marks:
        region |= marks.added > 0.5
    if not region.any():
        return reading.picture.copy()
    correction = _colour_error(reading.view, after, region)
    # Strands of the old part that the model never drew would be left behind as a ghost.
    left_over = _gap(reading.view, after.image + _enlarged(correction, len(region))) > LEFT_OVER
    for _ in range(LEFT_OVER_REACH):
        region |= _grown(region) & left_over
    weight = np.zeros(region.shape, np.float32)
    for _ in range(FEATHER):
        region = _grown(region)
        weight += region / np.float32(FEATHER)
    if marks:
        weight *= 1 - marks.erased * (1 - _enlarged(after.edited_share(), len(weight))[0].numpy()).clip(0, 1)

    size = min(max(reading.frame.side, len(region)), LARGEST_PAINTING)
    cut_out = reading.picture.mode == "RGBA"
    margin = len(region) if cut_out else PAINTED_MARGIN
    rows = _extent(region, margin, size)
    columns = _extent(region.T, margin, size)
    box = rows, columns
    painting = (_sharpened(canvas(size, box).cpu(), size / len(region)) + _enlarged(correction, size, box)).clamp_(0, 1)
    if reading.is_tinted and after.coloured is not None:
        share = _enlarged(after.masks[after.coloured].sum(0, keepdim=True), size, box)
        painting = torch.lerp(greyed(painting), painting, (4 * share - 0.4).clamp(0, 1))
    if cut_out:
        painting = _cut_out(painting, reading, before, after)
    square = Image.new(reading.picture.mode, (size, size))
    square.paste(to_image(painting), (columns.start, rows.start))
    backdrop = backdrop_of(before.masks)
    weights = to_image(torch.from_numpy(weight)[None])
    return put_back(reading, square, weights, before.masks[backdrop], bool(before.edited[backdrop]))


def paste_whole(reading: Reading, canvas: Canvas) -> Image.Image:
    """Return the read picture, on white, with all of its frame painted anew."""
    side = reading.view.shape[-1]
    size = min(max(reading.frame.side, side), LARGEST_PAINTING)
    square = to_image(_sharpened(canvas(size, WHOLE).cpu(), size / side))
    flat = replace(reading, picture=on_white(reading.picture))
    return put_back(flat, square, Image.new("L", (1, 1), 255), reading.masks[backdrop_of(reading.masks)], is_new=True)
