"""`slotpaint library`: give a model another concept library."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from slotpaint.editing.files import pictures_in
from slotpaint.editing.grouping import check_plan
from slotpaint.editing.library_build import Plan, build_library, survey
from slotpaint.editing.library_file import LibraryFile
from slotpaint.editing.library_rebuilt import load_library, load_rebuilt, rebuilt_folder, with_unlisted
from slotpaint.editing.photo.downloads import backbone_folder
from slotpaint.editing.photo.library_build import looking_with, summary
from slotpaint.editing.photo.library_rebuilt import write_rebuilt
from slotpaint.errors import InputError, NotFound
from slotpaint.folders import data_folder, model_folder, stored_name
from slotpaint.model.checkpoint import load_model, load_photo_model, pick_device, read_checkpoint
from slotpaint.model.families.photo.settings import PhotoSettings
from slotpaint.model.objects import ObjectSlate
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.training.datasets.find import find_source
from slotpaint.training.datasets.sources import Wanted
from slotpaint.training.datasets.store import held_out_keys
from slotpaint.training.names import sole_writer
from slotpaint.training.publish import LIBRARY_PICTURES


def _check_kinds(library: LibraryFile, model: ObjectSlate) -> None:
    """Random prompts take one slot of each ground's concept, and the word for an object stands for them all."""
    filed = set(zip((entry.concept for entry in library.entries), model.grounds_of(library.vectors), strict=True))
    thing, kinds = model.settings.thing, Counter(concept for concept, _ in filed)
    if mixed := [concept for concept, count in kinds.items() if count > 1]:
        raise InputError("rename", f"a ground needs a concept of its own, and would share {mixed[0]!r}")
    if thing in kinds and any((concept == thing) != (ground is None) for concept, ground in filed):
        raise InputError("rename", f"{thing!r} is this model's word for all its objects")


def _renamed(library: LibraryFile, names: Mapping[str, str]) -> LibraryFile:
    """Concepts that get the same name merge."""
    for old, new in names.items():
        if old not in library.concepts:
            raise NotFound("rename", f"there is no concept {old!r}; this library has {', '.join(library.concepts)}")
        if not re.fullmatch(r"\w[\w-]{0,63}", new) or new.isdecimal():
            raise InputError("rename", f"{new!r} must be up to 64 letters, digits, - and _, and not a number")
    return replace(
        library,
        concepts=list(dict.fromkeys(names.get(name, name) for name in library.concepts)),
        entries=[replace(entry, concept=names.get(entry.concept, entry.concept)) for entry in library.entries],
    )


def _rebuild_from_photographs(folder: Path, rebuilt: Path, source: Path, count: int, device: torch.device) -> str:
    if not (files := pictures_in(source)):
        raise InputError("source", "a model for photographs needs a folder with pictures in it")
    checkpoint = read_checkpoint(folder)
    model = load_photo_model(folder, checkpoint, device)
    look = looking_with(model, Backbone(backbone_folder(model.settings), device))
    with sole_writer(rebuilt):
        return summary(write_rebuilt(rebuilt, files, count, checkpoint.fingerprint, look), model.settings.part_names)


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
    home, found = data_folder(data_dir), find_source(source)
    folder = model_folder(home, name)
    checkpoint, rebuilt = read_checkpoint(folder), rebuilt_folder(home, stored_name(folder))
    if isinstance(checkpoint.settings, PhotoSettings):
        for flag, given in {"by": by, "concepts": concepts, "rename": rename}.items():
            if given:
                raise InputError(flag, "the concepts of a model for photographs are its parts, and do not change")
        return _rebuild_from_photographs(folder, rebuilt, Path(source).expanduser(), pictures, pick_device(device))
    held_out = held_out_keys(folder)
    model, settings = load_model(folder, checkpoint, pick_device(device)), checkpoint.settings
    with sole_writer(rebuilt):
        wanted = Wanted(settings.output_size, pictures * found.family + len(held_out), rebuilt, fewest=1)
        keys, images = [], []
        usable = (each for each in islice(found.examples(wanted), 0, None, found.family) if each.key not in held_out)
        for example in islice(usable, pictures):
            keys.append(example.key)
            images.append(np.asarray(example.picture.resize((settings.image_size,) * 2, Image.Resampling.BOX)))
        if not keys:
            raise InputError("source", "all of its pictures are held out from this model, and stay out of its library")
        read = survey(model, torch.from_numpy(np.stack(images)))
        earlier_concept = load_library(folder, home, model, checkpoint.fingerprint).concept_of
        plan = Plan(by, concepts, earlier=earlier_concept, model=model)
        library, made = build_library(read, keys, settings.slot_width, checkpoint.fingerprint, plan)
        library = _renamed(replace(library, images=read.images), rename or {})
        if rename and isinstance(model, ObjectSlate):
            _check_kinds(library, model)
        earlier = load_rebuilt(rebuilt, model, checkpoint.fingerprint)
        (library if earlier is None else with_unlisted(library, earlier, model)).save(rebuilt)
    return f"{made} They are {', '.join(library.concepts)}."
