"""An HDF5 file that is laid out like `3dshapes.h5`: `images` is (pictures, height, width, 3) bytes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import track
from slotpaint.training.data.dataset import Example
from slotpaint.training.data.sources import Source, Wanted, check_enough, squared

SLAB_BYTES = 2**28


class Hdf5(Source):
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.name = self.path.stem
        self.identity = str(self.path)
        self.description = f"It knows pictures like those in the file {self.path.name!r}."

    @contextmanager
    def _images(self) -> Iterator[h5py.Dataset]:
        try:
            file = h5py.File(self.path)
        except OSError as error:
            raise InputError("source", f"{self.path} is neither a folder nor a whole HDF5 file ({error})") from error
        with file:
            images = file.get("images")
            if not (isinstance(images, h5py.Dataset) and images.dtype == np.uint8 and images.shape[3:] == (3,)):
                raise InputError("source", f"{self.path} needs `images`: bytes of shape (pictures, height, width, 3)")
            yield images

    def usual_side(self) -> int:
        with self._images() as images:
            return int(max(images.shape[1:3]))

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        """Yield a random sample of the pictures.

        Such files are sorted, and compressed across thousands of pictures. So whole slabs are read, and then shuffled.
        """
        rng = np.random.default_rng(0)
        with self._images() as images, tempfile.TemporaryFile(dir=wanted.scratch) as scratch:
            check_enough(len(images), self.path, "pictures", wanted.fewest)
            chosen = np.sort(rng.permutation(len(images))[: wanted.count])
            length = images.nbytes // len(images)
            step = max(1, min(SLAB_BYTES // length, images.chunks[0] if images.chunks else 1))
            rows: list[int] = []
            for slab in track(rng.permutation(np.unique(chosen // step)), "Reading"):
                first, last = np.searchsorted(chosen, [slab * step, (slab + 1) * step])
                in_slab = chosen[first:last]
                scratch.write(images[in_slab[0] : in_slab[-1] + 1][in_slab - in_slab[0]].tobytes())
                rows += in_slab.tolist()
                if wanted.enough(len(rows)):
                    break
            seen: set[str] = set()
            for place in rng.permutation(len(rows)).tolist():
                scratch.seek(place * length)
                picture = Image.frombytes("RGB", images.shape[2:0:-1], scratch.read(length))
                if (example := squared(f"images[{rows[place]}]", picture, wanted.size)).key not in seen:
                    seen.add(example.key)
                    yield example
            check_enough(len(seen), self.path, "different pictures", wanted.fewest)
