"""A data set on disk: uint8 arrays that are written once and then memory-mapped."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.errors import InputError, check_version
from slotpaint.model.settings import Settings
from slotpaint.saving import whole_folder

HELD_OUT, HELD_OUT_VERSION = "held_out.json", 1
MOST_HELD_OUT = 256


@dataclass(frozen=True)
class Example:
    """One square picture at the model's output size, and what is known about its parts."""

    key: str
    """Depends on the picture's content alone. Library ids are built on it."""
    name: str
    picture: Image.Image
    labels: NDArray[np.integer] | None = None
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
        self.held_out = min(MOST_HELD_OUT, max(1, count // 10 // self.family) * self.family)
        self.trained_on = count - self.held_out
        self.kin = torch.tensor(index["kin"], dtype=torch.long) + torch.arange(count)[:, None]
        self.has_kin = self.kin.numel() > 0
        self.absent = torch.tensor(index["absent"], dtype=torch.bool)

        def mapped(name: str, *shape: int) -> Tensor:
            return torch.from_numpy(np.memmap(folder / name, np.uint8, "c", shape=(count, *shape)))

        self.small = mapped("small.bin", small, small, 3)
        self.large = self.small if large == small else mapped("large.bin", large, large, 3)
        self.labels = mapped("labels.bin", large, large) if self.parts else None

    def images(self, rows: Tensor) -> Tensor:
        """Pictures as the model reads them: (rows, 3, side, side) in [0, 1]."""
        return self.small[rows].permute(0, 3, 1, 2) / 255

    def held_out_rows(self) -> Tensor:
        return torch.arange(self.trained_on, len(self.keys))

    def write_held_out(self, folder: Path) -> None:
        listed = {"version": HELD_OUT_VERSION, "pictures": {self.keys[r]: self.names[r] for r in self.held_out_rows()}}
        (folder / HELD_OUT).write_text(json.dumps(listed, indent=1) + "\n", "utf-8")

    def draw_rows(self, count: int, relatives: bool = False, odds: Tensor | None = None) -> Tensor:
        """Random training rows. With `relatives`, they come in pairs from one family, if they have kin."""
        rows = torch.randint(self.trained_on, (count,)) if odds is None else odds.multinomial(count, True)
        if relatives and self.has_kin:
            firsts, others = rows[::2], torch.randint(1, self.family, (count // 2,))
            rows[1::2] = firsts - firsts % self.family + (firsts + others) % self.family
        return rows


def write_dataset(
    folder: Path, examples: Iterable[Example], settings: Settings, parts: Sequence[str] = (), family: int = 1
) -> Dataset:
    """Stream examples to disk. The folder appears only once it is whole, and `parts` is read only then."""
    columns: dict[str, list[object]] = {"keys": [], "names": [], "kin": [], "absent": []}
    sizes = {"image_size": settings.image_size, "output_size": settings.output_size}
    with (
        whole_folder(folder) as partial,
        (partial / "small.bin").open("wb") as small,
        (partial / "large.bin").open("wb") as large,
        (partial / "labels.bin").open("wb") as labels,
    ):
        for example in examples:
            small.write(example.picture.resize((settings.image_size,) * 2, Image.Resampling.BOX).tobytes())
            if settings.output_size != settings.image_size:
                large.write(example.picture.tobytes())
            if example.labels is not None:
                labels.write(example.labels.tobytes())
            row = (example.key, example.name, example.kin, example.absent)
            for column, value in zip(columns.values(), row, strict=True):
                column.append(value)
        (partial / "index.json").write_text(json.dumps({"parts": parts, "family": family} | sizes | columns), "utf-8")
    return Dataset(folder)


def held_out_keys(model_folder: Path) -> set[str]:
    """None are known for an imported model."""
    if not (path := model_folder / HELD_OUT).exists():
        return set()
    try:
        stored = json.loads(path.read_bytes())
        version, keys = stored["version"], set(stored["pictures"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("model", f"{path} is damaged: {error}") from error
    check_version("model", str(path), version, HELD_OUT_VERSION)
    return keys
