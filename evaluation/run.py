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
from slotpaint.editing.pictures import png_bytes
from slotpaint.editing.prompts import MAX_SEED
from slotpaint.errors import InputError, within
from slotpaint.evaluation.bench import Bench, Figures, Findings, Reference, Sample
from slotpaint.evaluation.cache import Cache
from slotpaint.evaluation.features import Dinov2, Inception, check_installed
from slotpaint.evaluation.fresh import Fresh
from slotpaint.evaluation.report import write_report
from slotpaint.evaluation.sheets import concept_sheets, images_of, strip
from slotpaint.evaluation.subject import Subject
from slotpaint.evaluation.truths import Truths
from slotpaint.evaluation.unseen import built_in_set, find_unseen
from slotpaint.evaluation.votes import Entrant, Votes
from slotpaint.folders import data_folder
from slotpaint.model.pretrained.dinov2 import PATCH
from slotpaint.training.datasets.sources import Wanted
from slotpaint.training.datasets.store import held_out_keys

SKIPPABLE = ("reconstruction", "ood", "discriminator", "edits", "concepts")
USUAL_SAMPLES, MOST_SAMPLES, FEWEST_AFFORDED = 500, 40_000, 10
USUAL_CASES, SAMPLES_A_CASE = 30, 10
# Unless the user chose a number, slow models draw fewer samples, so that all their drawing takes about this long.
DRAWING_SECONDS, DRAWINGS_A_SAMPLE, TIMED = 300, 3, 4
LARGEST_SIDE = 518
UNEVEN_LIBRARIES = 1.5
VOTED_ON, SHOWN_TO_VOTERS = 200, 6


def _check_ranges(**ranges: tuple[int | None, int, int]) -> None:
    for name, (value, least, most) in ranges.items():
        if value is not None and not least <= value <= most:
            raise InputError(name, f"must be from {least:,} to {most:,}")


def _affordable(subjects: Sequence[Subject], side: int) -> int:
    seconds = 0.0
    for subject in subjects:
        prompts = list(islice(subject.random_prompts(0), 1 + TIMED))
        subject.draw(prompts[:1], side)
        start = time.monotonic()
        subject.draw(prompts[1:], side)
        seconds += DRAWINGS_A_SAMPLE * (time.monotonic() - start) / TIMED
    return min(USUAL_SAMPLES, max(FEWEST_AFFORDED, round(int(DRAWING_SECONDS / max(seconds, 1e-3)), -1)))


def _about(subject: Subject, votes: Votes) -> Figures:
    settings = subject.model.settings
    return {
        "name": subject.name,
        "fingerprint": subject.fingerprint,
        "family": settings.family,
        "image_size": settings.image_size,
        "output_size": settings.output_size,
        "parameters": sum(weights.numel() for weights in subject.model.parameters()),
        "concepts": len(subject.library.concepts),
        "library_pictures": len(subject.library.stored.keys),
        "prompts": subject.prompt_rule,
        "votes": [asdict(tally) for tally in votes.tallies(subject.name, subject.fingerprint)],
    }


def _cautions(subjects: Sequence[Subject]) -> Iterator[str]:
    """What could make the figures mislead."""
    for subject in subjects:
        if not held_out_keys(subject.folder):
            yield f"What {subject.name} was trained on is unknown: check that these pictures were kept from it."
    if len({subject.prompt_rule for subject in subjects}) > 1:
        rules = "; ".join(f"{subject.name} has {subject.prompt_rule}" for subject in subjects)
        yield f"The models' prompts follow different rules: {rules}."
    sizes = [len(subject.library.stored.keys) for subject in subjects]
    if max(sizes) > UNEVEN_LIBRARIES * min(sizes):
        counts = " and ".join(f"{size:,}" for size in sizes)
        yield f"The libraries are from {counts} pictures, and a smaller one composes with less variety."


def _prepare_study(votes: Votes, subjects: Sequence[Subject], composed: Sequence[Tensor], real: Reference) -> str:
    def files(pictures: Tensor) -> list[bytes]:
        return [png_bytes(image) for image in images_of(pictures)]

    first, second = (
        Entrant(s.name, s.fingerprint, files(p[:VOTED_ON])) for s, p in zip(subjects, composed, strict=True)
    )
    return votes.prepare(first, second, files(real.target.first[:SHOWN_TO_VOTERS]))


def evaluate(
    name: str,
    *,
    against: str | None = None,
    out: str | os.PathLike[str] = "slotpaint-out",
    images: str | os.PathLike[str] | None = None,
    samples: int | None = None,
    ood_samples: int | None = None,
    edit_cases: int | None = None,
    size: int | None = None,
    feature_size: int = 112,
    inception: str | os.PathLike[str] | None = None,
    discriminator_steps: int = 200,
    skip: Collection[str] = (),
    seed: int = 0,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Figures:
    """Measure a model, alone or `against` another. Write `report.json` and `report.html`, and return the former.

    Each Fréchet distance is between `samples` real pictures and as many drawn ones. `images` is a folder, an HDF5
    file or a built-in data set; by default it is the model's own. All pictures are compared at `size`, by default
    the least that a model reads. `skip` names any of `SKIPPABLE`.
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
    check_installed()
    start, home, folder = time.monotonic(), data_folder(data_dir), Path(out).expanduser()
    catalogue, cache, votes = Catalogue(home, device), Cache(home), Votes(home)
    subjects = [Subject(catalogue, name)]
    with within("against"):
        subjects += [] if against is None else [Subject(catalogue, against)]
    found, notes = [Findings(_about(subject, votes)) for subject in subjects], list(_cautions(subjects))
    built_in, side = built_in_set(subjects, images), size or min(subject.image_size for subject in subjects)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("out", f"{folder} cannot be made a folder: {error.strerror}") from error
    where = catalogue.device
    features = Dinov2(feature_size, where) if inception is None else Inception(Path(inception).expanduser(), where)
    bench, count = Bench(features, cache, side), samples or _affordable(subjects, side)
    if not samples and count < USUAL_SAMPLES:
        notes.append(f"Drawing is slow here, so there are fewer samples than the usual {USUAL_SAMPLES}; see --samples.")

    with TemporaryDirectory(dir=folder, prefix=".", ignore_cleanup_errors=True) as scratch:
        if built_in:
            fresh = Fresh(built_in, seed, cache)
            data = {"name": built_in, "unseen": "They were rendered afresh, from seeds that no training uses."}
            halves, truths = fresh.usual(count), Truths(bench, fresh, ood_samples or max(2, count // 2))
        else:
            wanted = Wanted(max(side, *(s.image_size for s in subjects)), 2 * count, Path(scratch), fewest=0)
            unseen = find_unseen(subjects, images, wanted, home)
            data, halves, truths = {"name": unseen.name, "unseen": unseen.how}, unseen.halves(count), None
            if halves[0].count < count:
                notes.append(f"Only {len(unseen.rows)} pictures are known to be unseen; give more with --images.")
        real, count = bench.reference("Real pictures", halves), halves[0].count

        def discriminate(title: str, other: Sample) -> Figures:
            return bench.discriminate(title, real.target, other, discriminator_steps, seed)

        composed = []
        for subject, findings in zip(subjects, found, strict=True):
            drawn = bench.compositions("compositions", subject, subject.random_prompts(seed), count)
            composed.append(drawn.first)
            findings.figures["composition"] = real.figures(drawn)
            findings.sheets |= {"composition": strip(drawn.first), "real composition": strip(real.target.first)}
            if "reconstruction" not in skip:
                bench.reconstruct(subject, real, findings)
            if "discriminator" not in skip:
                findings.figures["discriminator"] = discriminate(f"{subject.name}: discriminator", drawn)
            if truths and "ood" not in skip:
                truths.compose_unusual(subject, findings)
            if truths and "edits" not in skip:
                truths.edit(subject, findings, edit_cases or min(USUAL_CASES, -(-count // SAMPLES_A_CASE)), home)
            if "concepts" not in skip:
                findings.concepts = concept_sheets(subject)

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
        shared["study"] = _prepare_study(votes, subjects, composed, real)
    return write_report(folder, shared | {"device": where.type, "seconds": round(time.monotonic() - start, 1)}, found)
