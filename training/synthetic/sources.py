"""The data sets that Slotpaint renders itself."""

import hashlib
import os
import random
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import Meter
from slotpaint.training.data.dataset import Dataset, Example
from slotpaint.training.data.sources import Source, Wanted
from slotpaint.training.synthetic.worlds import WORLDS, Scene

BUILT_IN = ("avatars", *WORLDS)
MOST_PICTURES = 24_000
GROUPS_AT_ONCE = 50


class Rendered(Source):
    """A source whose pictures are rendered on every core, in groups of related ones."""

    @abstractmethod
    def render_group(self, number: int, size: int) -> list[Example]:
        """Render one group. The same number always gives the same pictures."""

    def usual_side(self) -> int:
        return 288

    def default_count(self, minutes: float) -> int:
        """Return fewer pictures than a folder would, as rendering is slower than reading."""
        return min(max(round(300 * minutes), 400), MOST_PICTURES)

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        # Imported here, as every server imports this module and few render.
        from joblib import Parallel, delayed

        numbers = range(max(1, wanted.count // self.group_size))
        render = delayed(self.render_group)
        with Parallel(-1) as parallel, Meter("Rendering", len(numbers) * self.group_size) as meter:
            for start in numbers[::GROUPS_AT_ONCE]:
                batch = numbers[start : start + GROUPS_AT_ONCE]
                for group in parallel(render(number, wanted.size) for number in batch):
                    yield from group
                    meter.add(self.group_size)
                if wanted.enough(batch.stop * self.group_size):
                    return


class Avatars(Rendered):
    name = "my-avatars"
    identity = "avatars"
    description = "It knows cartoon avatars in the Avataaars style: head and shoulders, centred, on a plain background."

    def __init__(self, masks: bool) -> None:
        if not all(map(find_spec, ("dicebear", "dicebear_styles", "resvg_py"))):
            raise InputError("source", "rendering avatars needs the extra `train`: pip install '.[train]'")
        from slotpaint.training.synthetic import avatars

        self._render = avatars.render_group
        self.group_size = avatars.GROUP_SIZE
        if masks:
            self.parts = avatars.PARTS
            self.palette = (0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3)
        self.credit = (
            "The pictures are DiceBear's `avataaars` style, a remix of [Avataaars](https://avataaars.com/) by Pablo\n"
            "Stanley, which is free for personal and commercial use. Some are bald, and none pairs facial hair with\n"
            f"any of the hairstyles {', '.join(avatars.WITHHELD_WITH_BEARDS)}: those pairings are withheld for tests."
        )

    def render_group(self, number: int, size: int) -> list[Example]:
        return self._render(number, size, bool(self.parts))

    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        return self._render(row // self.group_size, size, False)[row % self.group_size].picture


class Objects(Rendered):
    """One of `WORLDS`. With masks, the two pictures of a group show the same objects in different places."""

    def __init__(self, name: str, masks: bool) -> None:
        self.name = f"my-{name}"
        self.identity = name
        self._world = WORLDS[name]
        self.description = self._world.description
        self.credit = self._world.credit
        self.object_settings = self._world.settings
        self.group_size = 2 if self._world.guided else 1
        if masks and self._world.guided:
            self.parts = ("background", "objects")

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        return super().examples(replace(wanted, count=min(wanted.count, self._world.most())))

    def scenes(self, number: int) -> dict[str, Scene[Any]]:
        """Return the scenes of one group, by their pictures' keys."""
        rng = random.Random(f"slotpaint {self.identity} {number}")
        first = self._world.scene(rng, number)
        members = enumerate([first, self._world.rearranged(first, rng)][: self.group_size])
        return {
            hashlib.sha256(f"{self.identity} {number} {n}".encode()).hexdigest()[:10]: scene for n, scene in members
        }

    def render_group(self, number: int, size: int) -> list[Example]:
        examples = []
        for member, (key, scene) in enumerate(self.scenes(number).items()):
            picture, labels = self._world.render(scene, size)
            example = Example(key, f"family {number}, member {member}", picture)
            examples.append(replace(example, labels=labels, relatives=[1 - 2 * member]) if self.parts else example)
        return examples


def is_built_in(source: str | os.PathLike[str]) -> bool:
    """Return whether a source is a built-in data set.

    A file or folder of the same name wins, except for `avatars`, where `./avatars` is the folder.
    """
    return source == "avatars" or (source in BUILT_IN and not Path(source).exists())


def built_in_source(name: str, masks: bool) -> Source:
    return Avatars(masks) if name == Avatars.identity else Objects(name, masks)


def built_in_described(description: str) -> str | None:
    """Return the name of the data set that a model with this description was trained on, if it is built in."""
    names = {world.description: name for name, world in WORLDS.items()} | {Avatars.description: Avatars.identity}
    return names.get(description)
