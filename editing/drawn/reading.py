"""Frame a picture as a square, and encode it into slots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.adjustments import Adjustment
from slotpaint.imaging.framing import Frame
from slotpaint.imaging.masks import summing_to_one
from slotpaint.imaging.pictures import on_white, to_tensor
from slotpaint.imaging.windows import CLEAR, Window
from slotpaint.model.interface import Decomposition, DrawingModel, Movable, visible_slots
from slotpaint.model.nn.resizing import enlarged, shrunk
from slotpaint.model.portraits import Floats

# Another framing must explain the picture this much better than even padding to be chosen.
REFRAME_GAIN = 0.5
# What a frame holds beyond the picture or its window is filled in from the slots, and read again, this many times.
OUTPAINTING_ROUNDS = 2
# A view is whole if this share of it shows the picture, and a pixel is wholly a mask's above the second share.
ALL_KNOWN = 0.99
CERTAIN = 0.9
# A matte is mixed into this many pixels inside its window.
MATTE_FRINGE = 1.5


@dataclass(frozen=True)
class Reading:
    """A picture and the slots that a model encoded from it."""

    picture: Image.Image
    frame: Frame
    view: Tensor
    """(3, output_size, output_size): the framed picture, on white."""
    vectors: Tensor
    """(slots, vector_size), without the empty slots."""
    masks: Tensor
    """(slots, image_size, image_size)"""
    misfit: float
    window: Window | None = None
    """The opening that the picture shows through, if it has one. In `view`, the model has imagined what is hidden."""
    is_tinted: bool = False
    """Whether the picture is grey, and its vectors have colours that it lacks."""

    def known(self) -> Tensor:
        """Return which pixels of the masks show the picture itself, as (image_size, image_size) of 0 and 1."""
        return _known(self.frame, self.window, self.masks.shape[-1])

    def index_at(self, x: float, y: float) -> int:
        """Return the slot that shows at a point, given in fractions of the picture."""
        row, column = self.frame.cell(x, y, self.masks.shape[-1])
        return int(self.masks[:, row, column].argmax())


def reframed(adjustment: Adjustment, old: Frame, new: Frame) -> Adjustment:
    """Convert an adjustment's fractions from one picture's to another's, through the square that the model sees."""
    if old == new or not adjustment.given:
        return adjustment
    old_size, new_size = (np.array([frame.width, frame.height]) / frame.side for frame in (old, new))
    zoom = old_size / new_size
    way = np.subtract(old.inside(0, 0), new.inside(0, 0)) / new_size
    moved = adjustment.with_strokes_moved(zoom, way, float(old_size.max() / new_size.max()))
    return replace(moved, shift=moved.shift and tuple((zoom * moved.shift).clip(-1, 1).tolist()))


def bands_last(image: Tensor) -> Floats:
    """Convert an image (3, height, width) to an array (height, width, 3)."""
    return np.asarray(cv2.merge(list(image.cpu().numpy())))


def greyed(image: Floats) -> Floats:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))


@torch.inference_mode()
def read_all(model: DrawingModel, pictures: Sequence[Image.Image]) -> list[Reading]:
    """Encode standardised pictures in one batch, each in the square framing that the model reconstructs best."""
    settings = model.settings
    framings = [Frame.candidates(*picture.size) for picture in pictures]
    flats = zip(map(on_white, pictures), framings, strict=True)
    views = torch.stack(
        [to_tensor(frame.view(flat, settings.output_size)) for flat, frames in flats for frame in frames]
    )
    encoded = model.encode(shrunk(views, settings.image_size).to(model.device))
    readings = []
    first = 0
    for picture, frames in zip(pictures, framings, strict=True):
        best = first + int(encoded.misfit[first : first + len(frames)].argmin())
        if encoded.misfit[best] > REFRAME_GAIN * encoded.misfit[first]:
            best = first
        readings.append(reading_of(picture, frames[best - first], views[best], encoded, best))
        first += len(frames)
    return readings


@torch.inference_mode()
def read_in(model: DrawingModel, picture: Image.Image, frame: Frame, window: Window | None = None) -> Reading:
    """Encode a standardised picture in one frame, and through a window if it has one."""
    size, small = model.settings.output_size, model.settings.image_size
    framed = frame.view(on_white(picture), size)
    known = _known(frame, window, size)
    if window and not known.all():
        framed = window.in_view(frame, size).unmatted(framed, MATTE_FRINGE * max(size / frame.side, 1))
    view = to_tensor(framed)
    encoded = model.encode(shrunk(view, small)[None].to(model.device))
    # The usual frames are padded as the training pictures were.
    is_usual = window is None and frame in Frame.candidates(*picture.size)
    for _ in range(0 if is_usual or isinstance(model, Movable) or known.mean() > ALL_KNOWN else OUTPAINTING_ROUNDS):
        sketch = flat_sketch(shrunk(view, small), encoded.masks[0].cpu(), shrunk(known, small))
        view = torch.lerp(enlarged(sketch, size), view, known)
        encoded = model.encode(shrunk(view, small)[None].to(model.device))
    return replace(reading_of(picture, frame, view, encoded, 0), window=window)


def reading_of(picture: Image.Image, frame: Frame, view: Tensor, encoded: Decomposition, row: int) -> Reading:
    """Return the reading of one picture of a batch, without its empty slots."""
    masks = encoded.masks[row].cpu()
    # Along the first axis, `argmax` is thirty times slower than this.
    shown = visible_slots(masks.max(0).indices, len(masks))
    vectors = encoded.slots[row].cpu()[shown]
    return Reading(picture, frame, view, vectors, summing_to_one(masks[shown]), float(encoded.misfit[row]))


def _known(frame: Frame, window: Window | None, size: int) -> Tensor:
    """Return 1 where a view shows the picture, and 0 where it shows a matte or passes the picture's edge."""
    edges = [Window((0, 0, frame.width, frame.height), 0, CLEAR), *([window] if window else [])]
    return torch.from_numpy(np.all([edge.in_view(frame, size).depth((size, size)) > 0 for edge in edges], 0)).float()


def flat_sketch(image: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
    """Paint each mask in its usual colour in `image` (3, side, side), from the pixels that `weights` trust."""
    inside = (masks > 0.5) & (weights > CERTAIN)
    colours = [
        image[:, where if where.any() else mask >= mask.max()].median(1).values
        for where, mask in zip(inside, masks, strict=True)
    ]
    return torch.einsum("kc,kyx->cyx", torch.stack(colours), masks)
