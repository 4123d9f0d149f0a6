"""Prompts to pictures, either whole or pasted into the picture that was edited."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from slotpaint.editing.paste import Drawing, paste
from slotpaint.editing.pictures import to_image
from slotpaint.editing.reading import Reading
from slotpaint.model.decoding import Prompt
from slotpaint.model.slate import Slate

Decoder = Callable[[Slate, Sequence[Prompt]], Tensor]
"""`model.decoding.decode`, or a server's queue in front of it."""

# Larger pictures get a painting of this size, enlarged.
LARGEST_PAINTING = 1536


def prompt_masks(model: Slate, slots: Tensor, image: Tensor) -> Tensor:
    """`image` (3, side, side) shows the prompt, at any size."""
    small = F.adaptive_avg_pool2d(image[None], model.settings.image_size)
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
    size = min(max(reading.frame.side, model.settings.output_size), LARGEST_PAINTING)
    guess = model.first_guess(F.adaptive_avg_pool2d(reading.view, model.settings.image_size))
    old_tokens, *new_tokens = decoder(model, [replace(prompt, guess=guess) for prompt in (Prompt(shown), *prompts)])
    old_image = paint(model, old_tokens)
    pictures = []
    for prompt, tokens in zip(prompts, new_tokens, strict=True):
        painting = paint(model, tokens, size)
        new_image = F.adaptive_avg_pool2d(painting, old_image.shape[-1])
        before = _drawing(model, old_image, shown, prompt.slots)
        pictures.append(paste(reading, before, _drawing(model, new_image, prompt.slots, shown), painting))
    return pictures
