"""Turn a finished run into a model folder: weights, settings, library, samples and card."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F

from slotpaint.folders import CARD, SAMPLES
from slotpaint.model.checkpoint import load_model, save_checkpoint
from slotpaint.model.slate import Slate
from slotpaint.saving import whole_folder
from slotpaint.training.card import model_card
from slotpaint.training.datasets.sources import Source
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.report import held_out_scores, misfit_limit

# The library draws on the first pictures of the data set. Ids outlive retraining only while this never shrinks.
LIBRARY_PICTURES = 1300
SAMPLE_COUNT, SAMPLE_SIZE = 8, 576


@dataclass(frozen=True)
class Provenance:
    command: str
    hardware: str
    steps: tuple[int, ...]


def write_held_out(folder: Path, data: Dataset) -> None:
    names = {data.keys[row]: data.names[row] for row in data.held_out_rows()}
    (folder / "held_out.json").write_text(json.dumps({"version": 1, "pictures": names}, indent=1) + "\n", "utf-8")


def _write_library(folder: Path, model: Slate, fingerprint: str, data: Dataset) -> str:
    # Imported here, so that training itself runs where FAISS is not installed.
    from slotpaint.editing.library_build import Plan, build_library, survey

    rows = torch.arange(0, data.trained_on, data.family)[:LIBRARY_PICTURES]
    labels = None
    if data.labels is not None:
        labels = F.interpolate(data.labels[rows, None], model.settings.image_size, mode="nearest-exact")[:, 0]
    keys, plan = [data.keys[row] for row in rows], Plan(labels=labels, parts=data.parts)
    library, summary = build_library(
        survey(model, data.small[rows]), keys, model.settings.slot_width, fingerprint, plan
    )
    library.save(folder)
    return summary


def _write_samples(folder: Path, source: Source, data: Dataset) -> None:
    (folder / SAMPLES).mkdir()
    whole = [int(row) for row in data.held_out_rows()[:: data.family] if not data.absent[row, 1:].any()]
    for number, row in enumerate(whole[:SAMPLE_COUNT], 1):
        source.sample(data, row, SAMPLE_SIZE).save(folder / SAMPLES / f"{number}.png", optimize=True)


def publish(folder: Path, trained: Slate, source: Source, data: Dataset, provenance: Provenance) -> None:
    """The folder appears whole, or not at all."""
    with whole_folder(folder) as partial:
        checkpoint = save_checkpoint(partial, trained, source.description, misfit_limit(trained, data))
        # The library and the figures come from the weights as they were stored, in half precision.
        model = load_model(partial, checkpoint, trained.device)
        library = _write_library(partial, model, checkpoint.fingerprint, data)
        _write_samples(partial, source, data)
        write_held_out(partial, data)
        card = model_card(
            source,
            held_out_scores(model, data),
            trained_on=data.trained_on,
            library=library,
            image_size=model.settings.image_size,
            output_size=model.settings.output_size,
            **vars(provenance),
        )
        (partial / CARD).write_text(card, "utf-8", "backslashreplace")
