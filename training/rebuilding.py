"""`slotpaint library`: give a model another concept library."""

import os
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import torch

from slotpaint.errors import InputError
from slotpaint.folders import data_folder, model_folder, stored_name
from slotpaint.imaging.files import training_pictures_in
from slotpaint.library.build import LibraryPlan, build_library
from slotpaint.library.file import LibraryFile
from slotpaint.library.grouping import check_plan, check_renames
from slotpaint.library.holdings import load_builder
from slotpaint.library.layers.part_builder import REBUILT_SIDE
from slotpaint.library.rebuilt import load_library, load_rebuilt, rebuilt_folder, with_unlisted
from slotpaint.model.checkpoint import load_model, read_checkpoint
from slotpaint.model.devices import pick_device
from slotpaint.model.interface import Movable
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.sources import Wanted
from slotpaint.training.find_source import find_source
from slotpaint.training.names import sole_writer
from slotpaint.training.publish import LIBRARY_PICTURES


def _check_kinds(library: LibraryFile, model: Movable) -> None:
    """Refuse concept names that would confuse backgrounds with each other or with objects.

    Random prompts take one slot of each background's concept, and the word for an object stands for them all.
    """
    filed = set(zip((entry.concept for entry in library.entries), model.backgrounds_of(library.vectors), strict=True))
    object_concept = model.scene.object_concept
    kinds = Counter(concept for concept, _ in filed)
    if mixed := [concept for concept, count in kinds.items() if count > 1]:
        raise InputError("rename", f"a background needs a concept of its own, and would share {mixed[0]!r}")
    if object_concept in kinds and any(
        (concept == object_concept) != (background is None) for concept, background in filed
    ):
        raise InputError("rename", f"{object_concept!r} is this model's word for all its objects")


def rebuild_library(
    name: str,
    source: str | os.PathLike[str],
    *,
    by: str | None = None,
    concepts: int | None = None,
    pictures: int = LIBRARY_PICTURES,
    rename: Mapping[str, str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> str:
    """Build a library for the model `name` from `source`, and say how its concepts were made.

    `by` is "appearance", "region" or "grid"; it and the number of `concepts` are otherwise chosen from the data.
    A concept that stays much the same keeps its name, and every earlier id still finds its slot.
    """
    check_plan(by, concepts)
    if pictures < 1:
        raise InputError("pictures", "must be at least 1")
    home = data_folder(data_dir)
    picture_source = find_source(source)
    folder = model_folder(home, name)
    checkpoint = read_checkpoint(folder)
    rebuilt = rebuilt_folder(home, stored_name(folder))
    if not checkpoint.is_drawn:
        builder = load_builder(folder, pick_device(device), REBUILT_SIDE)
        builder.group(by, concepts, rename or {})
        if not (files := training_pictures_in(Path(source).expanduser())):
            raise InputError("source", "a model for photographs needs a folder with pictures in it")
        with sole_writer(rebuilt):
            return builder.rebuild(rebuilt, files, pictures)
    held_out = held_out_keys(folder)
    model = load_model(folder, checkpoint, pick_device(device))
    settings = checkpoint.settings
    with sole_writer(rebuilt):
        wanted = Wanted(settings.output_size, pictures * picture_source.group_size + len(held_out), rebuilt, fewest=1)
        unrelated = islice(picture_source.examples(wanted), 0, None, picture_source.group_size)
        usable = (example for example in unrelated if example.key not in held_out)
        if not (read := {example.key: example.reduced(settings.image_size) for example in islice(usable, pictures)}):
            raise InputError("source", "all of its pictures are held out from this model, and stay out of its library")
        plan = LibraryPlan(by, concepts, earlier=load_library(folder, home, model, checkpoint.fingerprint).concept_of)
        library, summary = build_library(model, checkpoint.fingerprint, [*read], torch.stack([*read.values()]), plan)
        library = library.renamed(check_renames(rename or {}, library.concepts))
        if rename and isinstance(model, Movable):
            _check_kinds(library, model)
        earlier = load_rebuilt(rebuilt, model, checkpoint.fingerprint)
        (library if earlier is None else with_unlisted(library, earlier, model)).save(rebuilt)
    return f"{summary} They are {', '.join(library.concepts)}."
