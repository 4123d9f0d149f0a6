"""A library that a user rebuilt. It is kept in the data folder, and is listed instead of the model's own."""

from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.folders import stored_name
from slotpaint.library.build import encode_pictures
from slotpaint.library.concepts import Library
from slotpaint.library.file import FILE, LibraryFile, slot_at
from slotpaint.library.objects import library_for
from slotpaint.model.interface import DrawingModel
from slotpaint.stored import optional_file, reporting_damage


def rebuilt_folder(data_dir: Path, model: str) -> Path:
    return data_dir / "libraries" / model


def with_unlisted(new: LibraryFile, old: LibraryFile, model: DrawingModel) -> LibraryFile:
    """Return `new` with the pictures that only `old` has appended, unlisted, so that their ids still work."""
    known = set(new.keys)
    library = library_for(new, model)
    extra = [picture for picture, key in enumerate(old.keys) if key not in known]
    moved = {picture: len(new.keys) + place for place, picture in enumerate(extra)}
    rows = [row for row, entry in enumerate(old.entries) if entry.picture in moved]
    entries = [
        replace(entry, picture=moved[entry.picture], concept=library.concept_of(vector), listed=False)
        for entry, vector in ((old.entries[row], old.vectors[row]) for row in rows)
    ]
    return replace(
        new,
        keys=new.keys + [old.keys[picture] for picture in extra],
        entries=new.entries + entries,
        vectors=torch.cat([new.vectors, old.vectors[rows]]),
        tokens=torch.cat([new.tokens, old.tokens[extra]]),
        owners=torch.cat([new.owners, old.owners[extra]]),
        images=None if new.images is None or old.images is None else torch.cat([new.images, old.images[extra]]),
    )


def _read_again(stored: LibraryFile, images: Tensor, model: DrawingModel, fingerprint: str) -> LibraryFile:
    """Encode a library's pictures with other weights. Each id keeps its concept, and gets the slot at its point."""
    resized = F.interpolate(images.permute(0, 3, 1, 2), model.settings.image_size, mode="bilinear", antialias=True)
    encoded = encode_pictures(model, resized.permute(0, 2, 3, 1))
    entries = [replace(entry, slot=slot_at(encoded.owners[entry.picture], entry.id)) for entry in stored.entries]
    vectors = torch.stack([encoded.slots[entry.picture, entry.slot] for entry in entries])
    stored = replace(stored, tokens=encoded.tokens, owners=encoded.owners, images=encoded.images)
    return replace(stored, fingerprint=fingerprint, entries=entries, vectors=vectors)


def load_rebuilt(folder: Path, model: DrawingModel, fingerprint: str) -> LibraryFile | None:
    """Load a rebuilt library if there is one, and encode its pictures again if the weights have changed."""
    if not (folder / FILE).exists():
        return None
    stored = LibraryFile.load(folder)
    if stored.fingerprint != fingerprint:
        if stored.images is None:
            raise InputError("model", f"the library in {folder} was built with other weights")
        stored = _read_again(stored, stored.images, model, fingerprint)
    return stored


def load_library(model_folder: Path, data_dir: Path, model: DrawingModel, fingerprint: str) -> Library:
    """Load a model's library: the rebuilt one if there is one and it is sound, and otherwise the built-in one."""
    own = LibraryFile.load(model_folder)
    if own.fingerprint != fingerprint:
        raise InputError("model", f"the library in {model_folder} was built with other weights")
    folder = rebuilt_folder(data_dir, stored_name(model_folder))
    problems: list[str] = []
    with optional_file(folder / FILE, problems):
        if (rebuilt := load_rebuilt(folder, model, fingerprint)) is not None:
            return library_for(with_unlisted(rebuilt, own, model), model)
    with reporting_damage("model", model_folder / FILE):
        library = library_for(own, model)
    library.problems = problems
    return library
