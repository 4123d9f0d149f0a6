"""Show a parts model's parts, and merge, split and name them. Only `settings.json` changes, so it takes no time."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, count
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.sheets import grid, overlay
from slotpaint.library.file import stored_arrays, write_arrays
from slotpaint.model import checkpoint
from slotpaint.model.families.parts.grouping import part_masks
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import FEWEST_PARTS, MOST_PARTS, Part, PartsSettings
from slotpaint.model.filters import floats, levels, ramp, resize, scaled
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.transforms import scaled_shape
from slotpaint.stored import write_json
from slotpaint.training.recipes.parts.merging import Groups, Linkage

VERSION = 1
FILE = "review.npz"
SHOWN = 12
COLUMNS = 6
SIDE = 192
# How much of its brightness the rest of a picture keeps, beside the part that is shown.
DIMMED = 0.18
NAME = re.compile(r"\w([\w -]{0,38}\w)?")


@dataclass(frozen=True, eq=False)
class Example:
    picture: Pixels
    scores: Floats
    """(rows, columns, groups)."""

    @classmethod
    def of(cls, model: PartsModel, backbone: Backbone, picture: Pixels) -> "Example":
        found = model.find(backbone, picture)
        shown = picture[found.box]
        return cls(resize(shown, scaled_shape(shown.shape, SIDE / max(shown.shape[:2]))), found.scores)

    def mask(self, parts: Sequence[Groups], number: int) -> Floats:
        return np.asarray(resize(part_masks(self.scores, parts)[..., number].copy(), self.picture.shape))


def sheet_of_all(examples: Sequence[Example], parts: Sequence[Groups]) -> Image.Image:
    """Return the examples with each part but the background in a tint of its own."""
    tinted = []
    for each in examples:
        masks = [Image.fromarray(levels(each.mask(parts, number))) for number in range(1, len(parts))]
        tinted.append(overlay(Image.fromarray(each.picture), masks, 0.45))
    return grid(tinted, COLUMNS, SIDE)


def write_review(folder: Path, linkage: Linkage, examples: Sequence[Example]) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    for number, example in enumerate(examples):
        arrays |= {f"picture-{number}": example.picture, f"scores-{number}": example.scores.astype(np.float16)}
    write_arrays(folder / FILE, VERSION, {"examples": len(examples)}, vars(linkage) | arrays)


def can_review(folder: Path) -> bool:
    return (folder / FILE).exists() and checkpoint.read_checkpoint(folder).can(PartsModel)


class PartSummary(NamedTuple):
    name: str
    area: float
    """Its mean share of a picture."""
    can_split: bool


class Review:
    """The parts of the model in a folder. The first is the background, and each change is saved at once."""

    fewest = FEWEST_PARTS
    most = MOST_PARTS

    def __init__(self, folder: Path) -> None:
        if not can_review(folder):
            raise InputError("model", f"the parts of {folder.name!r} cannot be changed; only those of photo-parts can")
        self._folder = folder
        self._checkpoint = checkpoint.read_checkpoint(folder)
        self._parts = list(cast(PartsSettings, self._checkpoint.settings).parts)
        with stored_arrays(folder / FILE, VERSION) as (index, stored):
            self._linkage = Linkage(stored["likeness"], stored["areas"])
            self._examples = [Example(stored[f"picture-{n}"], stored[f"scores-{n}"]) for n in range(index["examples"])]

    @property
    def parts(self) -> list[PartSummary]:
        has_room = len(self._parts) < self.most
        return [PartSummary(p.name, self._linkage.area(p.groups), has_room and len(p.groups) > 1) for p in self._parts]

    def _named(self, name: str) -> Part:
        for part in self._parts:
            if part.name == name:
                return part
        raise NotFound("part", f"there is no {name!r}; this model has {', '.join(part.name for part in self._parts)}")

    def _save(self) -> None:
        settings = replace(cast(PartsSettings, self._checkpoint.settings), parts=self._parts, slots=len(self._parts))
        stored = asdict(replace(self._checkpoint, settings=settings))
        write_json(self._folder / checkpoint.SETTINGS, checkpoint.VERSION, stored)

    def sheet(self, name: str) -> Image.Image:
        """Return a dozen pictures in which all but one part is dimmed."""
        number = self._parts.index(self._named(name))
        shown = []
        for each in self._examples:
            mask = each.mask([part.groups for part in self._parts], number)
            shown.append(levels(scaled(floats(each.picture), DIMMED + (1 - DIMMED) * ramp(mask, 0.4, 0.6))))
        return grid(shown, COLUMNS, SIDE)

    def _merge(self, parts: Sequence[Part]) -> None:
        first, *others = sorted(parts, key=self._parts.index)
        former = [*first.former_names, *(name for part in others for name in (part.name, *part.former_names))]
        merged = Part(first.name, sorted(group for part in parts for group in part.groups), former, first.role)
        self._parts = [merged if part is first else part for part in self._parts if part not in others]

    def _halves(self, part: Part) -> list[Groups]:
        return self._linkage.divided(part.groups, 2)

    def _split(self, part: Part) -> None:
        larger, smaller = self._halves(part)
        used = {name for each in self._parts for name in (each.name, *each.former_names)}
        name = next(name for number in count(len(self._parts)) if (name := f"part-{number}") not in used)
        self._parts[self._parts.index(part)] = replace(part, groups=larger)
        self._parts.append(Part(name, smaller))

    def merge(self, names: Sequence[str]) -> None:
        """Make one part of several. It has the name of the one that is listed first in `parts`."""
        parts = [self._named(name) for name in dict.fromkeys(names)]
        if len(parts) < 2:
            raise InputError("names", "name at least two different parts")
        if len(parts) == len(self._parts):
            raise InputError("names", "at least one part must stay apart from the background")
        self._merge(parts)
        self._save()

    def split(self, name: str) -> None:
        """Make two parts of one. The larger keeps the name."""
        if len((part := self._named(name)).groups) < 2:
            raise InputError("part", f"{name!r} is as fine as this model can tell apart")
        if len(self._parts) >= self.most:
            raise InputError("part", f"a model has at most {self.most} parts; merge some first")
        self._split(part)
        self._save()

    def resize(self, parts: int) -> None:
        """Merge the most alike parts, or split the most mixed, until there are that many with the background."""
        if not self.fewest <= parts <= self.most:
            raise InputError("count", f"must be from {self.fewest} to {self.most}")
        if parts > 1 + (finest := sum(len(part.groups) for part in self._parts[1:])):
            raise InputError("count", f"this model tells at most {finest} parts of its subject apart")
        appeal = self._linkage.appeal
        while len(self._parts) > parts:
            self._merge(max(combinations(self._parts[1:], 2), key=lambda pair: appeal(pair[0].groups, pair[1].groups)))
        while len(self._parts) < parts:
            divisible = [part for part in self._parts[1:] if len(part.groups) > 1]
            self._split(min(divisible, key=lambda part: appeal(*self._halves(part))))
        self._save()

    def rename(self, name: str, new: str) -> None:
        """Name a part. Ids and kept slots with its old name still find it, until another part takes that name."""
        part = self._named(name)
        if not NAME.fullmatch(new):
            raise InputError("name", f"{new!r} must be up to 40 letters and digits, with only - _ or spaces between")
        if any(other.name == new and other is not part for other in self._parts):
            raise InputError("name", f"another part is called {new!r}; merge the two, or choose another name")
        self._parts[self._parts.index(part)] = replace(part, name=new, former_names=[*part.former_names, name])
        self._parts = [replace(each, former_names=sorted(set(each.former_names) - {new})) for each in self._parts]
        self._save()
