"""Add pictures to a model's library. All that it lists stays listed, and its concepts keep their names."""

from collections.abc import Sequence
from pathlib import Path

import torch

from slotpaint.errors import InputError
from slotpaint.events import skip, track
from slotpaint.folders import model_folder, stored_name
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import on_white
from slotpaint.library.carrying import with_pictures
from slotpaint.library.file import LibraryFile
from slotpaint.library.holdings import load_builder
from slotpaint.library.rebuilt import load_rebuilt, rebuilt_folder
from slotpaint.model.checkpoint import load_model, read_checkpoint
from slotpaint.model.devices import pick_device
from slotpaint.model.interface import DrawingModel
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.sources import squared
from slotpaint.training.names import sole_writer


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
            images[example.key] = example.reduced(settings.image_size)
    if images:
        with_pictures(stored, list(images), torch.stack(list(images.values())), model).save(folder)
    return len(images)


def add_pictures(name: str, files: Sequence[Path], data_dir: Path, device: str = "auto") -> str:
    """Add pictures to the library that the model `name` lists, and say how many were new."""
    folder = model_folder(data_dir, name)
    checkpoint = read_checkpoint(folder)
    rebuilt = rebuilt_folder(data_dir, stored_name(folder))
    if checkpoint.is_drawn:
        with sole_writer(rebuilt):
            model = load_model(folder, checkpoint, pick_device(device))
            listed = load_rebuilt(rebuilt, model, checkpoint.fingerprint)
            stored = listed or LibraryFile.load(folder)
            count = _add_drawn(model, stored, rebuilt if listed else folder, files, held_out_keys(folder))
    else:
        builder = load_builder(folder, pick_device(device))
        library = rebuilt if (rebuilt / builder.layout.index).exists() else folder
        if builder.layout.load(library).address is not None:
            raise InputError("model", "its library is downloaded; build one of your own with `slotpaint library` first")
        with sole_writer(library):
            count = builder.fill(library, files)
    return f"The library has gained {count:,} picture{'s' * (count != 1)}."
