"""Draw prompts as pictures, either whole or pasted into the picture that was edited."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.brush import Marks
from slotpaint.editing.drawn.paste import Drawing, paste, paste_whole
from slotpaint.editing.drawn.reading import Reading
from slotpaint.imaging.pictures import to_image
from slotpaint.model.interface import Decoder, DrawingModel, Prompt
from slotpaint.model.nn.resizing import WHOLE, shrunk

Slots = tuple[tuple[float, ...], ...]
Painted = tuple[Tensor, Tensor]
"""An image at the output size, and its slots' masks."""
CACHE_SIZE = 8


def prompt_masks(model: DrawingModel, slots: Tensor, image: Tensor) -> Tensor:
    """Return the masks (slots, image_size, image_size) of a prompt's slots in its `image` (3, side, side)."""
    small = shrunk(image[None], model.settings.image_size)
    return model.masks(slots[None].to(model.device), small.to(model.device))[0].cpu()


def paint(model: DrawingModel, code: Tensor, size: int | None = None) -> Tensor:
    """Render one code as (3, size, size) on the CPU, by default at the model's output size."""
    return model.paint(code[None].to(model.device), size or model.settings.output_size)[0].cpu()


def draw_whole(
    model: DrawingModel, decoder: Decoder, prompts: Sequence[Prompt], into: Reading | None = None
) -> list[Image.Image]:
    """Draw prompts from their slots alone: at the model's size, or else `into` the frame of a picture."""
    codes = model.generate(prompts, decoder)
    if into is None:
        return [to_image(paint(model, code)) for code in codes]
    return [paste_whole(into, model.render(code[None])[0]) for code in codes]


def _sorted(slots: Tensor) -> Slots:
    """Sort the slots and drop duplicates, so that those which two prompts share come in the same order in both."""
    return tuple(sorted(set(map(tuple, slots.tolist()))))


def _meanwhile(work: Callable[[], Painted]) -> Callable[[], Painted]:
    """Start work on a second core, unless torch shares out its own. Return the function that gets the result."""
    if torch.get_num_threads() > 1:
        return work
    worker = ThreadPoolExecutor(1)
    future = worker.submit(work)
    worker.shutdown(wait=False)
    return future.result


class Redrawer:
    """Draws edits into pictures. Users try many edits on one picture, so it caches the last few unedited drawings."""

    def __init__(self, model: DrawingModel, decoder: Decoder) -> None:
        self._model = model
        self._decoder = decoder
        self._unedited: dict[Slots, Painted] = {}

    def _with_masks(self, image: Tensor, slots: Slots) -> Painted:
        return image, prompt_masks(self._model, torch.tensor(slots), image)

    @torch.inference_mode()
    def _painted(self, code: Tensor, slots: Slots) -> Painted:
        return self._with_masks(paint(self._model, code), slots)

    def draw_into(
        self,
        reading: Reading,
        shown: Tensor,
        prompts: Sequence[Prompt],
        marks: Sequence[Marks | None],
        tinted: Container[tuple[float, ...]] = (),
    ) -> list[Image.Image]:
        """Return the read picture edited into each of `prompts`. `shown` (slots, vector_size) is what it now shows.

        Each prompt's `marks` correct the mask of what it takes away. In a grey picture, the vectors that are `tinted`
        are drawn grey too.
        """
        model = self._model
        old = _sorted(shown)
        key = tuple(map(tuple, shown.tolist()))
        unedited = self._unedited.get(key)
        guess = model.first_guess(shrunk(reading.view, model.settings.image_size))
        wanted = prompts if unedited else [*prompts, Prompt(shown)]
        decoded = model.generate([replace(prompt, guess=guess) for prompt in wanted], self._decoder)
        if unedited is None:
            finish_unedited = _meanwhile(partial(self._painted, decoded[-1], old))
        pictures = []
        for prompt, code, marked in zip(prompts, decoded, marks, strict=False):
            [canvas] = model.render(code[None])
            new = _sorted(prompt.slots)
            edited = self._with_masks(canvas(model.settings.output_size, WHOLE).cpu(), new)
            if unedited is None:
                if len(self._unedited) >= CACHE_SIZE:
                    self._unedited.clear()
                self._unedited[key] = unedited = finish_unedited()
            before = Drawing(*unedited, torch.tensor([slot not in new for slot in old]))
            after = Drawing(*edited, torch.tensor([slot not in old for slot in new]))
            coloured = after.edited & torch.tensor([slot not in tinted for slot in new])
            pictures.append(
                paste(reading, before, replace(after, coloured=coloured), canvas, model.least_change, marked)
            )
        return pictures
