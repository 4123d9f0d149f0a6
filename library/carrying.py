"""Carry a library's pictures into the one that takes its place, so that the ids which users have stored still work.

A model that is trained further gets a new library, of as many pictures as time allows.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from slotpaint.library import file as drawn
from slotpaint.library.build import LibraryPlan, build_library
from slotpaint.library.rebuilt import with_unlisted
from slotpaint.model.checkpoint import load_model, read_checkpoint
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import DrawingModel, Prompt
from slotpaint.stored import optional_file


def with_pictures(
    stored: drawn.LibraryFile, keys: Sequence[str], images: Tensor, model: DrawingModel
) -> drawn.LibraryFile:
    """Return a library that also lists the slots of new `images` (pictures, side, side, 3), under its own concepts."""
    added, _ = build_library(model, stored.fingerprint, keys, images, LibraryPlan())
    joined = with_unlisted(stored, added, model)
    sources = [*stored.entries, *added.entries]
    entries = [replace(entry, listed=source.listed) for entry, source in zip(joined.entries, sources, strict=True)]
    return replace(joined, entries=entries)


@torch.inference_mode()
def drawn_again(stored: drawn.LibraryFile, picture: int, model: DrawingModel, side: int) -> Tensor:
    """Draw a library's picture with the weights that encoded it, as (side, side, 3) bytes."""
    code = stored.tokens[picture][None]
    if not code.numel():
        code = model.generate([Prompt(stored.vectors[[entry.picture == picture for entry in stored.entries]])], decode)
    return (255 * model.paint(code.to(model.device), side)[0].clamp(0, 1)).round().byte().permute(1, 2, 0).cpu()


def carry_drawings(draft: Path, folder: Path, model: DrawingModel, keys: Sequence[str], images: Tensor) -> None:
    """Give the library in `draft` whichever pictures it lacks of the model in `folder`, which it is about to replace.

    `keys` name the training `images`. A picture that a user added is drawn by the earlier weights.
    """
    if not (folder / drawn.FILE).exists():
        return
    lacking = {}
    # Damage to the earlier model must not cost the new one.
    with optional_file(folder / drawn.FILE, []):
        new, old = drawn.LibraryFile.load(draft), drawn.LibraryFile.load(folder)
        known = set(new.keys)
        earlier = load_model(folder, read_checkpoint(folder), model.device)
        rows = {key: row for row, key in enumerate(keys)}
        lacking = {
            key: images[rows[key]] if key in rows else drawn_again(old, picture, earlier, model.settings.image_size)
            for picture, key in enumerate(old.keys)
            if key not in known
        }
    if lacking:
        with_pictures(new, list(lacking), torch.stack(list(lacking.values())), model).save(draft)
