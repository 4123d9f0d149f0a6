"""The data sets that Slotpaint renders itself."""

import hashlib
import random
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

from joblib import Parallel, delayed
from PIL import Image
from tqdm import tqdm

from slotpaint.errors import InputError
from slotpaint.training.datasets.sources import Source, Wanted
from slotpaint.training.datasets.store import Dataset, Example
from slotpaint.training.datasets.worlds import WORLDS

BUILT_IN = ("avatars", *WORLDS)
MOST_PICTURES = 24_000
FAMILIES_AT_ONCE = 50


class Rendered(Source):
    @abstractmethod
    def render_family(self, number: int, size: int) -> list[Example]:
        """The same number always gives the same pictures."""

    def usual_side(self) -> int:
        return 288

    def default_count(self, minutes: float) -> int:
        """Rendering is slower than reading."""
        return min(max(round(300 * minutes), 400), MOST_PICTURES)

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        numbers, render = range(max(1, wanted.count // self.family)), delayed(self.render_family)
        with Parallel(-1) as parallel, tqdm(None, "Rendering", len(numbers) * self.family) as bar:
            for start in numbers[::FAMILIES_AT_ONCE]:
                some = numbers[start : start + FAMILIES_AT_ONCE]
                for family in parallel(render(number, wanted.size) for number in some):
                    yield from family
                    bar.update(self.family)
                if wanted.enough(some.stop * self.family):
                    return


class Avatars(Rendered):
    name, identity = "my-avatars", "avatars"
    description = "It knows cartoon avatars in the Avataaars style: head and shoulders, centred, on a plain background."

    def __init__(self, masks: bool) -> None:
        if not all(map(find_spec, ("dicebear", "dicebear_styles", "resvg_py"))):
            raise InputError("source", "rendering avatars needs the extra `train`: pip install '.[train]'")
        from slotpaint.training.datasets import avatars

        self._render, self.family = avatars.family, avatars.FAMILY
        if masks:
            self.parts, self.palette = avatars.PARTS, (0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3)
        self.credit = (
            "The pictures are DiceBear's `avataaars` style, a remix of [Avataaars](https://avataaars.com/) by Pablo\n"
            "Stanley, which is free for personal and commercial use. Some are bald, and none pairs facial hair with\n"
            f"any of the hairstyles {', '.join(avatars.WITHHELD_WITH_BEARDS)}: those pairings are withheld for tests."
        )

    def render_family(self, number: int, size: int) -> list[Example]:
        return self._render(number, size, bool(self.parts))

    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        return self._render(row // self.family, size, False)[row % self.family].picture


class Objects(Rendered):
    """One of `WORLDS`. With masks, the two pictures of a family show the same objects in different places."""

    def __init__(self, name: str, masks: bool) -> None:
        self.name, self.identity, self._world = f"my-{name}", name, WORLDS[name]
        self.description, self.credit = self._world.description, self._world.credit
        self.object_settings, self.family = self._world.settings, 2 if self._world.guided else 1
        if masks and self._world.guided:
            self.parts = ("background", "objects")

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        return super().examples(replace(wanted, count=min(wanted.count, self._world.most())))

    def render_family(self, number: int, size: int) -> list[Example]:
        rng = random.Random(f"slotpaint {self.identity} {number}")
        first, examples = self._world.scene(rng, number), []
        for member, scene in enumerate([first, self._world.rearranged(first, rng)][: self.family]):
            picture, labels = self._world.render(scene, size)
            key = hashlib.sha256(f"{self.identity} {number} {member}".encode()).hexdigest()[:10]
            known = (labels, [1 - 2 * member]) if self.parts else (None, [])
            examples.append(Example(key, f"family {number}, member {member}", picture, *known))
        return examples
