"""Grey pictures, which a model that has only seen colours draws with blotches.

Such a picture is read as if its parts had the nearest colours that the model knows. What is pasted is made grey again.
"""

from dataclasses import replace

import torch
from torch import Tensor

from slotpaint.editing.drawn.reading import Reading, flat_sketch, reading_of
from slotpaint.imaging.masks import backdrop_of
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import DrawingModel, Prompt
from slotpaint.model.nn.resizing import shrunk

# No two bands of a grey pixel differ by more than this.
GREY = 3 / 255
LUMA = torch.tensor([0.299, 0.587, 0.114])[:, None, None]
TINTINGS = 3


def is_grey(images: Tensor) -> bool:
    """Return whether images (..., 3, side, side) have no colour."""
    return bool((images.amax(-3) - images.amin(-3)).max() <= GREY)


def greyed(image: Tensor) -> Tensor:
    return (LUMA * image).sum(0, keepdim=True).expand_as(image)


def tinted(model: DrawingModel, reading: Reading) -> Reading:
    """Read a grey picture again and again, each time with its parts in the hues that the model drew them in."""
    side = model.settings.image_size
    grey, everywhere = shrunk(reading.view, side), torch.ones(side, side)
    latest = reading
    for _ in range(TINTINGS):
        drawn = model.paint(model.generate([Prompt(latest.vectors)], decode).to(model.device), side)[0].cpu()
        # A backdrop may have any colour already.
        hues = flat_sketch(drawn - greyed(drawn), latest.masks, everywhere) * (
            1 - latest.masks[backdrop_of(latest.masks)]
        )
        encoded = model.encode((grey + hues).clamp(0, 1)[None].to(model.device))
        latest = reading_of(reading.picture, reading.frame, reading.view, encoded, 0)
    return replace(reading, vectors=latest.vectors, masks=latest.masks, is_tinted=True)
