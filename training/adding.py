"""Add pictures to a model's library. All that it lists stays listed, and its concepts keep their names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import skip, track
from slotpaint.folders import model_folder, stored_name
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import on_white
from slotpaint.library.carrying import with_pictures
from slotpaint.library.cutouts import file as cutout_files
from slotpaint.library.cutouts.build import gather
from slotpaint.library.cutouts.concepts import CutoutLibrary
from slotpaint.library.file import LibraryFile
from slotpaint.library.parts import file as photo_files
from slotpaint.library.rebuilt import load_rebuilt, rebuilt_folder
from slotpaint.model.checkpoint import load_as, load_model, read_checkpoint
from slotpaint.model.cutouts import CutsOut, load_segmenters
from slotpaint.model.devices import pick_device
from slotpaint.model.interface import DrawingModel
from slotpaint.model.portraits import KeepsPixels
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.sources import squared
from slotpaint.training.names import sole_writer
from slotpaint.training.recipes.parts import filling


def _add_cutouts(model: CutsOut, folder: Path, files: Sequence[Path]) -> int:
    """Append the pictures' objects to the library in `folder`, and return how many pictures were new to it."""
    library = CutoutLibrary([folder])
    stored = cutout_files.ObjectLibraryFile.load(folder / cutout_files.FILE)
    store = folder / cutout_files.PICTURES
    given = set(gather(model, load_segmenters(model), files, store, len(files)))
    entries = [replace(entry, listed=entry.listed or entry.key in given) for entry in stored.entries]
    vectors = list(stored.vectors)
    for key in sorted(given - {entry.key for entry in entries}):
        picture = cutout_files.ObjectLibraryFile.load(store / f"{key}.npz")
        for entry, vector in zip(picture.entries, picture.vectors, strict=True):
            concept = library.concept_of(vector, entry.bounds, entry.category) if entry.number else entry.concept
            entries.append(replace(entry, concept=concept))
            vectors.append(vector)
    concepts = list(dict.fromkeys([*stored.concepts, *(entry.concept for entry in entries if entry.listed)]))
    replace(stored, concepts=concepts, entries=entries, vectors=np.stack(vectors)).save(folder / cutout_files.FILE)
    return len(given - {entry.key for entry in library.entries})


def _add_drawn(model: DrawingModel, stored: LibraryFile, folder: Path, files: Sequence[Path], unseen: set[str]) -> int:
    """Save `stored` in `folder` with the pictures' slots appended, and return how many pictures were new to it."""
    settings = model.settings
    known = set(stored.keys)
    images = {}
    for file in track(files, "Reading"):
        try:
            example = squared(file.name, on_white(read_file(file)), settings.output_size)
        except InputError as error:
            skip(file, error.cause)
            continue
        if example.key in unseen:
            skip(file, "it is held out to measure the model")
        elif example.key not in known:
            images[example.key] = np.asarray(example.picture.resize((settings.image_size,) * 2, Image.Resampling.BOX))
    if not images:
        return 0
    with_pictures(stored, list(images), torch.from_numpy(np.stack(list(images.values()))), model).save(folder)
    return len(images)


def add_pictures(name: str, files: Sequence[Path], data_dir: Path, device: str = "auto") -> str:
    """Add pictures to the library that the model `name` lists, and say how many were new."""
    folder = model_folder(data_dir, name)
    checkpoint = read_checkpoint(folder)
    rebuilt = rebuilt_folder(data_dir, stored_name(folder))
    if checkpoint.can(KeepsPixels):
        library = rebuilt if (rebuilt / photo_files.FILE).exists() else folder
        if photo_files.PartLibraryFile.load(library / photo_files.FILE).address is not None:
            raise InputError("model", "its library is downloaded; build one of your own with `slotpaint library` first")
        return filling.add_pictures(folder, files, device, library)
    with sole_writer(rebuilt):
        if checkpoint.can(CutsOut):
            cutter = load_as(CutsOut, folder, checkpoint, pick_device(device))
            count = _add_cutouts(cutter, rebuilt if (rebuilt / cutout_files.FILE).exists() else folder, files)
        else:
            model = load_model(folder, checkpoint, pick_device(device))
            listed = load_rebuilt(rebuilt, model, checkpoint.fingerprint)
            stored = listed or LibraryFile.load(folder)
            count = _add_drawn(model, stored, rebuilt if listed else folder, files, held_out_keys(folder))
    return f"The library has gained {count:,} picture{'s' * (count != 1)}."
