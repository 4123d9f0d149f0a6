"""The SOURCE of `slotpaint train`: a built-in data set's name, or a folder of pictures."""

import hashlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from joblib import Parallel, delayed
from PIL import Image
from tqdm import tqdm

from slotpaint.editing.files import pictures_in, read_file
from slotpaint.editing.framing import Frame
from slotpaint.editing.pictures import on_white
from slotpaint.errors import InputError
from slotpaint.training.datasets.store import Dataset, Example

FEWEST_PICTURES = 50
MOST_AVATARS = 24_000


class Source(ABC):
    name: str
    """The model's name, unless the user gives one."""
    identity: str
    """The same for the same source, however it was typed."""
    description: str
    credit: str
    slots: int = 5
    parts: tuple[str, ...] = ()
    """The names of the labelled parts, if there are masks."""
    palette: tuple[int, ...] = ()
    """With masks, the part that each of the painter's colours is for."""
    family: int = 1

    @abstractmethod
    def examples(self, count: int | None, size: int) -> Iterator[Example]:
        """At most `count` pictures, or all that there are."""

    def default_count(self, minutes: float) -> int | None:
        return None

    @abstractmethod
    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        """One of the data set's pictures at up to `size` pixels, for the editor to open with."""


class Avatars(Source):
    name, identity = "my-avatars", "avatars"
    description = "It knows cartoon avatars in the Avataaars style: head and shoulders, centred, on a plain background."
    credit = (
        "The pictures are DiceBear's `avataaars` style, a remix of [Avataaars](https://avataaars.com/) by Pablo "
        "Stanley, which is free for personal and commercial use."
    )
    palette = (0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3)

    def __init__(self) -> None:
        if not all(map(find_spec, ("dicebear", "dicebear_styles", "resvg_py"))):
            raise InputError("source", "rendering avatars needs the extra `train`: pip install '.[train]'")
        from slotpaint.training.datasets import avatars

        self._renderer, self.parts, self.family = avatars, avatars.PARTS, avatars.FAMILY
        self.slots = len(self.parts)

    def default_count(self, minutes: float) -> int:
        """A short run should not wait for pictures that it will never see."""
        return min(max(round(300 * minutes), 400), MOST_AVATARS)

    def examples(self, count: int | None, size: int) -> Iterator[Example]:
        numbers = range((count or MOST_AVATARS) // self.family)
        families = Parallel(-1, return_as="generator")(delayed(self._renderer.family)(n, size) for n in numbers)
        for family in tqdm(families, "Rendering", len(numbers), unit_scale=self.family):
            yield from family

    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        return self._renderer.family(row // self.family, size)[row % self.family].picture


class Folder(Source):
    credit = "The pictures belong to whoever supplied the folder."

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.name, self.identity = self.path.name, str(self.path)
        self.description = f"It knows pictures like those in the folder {self.name!r}."

    def _example(self, file: Path, size: int) -> Example | InputError:
        try:
            picture = on_white(read_file(file))
        except InputError as error:
            return error
        square = Frame.candidates(*picture.size)[0].view(picture, size)
        return Example(hashlib.sha256(square.tobytes()).hexdigest()[:10], str(file.relative_to(self.path)), square)

    def examples(self, count: int | None, size: int) -> Iterator[Example]:
        """Shuffled by name, so that those held out are a fair sample. Copies of a picture count once."""
        files = pictures_in(self.path)
        files.sort(key=lambda file: hashlib.sha256(os.fsencode(file.relative_to(self.path))).digest())
        seen: set[str] = set()
        for file in tqdm(files[:count], "Reading", unit=" pictures"):
            example = self._example(file, size)
            if isinstance(example, InputError):
                tqdm.write(f"Skipped {example}", sys.stderr)
            elif example.key not in seen:
                seen.add(example.key)
                yield example
        if len(seen) < FEWEST_PICTURES:
            cause = f"{self.path} has {len(seen)} different readable pictures, and training needs {FEWEST_PICTURES}"
            raise InputError("source", cause)

    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        return Image.fromarray(data.large[row].numpy())


def find_source(source: str | os.PathLike[str]) -> Source:
    """The name of a built-in data set wins over a folder of that name; `./avatars` is the folder."""
    if source == "avatars":
        return Avatars()
    if not Path(source).is_dir():
        raise InputError("source", f"{os.fspath(source)!r} is neither a folder nor a built-in data set (avatars)")
    return Folder(Path(source))
