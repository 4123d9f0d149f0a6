"""Turn trained weights into a model folder: weights, settings, library, completer, samples and card."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from slotpaint.errors import InputError
from slotpaint.events import say
from slotpaint.folders import CARD, SAMPLES
from slotpaint.identity import whole_model
from slotpaint.imaging.flatness import are_flat
from slotpaint.library.build import LibraryPlan, build_library
from slotpaint.library.carrying import carry_drawings
from slotpaint.library.objects import GRID_SIDE
from slotpaint.model.checkpoint import Checkpoint, load_model, read_checkpoint, save_checkpoint, write_settings
from slotpaint.model.interface import Completable, DrawingModel
from slotpaint.training.card import Design, Imported, Training, model_card
from slotpaint.training.completer import write_completer
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.data.sources import Source
from slotpaint.training.report import held_out_scores, misfit_limit
from slotpaint.training.verdicts import announce, of_drawings

# The library draws on the first pictures of the data set.
LIBRARY_PICTURES = 1300
SAMPLE_COUNT = 8
SAMPLE_SIZE = 576
JUDGED_PICTURES = 30


def _write_library(
    folder: Path,
    earlier: Path,
    model: DrawingModel,
    checkpoint: Checkpoint,
    data: Dataset,
    design: Design,
    seconds: float,
) -> str:
    """Save the library with every picture of the `earlier` model's, and any completer. Return a line for the card."""
    rows = data.unrelated_rows(LIBRARY_PICTURES)
    labels = None if data.labels is None else data.labels_at(rows, model.settings.image_size)
    keys = [data.keys[row] for row in rows]
    plan = LibraryPlan(labels=labels, parts=data.parts, seconds=0.55 * seconds)
    if design.concepts_by_place:
        plan = replace(plan, by="grid", concepts=GRID_SIDE**2, labels=None)
    library, summary = build_library(model, checkpoint.fingerprint, keys, data.small[rows], plan)
    replace(library, images=None).renamed(checkpoint.names).save(folder)
    carry_drawings(folder, earlier, model, data.keys, data.small)
    if isinstance(model, Completable):
        summary += f"\n{write_completer(folder, model, 0.45 * seconds)}"
    say(summary)
    return summary


@torch.inference_mode()
def _write_samples(folder: Path, model: DrawingModel, source: Source, data: Dataset) -> None:
    """Save the first few held-out pictures, ordered by how well the model explains them.

    The editor opens with the first.
    """
    (folder / SAMPLES).mkdir()
    whole = [int(row) for row in data.held_out_rows()[:: data.group_size] if not data.absent[row, 1:].any()]
    misfits = {
        row: model.encode(data.images(torch.tensor([row])).to(model.device)).misfit for row in whole[:SAMPLE_COUNT]
    }
    for number, row in enumerate(sorted(misfits, key=lambda row: float(misfits[row])), 1):
        source.sample(data, row, SAMPLE_SIZE).save(folder / SAMPLES / f"{number}.png")


def publish(
    folder: Path,
    trained: DrawingModel,
    source: Source,
    data: Dataset,
    design: Design,
    origin: Training | Imported,
    seconds: float,
) -> None:
    """Write a model's folder, whole or not at all. A slow model reads fewer pictures, to keep near to `seconds`."""
    with whole_model(folder) as partial:
        limit = misfit_limit(trained, data, 0.1 * seconds)
        checkpoint = save_checkpoint(partial, trained, source.description, limit)
        with suppress(InputError):
            # A model that is trained further keeps the names that a review gave its parts.
            write_settings(partial, checkpoint := replace(checkpoint, names=read_checkpoint(folder).names))
        # The library and the figures come from the weights as they were stored.
        model = load_model(partial, checkpoint, trained.device)
        library = _write_library(partial, folder, model, checkpoint, data, design, 0.7 * seconds)
        _write_samples(partial, model, source, data)
        scores = held_out_scores(model, data, 0.2 * seconds)
        if isinstance(origin, Training):
            data.write_held_out(partial)
            flat = are_flat(data.large[row].numpy() for row in data.unrelated_rows(JUDGED_PICTURES))
            announce(of_drawings(scores.explained, design.needs_flat_colours, flat, len(data.keys)), partial)
        card = model_card(model.settings, source, data, design, origin, scores, library)
        (partial / CARD).write_text(card, "utf-8", "backslashreplace")
