"""Frame a picture as a square, and encode it into slots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.adjustments import Adjustment
from slotpaint.imaging.framing import Frame
from slotpaint.imaging.masks import summing_to_one
from slotpaint.imaging.pictures import on_white, to_tensor
from slotpaint.model.interface import DrawingModel, visible_slots
from slotpaint.model.nn.resizing import shrunk

# Another framing must explain the picture this much better than even padding to be chosen.
REFRAME_GAIN = 0.5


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


def read(model: DrawingModel, picture: Image.Image) -> Reading:
    """Encode a standardised picture, in the square framing that the model reconstructs best."""
    return read_all(model, [picture])[0]


@torch.inference_mode()
def read_all(model: DrawingModel, pictures: Sequence[Image.Image]) -> list[Reading]:
    """Do as `read` does, with every framing of every picture in one batch."""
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
        vectors = encoded.slots[best].cpu()
        masks = encoded.masks[best].cpu()
        shown = visible_slots(masks.argmax(0), len(masks))
        masks = summing_to_one(masks[shown])
        misfit = float(encoded.misfit[best])
        readings.append(Reading(picture, frames[best - first], views[best], vectors[shown], masks, misfit))
        first += len(frames)
    return readings
