"""Show a parts model's parts, merge, split and name them, and undo that. No weights change, so it takes no time."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, count, product
from pathlib import Path
from typing import NamedTuple, cast

from PIL import Image

from slotpaint.errors import InputError, NotFound
from slotpaint.imaging.sheets import grid
from slotpaint.model import checkpoint
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import FEWEST_PARTS, MOST_PARTS, Part, PartsSettings
from slotpaint.model.filters import floats, levels, ramp, scaled
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.training.recipes.parts import history
from slotpaint.training.recipes.parts.examples import COLUMNS, FILE, SIDE, read_review
from slotpaint.training.recipes.parts.merging import Groups

# How much of its brightness the rest of a picture keeps, beside the part that is shown.
DIMMED = 0.18
NAME = re.compile(r"\w([\w -]{0,38}\w)?")


def can_review(folder: Path) -> bool:
    return (folder / FILE).exists() and checkpoint.read_checkpoint(folder).can(PartsModel)


def dimmed_sheet(shown: Iterable[tuple[Pixels, Floats]]) -> Image.Image:
    """Lay out pictures, each dimmed outside its mask."""
    dimmed = (scaled(floats(picture), DIMMED + (1 - DIMMED) * ramp(mask, 0.4, 0.6)) for picture, mask in shown)
    return grid(list(map(levels, dimmed)), COLUMNS, SIDE)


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
            raise InputError(
                "model", f"the parts of {folder.name!r} cannot be merged or split; only those of photo-parts can"
            )
        self._folder = folder
        self._checkpoint = checkpoint.read_checkpoint(folder)
        self._settings = cast(PartsSettings, self._checkpoint.settings)
        self._parts = list(self._settings.parts)
        self._steps = history.read_history(folder, self._settings)
        self._linkage, self.examples = read_review(folder)
        self.renamed: dict[str, str] = {}
        """The new name of each part that the last change did nothing to but rename."""

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    @property
    def lost_heads(self) -> bool:
        """Whether the parts were those of a head, and no longer are."""
        return not self._settings.of_heads and any(self._with(step).of_heads for step in self._steps)

    @property
    def parts(self) -> list[PartSummary]:
        has_room = len(self._parts) < self.most
        return [PartSummary(p.name, self._linkage.area(p.groups), has_room and len(p.groups) > 1) for p in self._parts]

    def _named(self, name: str) -> Part:
        for part in self._parts:
            if part.name == name:
                return part
        raise NotFound("part", f"there is no {name!r}; this model has {', '.join(part.name for part in self._parts)}")

    def _with(self, parts: history.Parts) -> PartsSettings:
        return replace(self._settings, parts=list(parts), slots=len(parts))

    def _write(self) -> None:
        settings = self._with(self._parts)
        checkpoint.write_settings(self._folder, replace(self._checkpoint, settings=settings))
        pairs = product(self._settings.parts, self._parts)
        self.renamed = {old.name: new.name for old, new in pairs if old.groups == new.groups and old.name != new.name}
        self._settings = settings

    def _save(self) -> None:
        self._parts = history.as_before(self._parts, self._steps)
        if self._parts != self._settings.parts:
            history.write_history(self._folder, steps := [*self._steps, self._settings.parts])
            self._write()
            self._steps = steps

    def undo(self) -> None:
        """Put the parts back as they were before the last change that has not been undone."""
        if not self._steps:
            raise InputError("model", "there is no change to its parts to undo")
        self._parts = history.with_names_of(self._parts, self._steps[-1])
        self._write()
        self._steps.pop()
        history.write_history(self._folder, self._steps)

    def sheet(self, name: str) -> Image.Image:
        """Return a dozen pictures in which all but one part is dimmed."""
        number = self._parts.index(self._named(name))
        groups = [part.groups for part in self._parts]
        return dimmed_sheet((each.picture, each.mask(groups, number)) for each in self.examples)

    def _merge(self, parts: Sequence[Part]) -> None:
        first, *others = sorted(parts, key=self._parts.index)
        former = [*first.former_names, *(name for part in others for name in (part.name, *part.former_names))]
        merged = Part(first.name, sorted(group for part in parts for group in part.groups), former, first.role)
        self._parts = [merged if part is first else part for part in self._parts if part not in others]

    def _halves(self, part: Part) -> list[Groups]:
        return self._linkage.divided(part.groups, 2)

    def _split(self, part: Part) -> None:
        """Split off the piece that last joined the part, with its name, or else the smaller of its halves."""
        used = {name for each in self._parts for name in history.names_of(each)}
        name = next(name for number in count(len(self._parts)) if (name := f"part-{number}") not in used)
        if found := history.last_piece(part, self._steps):
            name, *former = [old for old in history.names_of(found[1]) if old in part.former_names] or [name]
            piece = replace(found[1], name=name, former_names=former)
        else:
            piece = Part(name, self._halves(part)[1])
        groups = [group for group in part.groups if group not in piece.groups]
        former = [old for old in part.former_names if old not in history.names_of(piece)]
        self._parts[self._parts.index(part)] = replace(part, groups=groups, former_names=former)
        self._parts.append(piece)

    def _ease_of_merging(self, pair: tuple[Part, Part]) -> tuple[int, float]:
        one, other = (part.groups for part in pair)
        return history.last_whole(one + other, self._steps), self._linkage.appeal(one, other)

    def _ease_of_splitting(self, part: Part) -> tuple[int, float]:
        step, _ = history.last_piece(part, self._steps) or (-1, None)
        return step, -self._linkage.appeal(*self._halves(part))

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
        """Make two parts of one: as it was merged, or else so that the larger keeps the name."""
        if len((part := self._named(name)).groups) < 2:
            raise InputError("part", f"{name!r} is as fine as this model can tell apart")
        if len(self._parts) >= self.most:
            raise InputError("part", f"a model has at most {self.most} parts; merge some first")
        self._split(part)
        self._save()

    def resize(self, parts: int) -> None:
        """Merge the most alike parts, or split the most mixed, until there are that many with the background.

        Before any others, it merges the parts that were split, and splits those that were merged.
        """
        if not self.fewest <= parts <= self.most:
            raise InputError("count", f"must be from {self.fewest} to {self.most}")
        if parts > 1 + (finest := sum(len(part.groups) for part in self._parts[1:])):
            raise InputError("count", f"this model tells at most {finest} parts of its subject apart")
        while len(self._parts) > parts:
            self._merge(max(combinations(self._parts[1:], 2), key=self._ease_of_merging))
        while len(self._parts) < parts:
            self._split(max((part for part in self._parts[1:] if len(part.groups) > 1), key=self._ease_of_splitting))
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
