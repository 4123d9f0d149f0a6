"""A data set on disk: uint8 arrays that are written once and then memory-mapped."""

import json
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.events import say
from slotpaint.saving import whole_folder
from slotpaint.stored import stored_json
from slotpaint.training.data.copies import Copies, thumbnail

HELD_OUT = "held_out.json"
HELD_OUT_VERSION = 1
MOST_HELD_OUT = 256


@dataclass(frozen=True)
class Example:
    """One square picture at the model's output size, and what is known about its parts."""

    key: str
    """An id that depends on the picture's content alone. Library ids are built on it."""
    name: str
    picture: Image.Image
    labels: NDArray[np.integer] | None = None
    """Each pixel's part."""
    relatives: Sequence[int] = ()
    """For each part, the offset to another example that has the very same part."""
    absent: Sequence[bool] = ()
    """For each part, whether this picture is what a prompt without that part should draw."""

    def reduced(self, side: int) -> Tensor:
        """Return the picture as a model reads it, (side, side, 3) bytes."""
        return torch.from_numpy(np.array(self.picture.resize((side, side), Image.Resampling.BOX)))


def mapped(file: Path, *shape: int) -> Tensor:
    """Map a file of bytes as a tensor that must never be written to.

    Linux reserves memory for the whole of a copy-on-write map, and so refuses one that is larger than the memory.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(np.memmap(file, np.uint8, "r", shape=shape))


def _most_held_out(count: int, group_size: int) -> int:
    return min(MOST_HELD_OUT, max(1, count // 10 // group_size) * group_size)


class Dataset:
    """The examples in a folder that `write_dataset` filled. The last `held_out` are never trained on."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "index.json").read_text("utf-8"))
        self.keys: list[str] = index["keys"]
        self.names: list[str] = index["names"]
        self.parts: tuple[str, ...] = tuple(index["parts"])
        # "family" and "kin" are the stored format's names for the group size and the relatives.
        self.group_size: int = index["family"]
        count = len(self.keys)
        small = index["image_size"]
        large = index["output_size"]
        self.held_out: int = index.get("held_out") or _most_held_out(count, self.group_size)
        self.trained_on = count - self.held_out
        self.relatives = torch.tensor(index["kin"], dtype=torch.long) + torch.arange(count)[:, None]
        self.has_relatives = self.relatives.numel() > 0
        self.absent = torch.tensor(index["absent"], dtype=torch.bool)

        self.small = mapped(folder / "small.bin", count, small, small, 3)
        self.large = self.small if large == small else mapped(folder / "large.bin", count, large, large, 3)
        self.labels = mapped(folder / "labels.bin", count, large, large) if self.parts else None

    def images(self, rows: Tensor) -> Tensor:
        """Return pictures as the model reads them: (rows, 3, side, side) in [0, 1]."""
        return self.small[rows].permute(0, 3, 1, 2) / 255

    def large_images(self, rows: Tensor) -> Tensor:
        """Return pictures at the size that the model paints: (rows, 3, side, side) in [0, 1]."""
        return self.large[rows].permute(0, 3, 1, 2) / 255

    def labels_at(self, rows: Tensor, side: int) -> Tensor:
        """Return each pixel's part, as (rows, side, side) bytes. The data must have labels."""
        assert self.labels is not None
        return F.interpolate(self.labels[rows, None], side, mode="nearest-exact")[:, 0]

    def unrelated_rows(self, most: int) -> Tensor:
        """Return the first training row of each of the first groups."""
        return torch.arange(0, self.trained_on, self.group_size)[:most]

    def held_out_rows(self) -> Tensor:
        return torch.arange(self.trained_on, len(self.keys))

    def write_held_out(self, folder: Path) -> None:
        """List the keys and names of the held-out pictures in a file in `folder`."""
        listed = {"version": HELD_OUT_VERSION, "pictures": {self.keys[r]: self.names[r] for r in self.held_out_rows()}}
        (folder / HELD_OUT).write_text(json.dumps(listed, indent=1) + "\n", "utf-8")

    def draw_rows(self, count: int, in_pairs: bool = False, odds: Tensor | None = None) -> Tensor:
        """Return random training rows, (count,), in proportion to any `odds`.

        With `in_pairs`, each pair of rows is from one group, if the data has relatives.
        """
        rows = torch.randint(self.trained_on, (count,)) if odds is None else odds.multinomial(count, True)
        if in_pairs and self.has_relatives:
            firsts = rows[::2]
            others = torch.randint(1, self.group_size, (count // 2,))
            rows[1::2] = firsts - firsts % self.group_size + (firsts + others) % self.group_size
        return rows


def _move_last(chosen: set[int], files: Iterable[Path], columns: Collection[list[Any]]) -> None:
    """Exchange rows of the arrays in `files`, and of `columns`, so that the `chosen` rows are the last."""
    count = max(map(len, columns))
    last = set(range(count - len(chosen), count))
    arrays = [np.memmap(file, np.uint8, "r+").reshape(count, -1) for file in files if file.stat().st_size]
    for a, b in zip(sorted(chosen - last), sorted(last - chosen), strict=True):
        for array in arrays:
            array[[a, b]] = array[[b, a]]
        for column in columns:
            column[a], column[b] = column[b], column[a]


def write_dataset(
    folder: Path, examples: Iterable[Example], sides: tuple[int, int], parts: Sequence[str] = (), group_size: int = 1
) -> Dataset:
    """Stream examples to disk. The folder appears only once it is whole, and `parts` is read only then.

    `sides` are the sizes at which a model reads and paints. The last examples are held out, except that a picture and
    its resized or recompressed copies stay on one side. Groups are rendered, and have no such copies.
    """
    columns: dict[str, list[object]] = {"keys": [], "names": [], "kin": [], "absent": []}
    thumbnails = bytearray()
    image_size, output_size = sides
    with whole_folder(folder) as partial:
        files = [partial / f"{name}.bin" for name in ("small", "large", "labels")]
        with files[0].open("wb") as small, files[1].open("wb") as large, files[2].open("wb") as labels:
            for example in examples:
                small.write(example.reduced(image_size).numpy().tobytes())
                if output_size != image_size:
                    large.write(example.picture.tobytes())
                if example.labels is not None:
                    labels.write(example.labels.tobytes())
                if group_size == 1:
                    thumbnails += thumbnail(example.picture).numpy().tobytes()
                row = (example.key, example.name, example.relatives, example.absent)
                for column, value in zip(columns.values(), row, strict=True):
                    column.append(value)
        index = {"parts": parts, "family": group_size, "image_size": image_size, "output_size": output_size}
        if thumbnails:
            count = len(columns["keys"])
            copies = Copies(torch.frombuffer(thumbnails, dtype=torch.uint8).view(count, -1))
            if held_out := copies.separable(_most_held_out(count, 1)):
                _move_last(held_out, files, columns.values())
                index["held_out"] = len(held_out)
            else:
                say("The pictures are nearly copies of each other, so the held-out scores will flatter the model.")
        (partial / "index.json").write_text(json.dumps(index | columns), "utf-8")
    return Dataset(folder)


def held_out_keys(model_folder: Path) -> set[str]:
    """Return the keys of the pictures held out from a model. None are known for an imported model."""
    if not (path := model_folder / HELD_OUT).exists():
        return set()
    with stored_json("model", path, HELD_OUT_VERSION) as stored:
        return set(stored["pictures"])
