"""A data set on disk: uint8 arrays that are written once and then memory-mapped."""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor


@dataclass(frozen=True)
class Example:
    """One square picture at the model's output size, and what is known about its parts."""

    key: str
    """Depends on the picture's content alone. Library ids are built on it."""
    name: str
    picture: Image.Image
    labels: NDArray[np.uint8] | None = None
    """Each pixel's part."""
    kin: Sequence[int] = ()
    """For each part, the offset to another example that has the very same part."""
    absent: Sequence[bool] = ()
    """For each part, whether this picture is what a prompt without that part should draw."""


class Dataset:
    """The examples in a folder that `write_dataset` filled. The last `held_out` are never trained on."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "index.json").read_text("utf-8"))
        self.keys: list[str] = index["keys"]
        self.names: list[str] = index["names"]
        self.parts: tuple[str, ...] = tuple(index["parts"])
        self.family: int = index["family"]
        count, small, large = len(self.keys), index["image_size"], index["output_size"]
        self.held_out = min(256, max(1, count // 10 // self.family) * self.family)
        self.trained_on = count - self.held_out
        self.kin = torch.tensor(index["kin"], dtype=torch.long) + torch.arange(count)[:, None]
        self.absent = torch.tensor(index["absent"], dtype=torch.bool)

        def mapped(name: str, *shape: int) -> Tensor:
            return torch.from_numpy(np.memmap(folder / name, np.uint8, "c", shape=(count, *shape)))

        self.small = mapped("small.bin", small, small, 3)
        self.large = mapped("large.bin", large, large, 3)
        self.labels = mapped("labels.bin", large, large) if self.parts else None

    def images(self, rows: Tensor) -> Tensor:
        """Pictures as the model reads them: (rows, 3, side, side) in [0, 1]."""
        return self.small[rows].permute(0, 3, 1, 2) / 255

    def held_out_rows(self) -> Tensor:
        return torch.arange(self.trained_on, len(self.keys))

    def draw_rows(self, count: int, relatives: bool = False, odds: Tensor | None = None) -> Tensor:
        """Random training rows. With `relatives`, they come in pairs from one family, if there are families."""
        rows = torch.randint(self.trained_on, (count,)) if odds is None else odds.multinomial(count, True)
        if relatives and self.family > 1:
            firsts, others = rows[::2], torch.randint(1, self.family, (count // 2,))
            rows[1::2] = firsts - firsts % self.family + (firsts + others) % self.family
        return rows


def write_dataset(
    folder: Path,
    examples: Iterable[Example],
    image_size: int,
    output_size: int,
    parts: Sequence[str] = (),
    family: int = 1,
) -> None:
    """Stream examples to disk. The folder appears only once it is whole."""
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    columns: dict[str, list[object]] = {"keys": [], "names": [], "kin": [], "absent": []}
    with (
        (partial / "small.bin").open("wb") as small,
        (partial / "large.bin").open("wb") as large,
        (partial / "labels.bin").open("wb") as labels,
    ):
        for example in examples:
            large.write(example.picture.tobytes())
            small.write(example.picture.resize((image_size, image_size), Image.Resampling.BOX).tobytes())
            if example.labels is not None:
                labels.write(example.labels.tobytes())
            row = (example.key, example.name, example.kin, example.absent)
            for column, value in zip(columns.values(), row, strict=True):
                column.append(value)
    shape = {"parts": parts, "family": family, "image_size": image_size, "output_size": output_size}
    (partial / "index.json").write_text(json.dumps(shape | columns), "utf-8")
    partial.rename(folder)
