"""Fit a model's completer to the sets of slots in its library."""

import math
import os
import time
from collections import Counter
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slotpaint.errors import InputError
from slotpaint.events import Meter
from slotpaint.folders import SHIPPED, data_folder, model_folder
from slotpaint.library.file import LibraryFile
from slotpaint.model.checkpoint import load_as, read_checkpoint
from slotpaint.model.completion.completer import LOOK, Completer, CompleterSettings
from slotpaint.model.completion.tspn import first
from slotpaint.model.cutouts import CutsOut
from slotpaint.model.devices import pick_device
from slotpaint.model.interface import Completable
from slotpaint.model.portraits import KeepsPixels
from slotpaint.training.learner import Learner
from slotpaint.training.losses import Losses
from slotpaint.training.spec import check_minutes

BATCH = 96
FEWEST_STEPS = 10
# Centres are spread wider than the drawn points, so that the flow settles the layout before the looks.
CENTRE_SPREAD = 2.0
LOOK_NOISE = 0.5


def _unfitted(model: Completable, library: LibraryFile) -> tuple[Completer, Tensor, Tensor]:
    """Return an untrained completer whose normalisation is fitted to the library, and its training data.

    Those are the library's pictures as padded sets (pictures, largest, element size), and their sizes (pictures,).
    """
    vectors = library.vectors
    width = model.settings.slot_width
    slot_groups = model.groups_of(vectors, [entry.concept for entry in library.entries])
    names = sorted(set(slot_groups))
    pictures = torch.tensor([entry.picture for entry in library.entries])
    counts = Counter(zip(slot_groups, pictures.tolist(), strict=True))
    # A rare second slot of a kind is a misreading.
    most = [
        int(torch.tensor([n for (kind, _), n in counts.items() if kind == name]).float().quantile(0.95))
        for name in names
    ]
    sizes = torch.unique(pictures, return_counts=True)[1]
    groups = torch.tensor([names.index(name) for name in slot_groups])
    completer = Completer(CompleterSettings(library.fingerprint, names, most, int(sizes.max()), width))
    for group in range(len(names)):
        looks = vectors[groups == group, :width]
        completer.means[group] = looks.mean(0)
        centred = looks - looks.mean(0)
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(looks))
        scaled = (axes / (variances.clamp_min(0) + 0.01 * variances.max() + 1e-6).sqrt()).flip(1)[:, :LOOK]
        completer.axes[group, :, : scaled.shape[1]] = scaled
    centres = model.centres(vectors)
    if len(known := centres[centres[:, 0].isfinite()]) > 1:
        completer.centre[:] = torch.stack([known.mean(0), known.std(0) / CENTRE_SPREAD + 1e-3])
    elements = completer.elements(groups, vectors, centres)[pictures.argsort(stable=True)]
    return completer, pad_sequence(list(torch.split(elements, sizes.tolist())), batch_first=True), sizes


def _losses(completer: Completer, sets: Tensor, sizes: Tensor) -> Losses:
    """Return the flow-matching loss and the size loss on a random batch of partly given sets."""
    rows = torch.randint(len(sets), (BATCH,))
    present = first(sizes[rows])
    order = (torch.rand(present.shape) + ~present).argsort(1)
    elements = sets[rows].take_along_dim(order[..., None], 1)
    looks = slice(-LOOK - 2, -2)
    # Exact looks would name the picture, whose other slots could then be learned by heart.
    noise = LOOK_NOISE * torch.randn(*present.shape, LOOK)
    elements[..., looks] = (elements[..., looks] + noise) / math.hypot(1, LOOK_NOISE)
    # How many are given must not depend on the set's size, or it would tilt the sizes that are drawn.
    given = present & first(((completer.settings.largest + 1) * torch.rand(BATCH) ** 2).long(), present.shape[1])
    new = present & ~given
    condition = completer.condition(elements, given)
    time = torch.rand(BATCH)
    start = completer.initial_points(present)
    points = elements.where(given[..., None], start.lerp(elements, time[:, None, None]))
    errors = (completer.velocity(points, given, present, condition, time) - (elements - start)).square()
    errors = errors.sum(-1) - 0.8 * errors[..., looks].sum(-1)
    size = F.cross_entropy(completer.tspn.size(condition), new.sum(1))
    return {"flow": (errors * new).sum() / new.sum().clamp_min(1), "size": size}


def write_completer(folder: Path, model: Completable, seconds: float) -> str:
    """Fit a completer to the library in `folder`, save it there, and return a sentence on what was done."""
    torch.manual_seed(0)
    start = time.monotonic()
    completer, sets, sizes = _unfitted(model, LibraryFile.load(folder))
    learner = Learner(8e-3, completer)
    with Meter("Fitting the completer", seconds, "s") as meter:
        while (progress := (time.monotonic() - start) / max(seconds, 1e-3)) < 1 or learner.steps < FEWEST_STEPS:
            learner.learn(_losses(completer, sets, sizes), 1 if progress > 1 else min(1, 1.5 * (1 - progress)))
            meter.update(done=min(progress, 1) * seconds)
    completer.save(folder)
    return f"The completer took {learner.steps:,} steps on the library's {len(sets):,} pictures."


def fit_completer(
    name: str, *, minutes: float = 1, data_dir: str | os.PathLike[str] | None = None, device: str = "auto"
) -> str:
    """Give the user's model `name` a new completer, and say what was done."""
    check_minutes(minutes)
    folder = model_folder(data_folder(data_dir), name)
    checkpoint = read_checkpoint(folder)
    if checkpoint.can(KeepsPixels) or checkpoint.can(CutsOut):
        raise InputError(
            "name", f"{name!r} needs no completer: it takes the parts that a prompt lacks from its library"
        )
    if folder.parent == SHIPPED:
        raise InputError("name", f"{name!r} is a shipped model, and keeps the completer that it came with")
    return write_completer(folder, load_as(Completable, folder, checkpoint, pick_device(device)), 60 * minutes)
