"""`--masks`: a folder of label images, in which each value or colour is a part."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.imaging.files import pictures_in
from slotpaint.imaging.framing import Frame
from slotpaint.imaging.metadata import upright
from slotpaint.imaging.pictures import opened
from slotpaint.training.data.dataset import Example

MOST_PARTS = 16
SHAPE_TOLERANCE = 0.05


def label_values(mask: Image.Image) -> Image.Image:
    """Return a mask as one integer a pixel: a colour's hex code, or a grey's level, however it was saved."""
    if mask.mode.startswith("I") or mask.mode == "F":
        return Image.fromarray(np.asarray(mask).astype(np.int32))
    red, green, blue, alpha = np.moveaxis(np.asarray(mask.convert("RGBA"), np.int32), -1, 0)
    packed = np.where((red == green) & (green == blue), red, 1 << 24 | red << 16 | green << 8 | blue)
    return Image.fromarray(np.where(alpha < 128, -1, packed).astype(np.int32))


@contextmanager
def opened_mask(file: Path) -> Iterator[Image.Image]:
    """Yield a mask upright, with its values as they were saved. An error in the block is reported as the file's."""
    try:
        with opened(file.read_bytes()) as mask:
            yield upright(mask)
    except (InputError, OSError) as error:
        raise InputError(str(file), f"this mask cannot be read ({getattr(error, 'cause', error)})") from error


def check_shape(file: Path, size: tuple[int, int], picture_size: tuple[int, int]) -> None:
    if abs(size[0] * picture_size[1] / size[1] / picture_size[0] - 1) > SHAPE_TOLERANCE:
        raise InputError(str(file), "this mask has not the shape of its picture")


def _name(value: int) -> str:
    return "label-clear" if value < 0 else f"label-{value & 0xFFFFFF:06x}" if value >> 24 else f"label-{value}"


class Masks:
    """The masks of a folder's pictures. A mask has its picture's path and name, with any suffix and letter case."""

    def __init__(self, folder: Path, pictures: Path) -> None:
        if not folder.is_dir():
            raise InputError("masks", f"{folder} is not a folder")
        self._folder = folder.resolve()
        self._pictures = pictures
        if self._folder == pictures:
            raise InputError("masks", "the masks need a folder of their own")
        self._files = {self._stem(file, self._folder): file for file in pictures_in(self._folder)}
        self.parts: list[str] = []

    @staticmethod
    def _stem(file: Path, folder: Path) -> str:
        return str(file.relative_to(folder).with_suffix("")).casefold()

    def holds(self, file: Path) -> bool:
        """Return whether a file among the pictures is really one of the masks."""
        return not self._pictures.is_relative_to(self._folder) and file.parent.resolve().is_relative_to(self._folder)

    def file_of(self, picture: Path) -> Path | None:
        return self._files.get(self._stem(picture, self._pictures))

    def read(self, picture: Path, shape: tuple[int, int], size: int) -> NDArray[np.int32]:
        """Return the values (size, size) of a picture's mask, framed as the picture is.

        `shape` is its width and height.
        """
        if (file := self.file_of(picture)) is None:
            raise InputError(str(picture), f"it has no mask in {self._folder}")
        with opened_mask(file) as mask:
            values = label_values(mask)
        check_shape(file, values.size, shape)
        return np.asarray(Frame.candidates(*values.size)[0].view(values, size, Image.Resampling.NEAREST))

    def numbered(self, example: Example) -> Example:
        """Return the example with its mask's values turned into indices of `parts`, which grows as values are met."""
        assert example.labels is not None
        values, places = np.unique(example.labels, return_inverse=True)
        names = [_name(value) for value in values.tolist()]
        self.parts += [name for name in names if name not in self.parts]
        if len(self.parts) > MOST_PARTS:
            cause = f"with the mask of {example.name} there are more than {MOST_PARTS} labels"
            raise InputError("masks", f"{cause}; masks must have no smoothed edges, so JPEG will not do")
        return replace(example, labels=np.array([self.parts.index(name) for name in names], np.uint8)[places])
