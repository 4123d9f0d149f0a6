"""`slotpaint evaluate`, from the models' names to the report."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import Tensor

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.prompts import MAX_SEED
from slotpaint.errors import InputError, within
from slotpaint.evaluation.cutouts.run import evaluate_cutouts
from slotpaint.evaluation.evaluator import Evaluator, Figures, ModelReport, Reference, Sample, concept_sheets, images_of
from slotpaint.evaluation.features import Dinov2, Inception, check_installed
from slotpaint.evaluation.masks.run import evaluate_masks
from slotpaint.evaluation.masks.truths import true_masks
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import Cache
from slotpaint.evaluation.report import about, write_report
from slotpaint.evaluation.synthetic.evaluator import built_in_set, compose_unusual, score_each_edit
from slotpaint.evaluation.synthetic.fresh import Fresh
from slotpaint.evaluation.unseen import find_unseen
from slotpaint.evaluation.votes import Candidate, Votes
from slotpaint.folders import data_folder
from slotpaint.imaging.pictures import png_bytes
from slotpaint.model.pretrained.dinov2 import PATCH
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.sources import Wanted

SKIPPABLE = ("reconstruction", "ood", "discriminator", "edits", "concepts")
USUAL_SAMPLES = 500
MOST_SAMPLES = 40_000
FEWEST_AFFORDED = 10
USUAL_CASES = 30
SAMPLES_A_CASE = 10
# Unless the user chose a number, slow models draw fewer samples, so that all their drawing takes about this long.
DRAWING_SECONDS = 300
DRAWINGS_A_SAMPLE = 3
TIMED = 4
LARGEST_SIDE = 518
UNEVEN_LIBRARIES = 1.5
VOTED_ON = 200
SHOWN_TO_VOTERS = 6


def _check_ranges(**ranges: tuple[int | None, int, int]) -> None:
    for name, (value, least, most) in ranges.items():
        if value is not None and not least <= value <= most:
            raise InputError(name, f"must be from {least:,} to {most:,}")


def _affordable(models: Sequence[EvaluatedModel], side: int) -> int:
    """Time the models, and return how many samples they can draw in about `DRAWING_SECONDS`."""
    seconds = 0.0
    for evaluated in models:
        prompts = list(islice(evaluated.random_prompts(0), 1 + TIMED))
        evaluated.draw(prompts[:1], side)
        start = time.monotonic()
        evaluated.draw(prompts[1:], side)
        seconds += DRAWINGS_A_SAMPLE * (time.monotonic() - start) / TIMED
    return min(USUAL_SAMPLES, max(FEWEST_AFFORDED, round(int(DRAWING_SECONDS / max(seconds, 1e-3)), -1)))


def _about(evaluated: EvaluatedModel, votes: Votes) -> Figures:
    """Return the facts about a model that need no measuring."""
    settings = evaluated.model.settings
    return about(evaluated.studio) | {
        "image_size": settings.image_size,
        "output_size": settings.output_size,
        "parameters": sum(weights.numel() for weights in evaluated.model.parameters()),
        "concepts": len(evaluated.library.concepts),
        "library_pictures": len(evaluated.library.stored.keys),
        "prompts": evaluated.prompt_rule,
        "votes": [asdict(tally) for tally in votes.tallies(evaluated.name, evaluated.fingerprint)],
    }


def _cautions(models: Sequence[EvaluatedModel]) -> Iterator[str]:
    """Yield a note for each circumstance that could make the figures mislead."""
    for evaluated in models:
        if not held_out_keys(evaluated.folder):
            yield f"What {evaluated.name} was trained on is unknown: check that these pictures were kept from it."
    if len({evaluated.prompt_rule for evaluated in models}) > 1:
        rules = "; ".join(f"{evaluated.name} has {evaluated.prompt_rule}" for evaluated in models)
        yield f"The models' prompts follow different rules: {rules}."
    sizes = [len(evaluated.library.stored.keys) for evaluated in models]
    if max(sizes) > UNEVEN_LIBRARIES * min(sizes):
        counts = " and ".join(f"{size:,}" for size in sizes)
        yield f"The libraries are from {counts} pictures, and a smaller one composes with less variety."


def _prepare_study(votes: Votes, models: Sequence[EvaluatedModel], composed: Sequence[Tensor], real: Reference) -> str:
    """Store two models' compositions for people to vote on, and return the study's id."""

    def files(pictures: Tensor) -> list[bytes]:
        return [png_bytes(image) for image in images_of(pictures)]

    pairs = zip(models, composed, strict=True)
    first, second = (Candidate(each.name, each.fingerprint, files(drawn[:VOTED_ON])) for each, drawn in pairs)
    return votes.prepare(first, second, files(real.target.first[:SHOWN_TO_VOTERS]))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("out", f"{folder} cannot be made a folder: {error.strerror}") from error


def evaluate(
    name: str,
    *,
    against: str | None = None,
    out: str | os.PathLike[str] = "slotpaint-out",
    images: str | os.PathLike[str] | None = None,
    masks: str | os.PathLike[str] | None = None,
    samples: int | None = None,
    ood_samples: int | None = None,
    edit_cases: int | None = None,
    size: int | None = None,
    feature_size: int = 112,
    inception: str | os.PathLike[str] | None = None,
    discriminator_steps: int = 200,
    skip: Collection[str] = (),
    seed: int = 0,
    clevr: str | os.PathLike[str] | None = None,
    shapestacks: str | os.PathLike[str] | None = None,
    objects: str | os.PathLike[str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Figures:
    """Measure a model, alone or `against` another. Write `report.json` and `report.html`, and return the former.

    Each Fréchet distance is between `samples` real pictures and as many drawn ones. `images` is a folder, an HDF5
    file or a built-in data set; by default it is the model's own. All pictures are compared at `size`, by default
    the least that a model reads. `skip` names any of `SKIPPABLE`.

    With `masks`, a folder of label images or a COCO panoptic file, any model's masks of `images` are scored instead.

    A model that cuts objects out is measured otherwise, on the last `samples` pictures of each folder that is given:
    `clevr`, `shapestacks`, and the photographs of `images`, into which it pastes the RGBA files of `objects`.
    """
    _check_ranges(
        samples=(samples, 2, MOST_SAMPLES),
        ood_samples=(ood_samples, 2, MOST_SAMPLES),
        edit_cases=(edit_cases, 1, MOST_SAMPLES),
        size=(size, 16, LARGEST_SIDE),
        feature_size=(feature_size, 2 * PATCH, LARGEST_SIDE),
        discriminator_steps=(discriminator_steps, 1, 1_000_000),
        seed=(seed, 0, MAX_SEED),
    )
    if feature_size % PATCH:
        raise InputError("feature_size", f"must be a multiple of {PATCH}, the side of DINOv2's patches")
    if unknown := sorted(set(skip) - set(SKIPPABLE)):
        raise InputError("skip", f"there is no {unknown[0]!r}; choose from {', '.join(SKIPPABLE)}")
    if against == name:
        raise InputError("against", "must be another model")
    start = time.monotonic()
    home = data_folder(data_dir)
    folder = Path(out).expanduser()
    catalogue = Catalogue(home, device)
    datasets = {"clevr": clevr, "shapestacks": shapestacks, "objects": objects}
    if masks is not None:
        if given := [field for field, value in (datasets | {"inception": inception}).items() if value is not None]:
            raise InputError(given[0], "this is for another measure than that of masks")
        truths = true_masks(images, masks)[:samples]
        _make_folder(folder)
        studios = [catalogue.studio(name)]
        with within("against"):
            studios += [catalogue.studio(against)] if against is not None else []
        return evaluate_masks(studios, truths, folder, size)
    if "outline" in catalogue.listing(name).abilities:
        if against is not None:
            raise InputError("against", "a model that cuts objects out is measured alone")
        _make_folder(folder)
        return evaluate_cutouts(catalogue.studio(name), folder, samples, seed, images=images, **datasets)
    if given := [field for field, value in datasets.items() if value is not None]:
        raise InputError(given[0], "this is for a model that cuts objects out, such as photos")
    check_installed()
    cache = Cache(home)
    votes = Votes(home)
    models = [EvaluatedModel(catalogue, name)]
    with within("against"):
        if against is not None:
            models.append(EvaluatedModel(catalogue, against))
    results = {evaluated: ModelReport(_about(evaluated, votes)) for evaluated in models}
    notes = list(_cautions(models))
    built_in = built_in_set(models, images)
    side = size or min(evaluated.image_size for evaluated in models)
    _make_folder(folder)
    features = (
        Dinov2(feature_size, catalogue.device)
        if inception is None
        else Inception(Path(inception).expanduser(), catalogue.device)
    )
    evaluator = Evaluator(features, cache, side)
    count = samples or _affordable(models, side)
    if not samples and count < USUAL_SAMPLES:
        notes.append(f"Drawing is slow here, so there are fewer samples than the usual {USUAL_SAMPLES}; see --samples.")

    with TemporaryDirectory(dir=folder, prefix=".", ignore_cleanup_errors=True) as scratch:
        if built_in:
            fresh = Fresh(built_in, seed, cache)
            data = {"name": built_in, "unseen": "They were rendered afresh, from seeds that no training uses."}
            halves = fresh.usual(count)
        else:
            wanted = Wanted(max(side, *(model.image_size for model in models)), 2 * count, Path(scratch), fewest=0)
            unseen = find_unseen(models, images, wanted, home)
            data = {"name": unseen.name, "unseen": unseen.how}
            halves = unseen.halves(count)
            if halves[0].count < count:
                notes.append(f"Only {len(unseen.rows)} pictures are known to be unseen; give more with --images.")
        real = evaluator.reference("Real pictures", halves)
        count = halves[0].count

        def discriminate(title: str, other: Sample) -> Figures:
            return evaluator.discriminate(title, real.target, other, discriminator_steps, seed)

        composed = []
        for evaluated, result in results.items():
            drawn = evaluator.compositions("compositions", evaluated, evaluated.random_prompts(seed), count)
            composed.append(drawn.first)
            result.figures["composition"] = real.figures(drawn)
            result.show("composition", drawn.first, real.target.first)
            if "reconstruction" not in skip:
                evaluator.reconstruct(evaluated, real, result)
            if "discriminator" not in skip:
                result.figures["discriminator"] = discriminate(f"{evaluated.name}: discriminator", drawn)
            if built_in and "edits" not in skip:
                score_each_edit(evaluated, fresh, edit_cases or min(USUAL_CASES, -(-count // SAMPLES_A_CASE)), result)
            if "concepts" not in skip:
                result.concepts = concept_sheets(evaluated)
        if built_in and "ood" not in skip:
            compose_unusual(evaluator, fresh, ood_samples or max(2, count // 2), results)

    shared = {
        "data": data,
        "size": side,
        "samples": count,
        "seed": seed,
        "features": features.about | {"dimensions": real.target.features.shape[1]},
        "floor": real.floor,
        "skipped": sorted(set(skip)),
        "notes": notes,
    }
    if "discriminator" not in skip:
        shared["discriminator_control"] = discriminate("Discriminator, real against real", real.other)
    if against is not None:
        shared["study"] = _prepare_study(votes, models, composed, real)
    shared |= {"device": catalogue.device.type, "seconds": round(time.monotonic() - start, 1)}
    return write_report(folder, shared, list(results.values()))
