"""Every picture that a user's model holds: in its own library, in a rebuilt one, and as samples and examples."""

import shutil
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from PIL import Image

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.damage import LIBRARIES, stamp
from slotpaint.errors import InputError, NotFound
from slotpaint.folders import SAMPLES, samples_in
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import png_bytes
from slotpaint.library.holdings import Holdings, holdings_of
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.model.checkpoint import read_checkpoint
from slotpaint.model.interface import DrawingModel
from slotpaint.saving import whole_file
from slotpaint.training.recipes.parts.examples import save_without_examples

SAMPLE_COUNT = 6
SAMPLE_PREFIX = "sample-"
_reading = threading.Lock()


class ModelPictures:
    """The pictures of the model in a folder, as they were when this was made."""

    def __init__(self, catalogue: Catalogue, folder: Path) -> None:
        def model() -> DrawingModel:
            return catalogue.drawn_studio(folder.name, "drawn").model

        self._data_dir = catalogue.data_dir
        self._folder = folder
        kind = holdings_of(checkpoint := read_checkpoint(folder))
        rebuilt = rebuilt_folder(catalogue.data_dir, folder.name)
        self._libraries = [kind(home, model) for home in [rebuilt] * (rebuilt / kind.INDEX).exists() + [folder]]
        self.library = self._libraries[0]
        """The library that the model lists."""
        self._is_drawn = checkpoint.is_drawn
        in_libraries = dict.fromkeys(chain.from_iterable(library.pictures for library in self._libraries), False)
        # A drawn model's first samples were held out. Any other is a copy of a library's picture.
        samples = [path for path in samples_in(self._folder) if self._is_drawn and path.stem not in in_libraries]
        self._held_out = {SAMPLE_PREFIX + path.stem: path for path in samples}
        self.listed = in_libraries | dict.fromkeys(self._held_out, False) | self.library.pictures
        """Whether the library lists each picture, by its key."""

    def _check(self, field: str, keys: Collection[str]) -> None:
        if unknown := set(keys) - self.listed.keys():
            raise NotFound(field, f"the model has no picture {min(unknown)!r}")

    def picture(self, key: str) -> Image.Image:
        self._check("key", [key])
        if key in self._held_out:
            return read_file(self._held_out[key])
        return next(library for library in self._libraries if key in library.pictures).picture(key)

    def write_samples(self, folder: Path, keys: Sequence[str]) -> None:
        """Give the model in `folder` samples, from the first of these listed pictures."""
        (folder / SAMPLES).mkdir(exist_ok=True)
        for key in keys[:SAMPLE_COUNT]:
            with suppress(InputError), whole_file(folder / SAMPLES / f"{key}.png") as file:
                file.write(png_bytes(self.library.picture(key)))

    def _become_own(self, keys: Collection[str]) -> Holdings:
        """Make the model's own library a copy of the rebuilt one's pictures `keys`, and return that one."""
        self.library.follow(self._folder)
        for file in chain.from_iterable(self.library.files(key) for key in keys if key in self.library.pictures):
            (self._folder / file.parent.name).mkdir(exist_ok=True)
            shutil.copy(file, self._folder / file.parent.name)
        return self.library

    def _cut_down(self, library: Holdings, gone: Collection[str], left: Sequence[str]) -> None:
        """Take pictures out of a library, and delete all the files that it then has no use for."""
        source, keys = library, library.pictures.keys() - gone
        if not keys:
            # The model must still work if its rebuilt library is deleted.
            source, keys = self._become_own(left), set(left)
        source.save_index(keys, library.folder)
        used = {file.name for key in keys & source.pictures.keys() for file in source.files(key)}
        for file in list((library.folder / library.STORE).glob("*")) if library.STORE else ():
            if file.name not in used:
                file.unlink()

    def delete(self, keys: Collection[str]) -> None:
        """Delete pictures from every file that has them. The caller must be the model's only writer."""
        self._check("keys", gone := set(keys))
        if not (left := [key for key in self.library.listed if key not in gone]):
            raise InputError("keys", "a library needs at least one picture; delete the whole model instead")
        save_without_examples(self._folder, self._folder)
        for path in samples_in(self._folder):
            if not self._is_drawn or {path.stem, SAMPLE_PREFIX + path.stem} & gone:
                path.unlink()
        for library in self._libraries:
            self._cut_down(library, gone, left)
        shutil.rmtree(self._data_dir / "cache" / "photos" / read_checkpoint(self._folder).fingerprint, True)
        if not samples_in(self._folder):
            # A full disk must not keep pictures from being deleted.
            with suppress(OSError):
                self.write_samples(self._folder, left)


def pictures_to_show(catalogue: Catalogue, folder: Path) -> ModelPictures:
    """Return a model's pictures, read once for all the requests of a page of thumbnails. Change nothing through it."""
    homes = (folder, rebuilt_folder(catalogue.data_dir, folder.name))
    files = [folder / SAMPLES, *(file for home in homes for file in home.glob(LIBRARIES))]
    with _reading:
        return _remembered(catalogue, folder, tuple(map(stamp, files)))


@lru_cache(1)
def _remembered(catalogue: Catalogue, folder: Path, _stamps: object) -> ModelPictures:
    return ModelPictures(catalogue, folder)
