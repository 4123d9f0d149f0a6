"""Turn trained weights into a model folder: weights, settings, library, completer, samples and card."""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F

from slotpaint.folders import CARD, SAMPLES
from slotpaint.model.checkpoint import load_model, save_checkpoint
from slotpaint.model.compact import CompactSlate
from slotpaint.model.mixture import Mixture
from slotpaint.model.slate import Slate
from slotpaint.saving import whole_folder
from slotpaint.training.card import Imported, Training, model_card
from slotpaint.training.datasets.sources import Source
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.report import held_out_scores, misfit_limit

# The library draws on the first pictures of the data set. Ids outlive retraining only while this never shrinks.
LIBRARY_PICTURES = 1300
SAMPLE_COUNT, SAMPLE_SIZE = 8, 576


def _write_library(folder: Path, model: Slate, fingerprint: str, data: Dataset, seconds: float) -> str:
    # Imported here, so that training itself runs where FAISS is not installed.
    from slotpaint.editing.library_build import Plan, build_library, survey
    from slotpaint.editing.object_library import GRID_SIDE
    from slotpaint.training.completer import write_completer

    rows = torch.arange(0, data.trained_on, data.family)[:LIBRARY_PICTURES]
    labels = None
    scattered = isinstance(model, Mixture) and model.settings.scattered
    if data.labels is not None and isinstance(model, CompactSlate | Mixture) and not scattered:
        labels = F.interpolate(data.labels[rows, None], model.settings.image_size, mode="nearest-exact")[:, 0]
    read, keys = survey(model, data.small[rows], 0.55 * seconds), [data.keys[row] for row in rows]
    plan = Plan("grid", GRID_SIDE**2) if scattered else Plan(labels=labels, parts=data.parts, model=model)
    library, summary = build_library(read, keys, model.settings.slot_width, fingerprint, plan)
    library.save(folder)
    summary += f"\n{write_completer(folder, model, 0.45 * seconds)}"
    print(summary, file=sys.stderr)
    return summary


@torch.inference_mode()
def _write_samples(folder: Path, model: Slate, source: Source, data: Dataset) -> None:
    """The first few held-out pictures. The editor opens with the one that the model explains best."""
    (folder / SAMPLES).mkdir()
    whole = [int(row) for row in data.held_out_rows()[:: data.family] if not data.absent[row, 1:].any()]
    misfits = {
        row: model.decompose(data.images(torch.tensor([row])).to(model.device)).misfit for row in whole[:SAMPLE_COUNT]
    }
    for number, row in enumerate(sorted(misfits, key=lambda row: float(misfits[row])), 1):
        source.sample(data, row, SAMPLE_SIZE).save(folder / SAMPLES / f"{number}.png")


def publish(
    folder: Path, trained: Slate, source: Source, data: Dataset, origin: Training | Imported, seconds: float
) -> None:
    """The folder appears whole, or not at all. A slow model reads fewer pictures, to keep near to `seconds`."""
    with whole_folder(folder) as partial:
        limit = misfit_limit(trained, data, 0.1 * seconds)
        checkpoint = save_checkpoint(partial, trained, source.description, limit)
        # The library and the figures come from the weights as they were stored.
        model = load_model(partial, checkpoint, trained.device)
        library = _write_library(partial, model, checkpoint.fingerprint, data, 0.7 * seconds)
        _write_samples(partial, model, source, data)
        if isinstance(origin, Training):
            data.write_held_out(partial)
        card = model_card(model.settings, source, data, origin, held_out_scores(model, data, 0.2 * seconds), library)
        (partial / CARD).write_text(card, "utf-8", "backslashreplace")
