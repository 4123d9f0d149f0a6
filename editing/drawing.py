"""Prompts to pictures, either whole or pasted into the picture that was edited."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.paste import Drawing, paste
from slotpaint.editing.pictures import to_image
from slotpaint.editing.reading import Reading
from slotpaint.model.decoding import Prompt
from slotpaint.model.resizing import WHOLE, shrunk
from slotpaint.model.slate import Slate, SlotDecoder

Decoder = Callable[[SlotDecoder, Sequence[Prompt]], Tensor]
"""`model.decoding.decode`, or a server's queue in front of it."""
Slots = tuple[tuple[float, ...], ...]
REMEMBERED = 8


def prompt_masks(model: Slate, slots: Tensor, image: Tensor) -> Tensor:
    """`image` (3, side, side) shows the prompt, at any size."""
    small = shrunk(image[None], model.settings.image_size)
    return model.masks(slots[None].to(model.device), small.to(model.device))[0].cpu()


def paint(model: Slate, tokens: Tensor, size: int | None = None) -> Tensor:
    return model.paint(tokens[None].to(model.device), size or model.settings.output_size)[0].cpu()


def draw_whole(model: Slate, decoder: Decoder, prompts: Sequence[Prompt]) -> list[Image.Image]:
    return [to_image(paint(model, tokens)) for tokens in decoder(model, prompts)]


def _sorted(slots: Tensor) -> Slots:
    """So that the slots which two prompts share come in the same order in both."""
    return tuple(sorted(set(map(tuple, slots.tolist()))))


class Redrawer:
    """Draws edits into pictures. People try many edits on one, so it remembers how it drew the last few unedited."""

    def __init__(self, model: Slate, decoder: Decoder) -> None:
        self._model, self._decoder = model, decoder
        self._unedited: dict[Slots, tuple[Tensor, Tensor]] = {}

    def _with_masks(self, image: Tensor, slots: Slots) -> tuple[Tensor, Tensor]:
        return image, prompt_masks(self._model, torch.tensor(slots), image)

    def draw_into(self, reading: Reading, shown: Tensor, prompts: Sequence[Prompt]) -> list[Image.Image]:
        """The read picture, which shows the slots `shown`, changed into each of `prompts`."""
        model, old, key = self._model, _sorted(shown), tuple(map(tuple, shown.tolist()))
        unedited, guess = self._unedited.get(key), model.first_guess(shrunk(reading.view, model.settings.image_size))
        wanted = prompts if unedited else [*prompts, Prompt(shown)]
        decoded = self._decoder(model, [replace(prompt, guess=guess) for prompt in wanted])
        if unedited is None:
            if len(self._unedited) >= REMEMBERED:
                self._unedited.clear()
            unedited = self._unedited[key] = self._with_masks(paint(model, decoded[-1]), old)
        pictures = []
        for prompt, tokens in zip(prompts, decoded, strict=False):
            [canvas], new = model.canvases(tokens[None]), _sorted(prompt.slots)
            edited = self._with_masks(canvas(model.settings.output_size, WHOLE).cpu(), new)
            before = Drawing(*unedited, torch.tensor([slot not in new for slot in old]))
            after = Drawing(*edited, torch.tensor([slot not in old for slot in new]))
            pictures.append(paste(reading, before, after, canvas, model.least_change))
        return pictures
