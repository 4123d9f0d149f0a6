"""A folder of pictures, as untidy as people keep them."""

import os
import statistics
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from slotpaint.errors import InputError
from slotpaint.events import say, skip, track
from slotpaint.imaging.files import read_file, shuffled_pictures_in
from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.model.portraits import Pixels
from slotpaint.training.data.dataset import Example
from slotpaint.training.data.masks import Masks
from slotpaint.training.data.sources import Source, Wanted, check_enough, squared

FILES_AT_ONCE = 64


def readable(files: Iterable[Path], side: int) -> Iterator[tuple[Path, Pixels]]:
    """Yield each file with its picture, on white and at most `side` pixels long. Report those that cannot be read."""
    for file in files:
        try:
            yield file, np.array(shrink(on_white(read_file(file)), side))
        except InputError as error:
            skip(file, error.cause)


class Folder(Source):
    def __init__(self, path: Path, masks: Path | None = None) -> None:
        self.path = path.resolve()
        self.name = self.path.name
        self.identity = str(self.path)
        self.description = f"It knows pictures like those in the folder {self.name!r}."
        self._masks = Masks(masks, self.path) if masks else None
        self.parts = self._masks.parts if self._masks else ()

    @cached_property
    def _files(self) -> list[Path]:
        return shuffled_pictures_in(self.path, self._masks.holds if self._masks else None)

    def usual_side(self) -> int:
        sides = []
        for file in self._files:
            with suppress(InputError):
                sides.append(max(read_file(file).size))
            if len(sides) == 15:
                break
        return statistics.median_low(sides or [1])

    def _example(self, size: int, file: Path) -> Example | InputError:
        try:
            picture = on_white(read_file(file))
            example = squared(str(file.relative_to(self.path)), picture, size)
            return replace(example, labels=self._masks.read(file, picture.size, size)) if self._masks else example
        except InputError as error:
            return error

    def _read(self, size: int) -> Iterator[Example | InputError]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(self._files), FILES_AT_ONCE):
                yield from pool.map(partial(self._example, size), self._files[start : start + FILES_AT_ONCE])

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        """Yield the pictures, and report the files that are skipped. Copies of a picture count once."""
        seen: set[str] = set()
        files = len(self._files)
        for done, example in enumerate(track(self._read(wanted.size), "Reading", min(files, wanted.count)), 1):
            if isinstance(example, InputError):
                skip(example.field, example.cause)
            elif example.key not in seen:
                seen.add(example.key)
                yield self._masks.numbered(example) if self._masks else example
            if done < files and wanted.enough(len(seen)):
                say(f"Using a sample of {len(seen):,} of the {files:,} files.")
                return
        kind = "different readable pictures" + (" with masks" if self._masks else "")
        check_enough(len(seen), self.path, kind, wanted.fewest)
