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
from slotpaint.model.slate import Slate

Decoder = Callable[[Slate, Sequence[Prompt]], Tensor]
"""`model.decoding.decode`, or a server's queue in front of it."""


def prompt_masks(model: Slate, slots: Tensor, image: Tensor) -> Tensor:
    """`image` (3, side, side) shows the prompt, at any size."""
    small = shrunk(image[None], model.settings.image_size)
    return model.masks(slots[None].to(model.device), small.to(model.device))[0].cpu()


def paint(model: Slate, tokens: Tensor, size: int | None = None) -> Tensor:
    return model.paint(tokens[None].to(model.device), size or model.settings.output_size)[0].cpu()


def draw_whole(model: Slate, decoder: Decoder, prompts: Sequence[Prompt]) -> list[Image.Image]:
    return [to_image(paint(model, tokens)) for tokens in decoder(model, prompts)]


def _drawing(model: Slate, image: Tensor, slots: Tensor, others: Tensor) -> Drawing:
    # Sorted, so that the slots which two prompts share come in the same order in both.
    ordered = torch.tensor(sorted(set(map(tuple, slots.tolist()))))
    edited = ~(ordered[:, None] == others).all(-1).any(-1)
    return Drawing(image, prompt_masks(model, ordered, image), edited)


def draw_into(
    model: Slate, decoder: Decoder, reading: Reading, shown: Tensor, prompts: Sequence[Prompt]
) -> list[Image.Image]:
    """The read picture, which shows the slots `shown`, changed into each of `prompts`."""
    guess = model.first_guess(shrunk(reading.view, model.settings.image_size))
    old_tokens, *new_tokens = decoder(model, [replace(prompt, guess=guess) for prompt in (Prompt(shown), *prompts)])
    old_image = paint(model, old_tokens)
    pictures = []
    for prompt, tokens in zip(prompts, new_tokens, strict=True):
        [canvas] = model.canvases(tokens[None])
        before = _drawing(model, old_image, shown, prompt.slots)
        after = _drawing(model, canvas(model.settings.output_size, WHOLE).cpu(), prompt.slots, shown)
        pictures.append(paste(reading, before, after, canvas))
    return pictures
