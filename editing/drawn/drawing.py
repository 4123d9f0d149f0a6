"""Draw prompts as pictures, either whole or pasted into the picture that was edited."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.brush import Marks
from slotpaint.editing.drawn.paste import Drawing, paste, paste_whole
from slotpaint.editing.drawn.reading import Reading, bands_last
from slotpaint.imaging.pictures import to_image
from slotpaint.library.file import LibraryFile
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Canvas, Decoder, DrawingModel, Prompt
from slotpaint.model.nn.resizing import WHOLE, shrunk
from slotpaint.model.portraits import Floats

Vector = tuple[float, ...]
Painted = tuple[Floats, Floats]
"""An image at the output size, and its slots' masks."""
CACHE_SIZE = 8


def paint(model: DrawingModel, code: Tensor, size: int | None = None) -> Tensor:
    """Render one code as (3, size, size) on the CPU, by default at the model's output size."""
    return model.render(code[None].to(model.device))[0](size or model.settings.output_size, WHOLE).cpu()


def paint_slots(model: DrawingModel, slots: Tensor, size: int | None = None) -> Tensor:
    return paint(model, model.generate([Prompt(slots)], decode)[0], size)


def paint_source(model: DrawingModel, stored: LibraryFile, picture: int, size: int) -> Tensor:
    """Paint one of a library's source pictures, from its stored tokens or else from its slots."""
    if stored.tokens.numel():
        return paint(model, stored.tokens[picture], size)
    return paint_slots(model, stored.vectors[[entry.picture == picture for entry in stored.entries]], size)


def _sorted(slots: Tensor) -> list[Vector]:
    """Sort the slots and drop duplicates, so that those which two prompts share come in the same order in both."""
    return sorted(set(map(tuple, slots.tolist())))


def _meanwhile(work: Callable[[], Painted]) -> Callable[[], Painted]:
    """Start work on a second core, unless torch shares out its own. Return the function that gets the result."""
    if torch.get_num_threads() > 1:
        return work
    worker = ThreadPoolExecutor(1)
    future = worker.submit(torch.inference_mode()(work))
    worker.shutdown(wait=False)
    return future.result


class Renderer:
    """Draws a model's prompts. Users try many edits on one picture, so it caches the last few unedited drawings."""

    def __init__(self, model: DrawingModel, decoder: Decoder) -> None:
        self.model = model
        self._decoder = decoder
        self._unedited: dict[tuple[Vector, ...], Painted] = {}

    def masks(self, slots: Tensor, image: Tensor) -> Tensor:
        """Return the masks (slots, image_size, image_size) of a prompt's slots in its `image` (3, side, side)."""
        small = shrunk(image[None], self.model.settings.image_size)
        return self.model.masks(slots[None].to(self.model.device), small.to(self.model.device))[0].cpu()

    def draw_whole(self, prompts: Sequence[Prompt], into: Reading | None) -> list[Image.Image]:
        """Draw prompts from their slots alone: at the model's size, or else `into` the frame of a picture."""
        codes = self.model.generate(prompts, self._decoder)
        if into is None:
            return [to_image(paint(self.model, code)) for code in codes]
        return [paste_whole(into, self.model.render(code[None])[0]) for code in codes]

    def _painted(self, canvas: Canvas, slots: Sequence[Vector]) -> Painted:
        image = canvas(self.model.settings.output_size, WHOLE)
        return bands_last(image), self.masks(torch.tensor(slots), image).numpy()

    def draw_into(
        self,
        reading: Reading,
        shown: Tensor,
        prompts: Sequence[Prompt],
        marks: Sequence[Marks | None],
        tinted: Container[Vector],
    ) -> list[Image.Image]:
        """Return the read picture edited into each of `prompts`. `shown` (slots, vector_size) is what it now shows.

        Each prompt's `marks` correct the mask of what it takes away. In a grey picture, the vectors that are `tinted`
        are drawn grey too.
        """
        model, old, key = self.model, _sorted(shown), tuple(map(tuple, shown.tolist()))
        unedited = self._unedited.get(key)
        guess = model.first_guess(shrunk(reading.view, model.settings.image_size))
        wanted = prompts if unedited else [*prompts, Prompt(shown)]
        codes = model.generate([replace(prompt, guess=guess) for prompt in wanted], self._decoder)
        if unedited is None:
            finish_unedited = _meanwhile(lambda: self._painted(model.render(codes[-1:])[0], old))

        def drawing(painted: Painted, slots: list[Vector], others: list[Vector]) -> Drawing:
            return Drawing(*painted, *(np.array([slot not in among for slot in slots]) for among in (others, tinted)))

        pictures = []
        for prompt, code, marked in zip(prompts, codes, marks, strict=False):
            [canvas], new = model.render(code[None]), _sorted(prompt.slots)
            after = drawing(self._painted(canvas, new), new, old)
            if unedited is None:
                if len(self._unedited) >= CACHE_SIZE:
                    self._unedited.clear()
                self._unedited[key] = unedited = finish_unedited()
            pictures.append(paste(reading, drawing(unedited, old, new), after, canvas, model.least_change, marked))
        return pictures
