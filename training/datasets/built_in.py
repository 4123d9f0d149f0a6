"""The data sets that Slotpaint renders itself."""

from collections.abc import Iterator
from importlib.util import find_spec

from joblib import Parallel, delayed
from PIL import Image
from tqdm import tqdm

from slotpaint.errors import InputError
from slotpaint.training.datasets.sources import Source, Wanted
from slotpaint.training.datasets.store import Dataset, Example

MOST_AVATARS = 24_000
FAMILIES_AT_ONCE = 50


class Avatars(Source):
    name, identity = "my-avatars", "avatars"
    description = "It knows cartoon avatars in the Avataaars style: head and shoulders, centred, on a plain background."

    def __init__(self, masks: bool) -> None:
        if not all(map(find_spec, ("dicebear", "dicebear_styles", "resvg_py"))):
            raise InputError("source", "rendering avatars needs the extra `train`: pip install '.[train]'")
        from slotpaint.training.datasets import avatars

        self._renderer, self.family = avatars, avatars.FAMILY
        if masks:
            self.parts, self.palette = avatars.PARTS, (0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3)
        self.credit = (
            "The pictures are DiceBear's `avataaars` style, a remix of [Avataaars](https://avataaars.com/) by Pablo\n"
            "Stanley, which is free for personal and commercial use. Some are bald, and none pairs facial hair with\n"
            f"any of the hairstyles {', '.join(avatars.WITHHELD_WITH_BEARDS)}: those pairings are withheld for tests."
        )

    def usual_side(self) -> int:
        return 288

    def default_count(self, minutes: float) -> int:
        """Rendering is slower than reading."""
        return min(max(round(300 * minutes), 400), MOST_AVATARS)

    def examples(self, wanted: Wanted) -> Iterator[Example]:
        numbers, render = range(max(1, wanted.count // self.family)), delayed(self._renderer.family)
        with Parallel(-1) as parallel, tqdm(None, "Rendering", len(numbers) * self.family) as bar:
            for start in numbers[::FAMILIES_AT_ONCE]:
                some = numbers[start : start + FAMILIES_AT_ONCE]
                for family in parallel(render(number, wanted.size, bool(self.parts)) for number in some):
                    yield from family
                    bar.update(self.family)
                if wanted.enough(some.stop * self.family):
                    return

    def sample(self, data: Dataset, row: int, size: int) -> Image.Image:
        return self._renderer.family(row // self.family, size, False)[row % self.family].picture
