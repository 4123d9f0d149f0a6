"""Find real pictures that none of the compared models was trained on."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import Halves, Labelled, Pictures
from slotpaint.training.data.copies import Copies, thumbnail
from slotpaint.training.data.dataset import HELD_OUT, Dataset, Example, held_out_keys, write_dataset
from slotpaint.training.data.sources import Source, Wanted
from slotpaint.training.find_source import find_source

# A covariance needs two pictures, and there are two halves.
FEWEST = 4


@dataclass(frozen=True)
class History:
    """The keys of the pictures that a model is known to have seen, and of those held out from it."""

    seen: set[str]
    held_out: set[str]
    data: Dataset | None
    """The dataset of its training run. Without it, `seen` has only the library's pictures."""

    @staticmethod
    def of(evaluated: EvaluatedModel, data_dir: Path) -> "History":
        run = data_dir / "runs" / evaluated.name
        held_out = held_out_keys(evaluated.folder)
        if held_out and held_out_keys(run) == held_out and (run / "data").is_dir():
            data = Dataset(run / "data")
            return History(set(data.keys[: data.trained_on]), held_out, data)
        return History(set(evaluated.library.stored.keys) - held_out, held_out, None)

    @property
    def partial(self) -> bool:
        """Whether the model was trained here, on pictures that are no longer all listed."""
        return self.data is None and bool(self.held_out)

    @cached_property
    def _copies(self) -> Copies:
        assert self.data is not None
        pictures = self.data.large[: self.data.trained_on].numpy()
        return Copies(torch.stack([thumbnail(Image.fromarray(picture)) for picture in pictures]))

    def saw(self, key: str, picture: Image.Image) -> bool:
        """Return whether the model saw this picture or, as far as its run tells, a resized or recompressed copy."""
        return key in self.seen or (self.data is not None and bool(self._copies.of(thumbnail(picture))))


@dataclass(frozen=True)
class Unseen:
    """The rows of a dataset that none of the models was trained on."""

    name: str
    how: str
    """A sentence on why training cannot have seen them."""
    data: Dataset
    rows: Sequence[int]

    def halves(self, most: int) -> Halves:
        """Deal the rows into two samples of up to `most` pictures, whose background has label 0."""
        data = self.data
        count = min(most, len(self.rows) // 2)
        background = 0
        if data.labels is not None:
            # Users' masks do not say which label is the background.
            labels = data.labels[list(self.rows[:64])]
            background = int(torch.cat([labels[:, 0], labels[:, :, 0], labels[:, :, -1]]).flatten().mode().values)

        def picture(row: int) -> Labelled:
            image = Image.fromarray(data.large[row].numpy())
            return image, None if data.labels is None else data.labels[row].numpy() ^ np.uint8(background)

        first = self.rows[::2]
        second = self.rows[1::2]
        return Pictures(count, lambda n: picture(first[n])), Pictures(count, lambda n: picture(second[n]))


def _too_few(field: str, count: int, where: str) -> InputError:
    cause = f"{where} has {count} pictures that training is known not to have seen, and at least {FEWEST} are needed"
    return InputError(field, f"{cause}; give others with --images")


def _held_out(models: Sequence[EvaluatedModel], histories: Sequence[History]) -> Unseen:
    """Return the held-out pictures of the first model that has a run folder, less any that another saw."""
    kept = [(evaluated, history.data) for evaluated, history in zip(models, histories, strict=True) if history.data]
    if not kept:
        cause = f"{models[0].name!r} has no run folder with its held-out pictures"
        raise InputError("images", f"{cause}; name a folder or an HDF5 file of pictures with --images")
    evaluated, data = kept[0]
    rows = [
        row
        for row in data.held_out_rows().tolist()
        if all(data.keys[row] in h.held_out for h in histories if h.partial)
        and not any(h.saw(data.keys[row], Image.fromarray(data.large[row].numpy())) for h in histories)
    ]
    if len(rows) < FEWEST:
        raise _too_few("images", len(rows), f"the run of {evaluated.name!r}")
    return Unseen(f"the held-out pictures of {evaluated.name}", f"They are listed in its {HELD_OUT}.", data, rows)


def _examples(source: Source, histories: Sequence[History], wanted: Wanted, only: set[str] | None) -> Iterator[Example]:
    """Yield the source's examples that no model saw. If `only` is given, their keys must be in it."""
    seen = sum(len(history.seen) for history in histories)
    count = 0
    most = wanted.count if only is None else min(wanted.count, len(only))
    for example in source.examples(replace(wanted, count=most + seen if only is None else sys.maxsize)):
        if (only is None or example.key in only) and not any(h.saw(example.key, example.picture) for h in histories):
            yield example
            if (count := count + 1) == most:
                break
    if count < FEWEST:
        raise _too_few("images", count, source.identity)


def _from_source(
    source: Source, models: Sequence[EvaluatedModel], histories: Sequence[History], wanted: Wanted
) -> Unseen:
    only = None
    how = "Any that the models are known to have seen were left out."
    if partial := [history for history in histories if history.partial]:
        # A source is read in the order that training read it, so its first pictures tell whether it is the same one.
        first = {example.key for example in source.examples(replace(wanted, count=wanted.count + len(partial[0].seen)))}
        if lists := [history.held_out for history in partial if first & (history.seen | history.held_out)]:
            only = set.intersection(*lists)
            how = f"Training used these too, so only those in {HELD_OUT} were taken."
    data = write_dataset(
        wanted.scratch / "data", _examples(source, histories, wanted, only), (wanted.size, wanted.size)
    )
    return Unseen(Path(source.identity).name, how, data, range(len(data.keys)))


def find_unseen(
    models: Sequence[EvaluatedModel], images: str | os.PathLike[str] | None, wanted: Wanted, data_dir: Path
) -> Unseen:
    """Find unseen pictures in `images`, a folder or an HDF5 file, or else in a training run's folder."""
    histories = [History.of(evaluated, data_dir) for evaluated in models]
    if images is None:
        return _held_out(models, histories)
    try:
        return _from_source(find_source(images), models, histories, wanted)
    except InputError as error:
        raise InputError("images", error.cause) from error
