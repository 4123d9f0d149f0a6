"""Turn whatever a Python program gives as a picture into a standardised one.

A string is a path here, so text from a request must never be passed in: the server decodes its uploads itself.
"""

import os
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.coordinates import Bounds, checked_frame
from slotpaint.errors import InputError, within
from slotpaint.imaging.pictures import check_size, read_picture, standardise

BAND_COUNTS = (1, 3, 4)
# Resizing and networks leave floats a little outside their range, by up to this share of it.
OVERSHOOT = 0.05
# Floats that pass 1 but not this are more likely normalised than a nearly black picture from 0 to 255.
LEAST_BRIGHTEST_LEVEL = 16


@runtime_checkable
class ArrayLike(Protocol):
    def __array__(self) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Framed:
    """A picture, and the square of it that a drawn model is to read, in place of the one that the model would find."""

    picture: "Picture"
    frame: Bounds
    """Left, top, right and bottom in fractions of the picture, which it may pass. It is widened to a square."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "frame", checked_frame(self.frame))


Picture = Image.Image | str | os.PathLike[str] | bytes | bytearray | memoryview | Tensor | ArrayLike | Framed
"""A Pillow image, a path, a file's bytes, an array or a tensor. Any of them can be `Framed`."""


def frame_of(given: Picture) -> Bounds | None:
    return given.frame if isinstance(given, Framed) else None


def with_frame(picture: Picture, frame: Bounds | None) -> Picture:
    return picture if frame is None else Framed(picture, frame)


def as_picture(given: Picture) -> Image.Image:
    """Return an upright sRGB copy of a picture in any of its forms, or raise an `InputError`."""
    if isinstance(given, Framed):
        return as_picture(given.picture)
    if isinstance(given, Image.Image):
        return standardise(given)
    if (data := file_content(given)) is not None:
        return read_picture(data)
    if isinstance(given, Tensor):
        # NumPy has no bfloat16.
        given = (given.float() if given.is_floating_point() else given).numpy(force=True)
    if not isinstance(given, ArrayLike):
        kinds = "a path, a file's bytes, a Pillow image, an array or a tensor"
        raise InputError("image", f"give {kinds}, not {type(given).__name__}")
    if isinstance(shown := getattr(given, "image", None), Image.Image):
        # A result's array would lack its resolution and its colour space.
        return standardise(shown)
    pixels = _bands_last(np.asarray(given))
    check_size(pixels.shape[1], pixels.shape[0])
    levels = _levels(pixels)
    return standardise(Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels))


def as_pictures(field: str, given: Iterable[Picture]) -> Iterator[Image.Image]:
    """Convert one or more pictures as they are needed. They may be one array or tensor with four dimensions."""
    return (picture for picture, _ in as_framed_pictures(field, given))


def as_framed_pictures(field: str, given: Iterable[Picture]) -> Iterator[tuple[Image.Image, Bounds | None]]:
    """Do as `as_pictures` does, and also yield the frame that each was given."""
    is_one = isinstance(given, str | bytes | bytearray | memoryview) or not isinstance(given, Iterable)
    if is_one or getattr(given, "ndim", 4) in (0, 2, 3):
        raise InputError(field, "give a list of pictures, or an array or tensor with four dimensions")
    number = None
    for number, each in enumerate(given):
        with within(f"{field}[{number}]"):
            picture = as_picture(each)
        yield picture, frame_of(each)
    if number is None:
        raise InputError(field, "give at least one")


def file_content(given: Picture) -> bytes | None:
    """Return the bytes of a picture that was given as a path or as bytes, and None for any other."""
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if not isinstance(given, str | os.PathLike):
        return None
    try:
        return Path(given).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        shortened = reprlib.Repr()
        shortened.maxstring = 200
        reason = getattr(error, "strerror", None) or error
        raise InputError("image", f"cannot read the file {shortened.repr(os.fspath(given))}: {reason}") from error


def _bands_last(array: NDArray[Any]) -> NDArray[Any]:
    """Return (height, width, bands), from that, (bands, height, width), (height, width) or a batch of one."""
    shape = array.shape
    if array.ndim == 4:
        if len(array) != 1:
            raise InputError("image", f"the shape {shape} is a batch; give one picture, or use `encode` for many")
        array = array[0]
    if array.ndim == 2:
        return array[..., None]
    first, last = (array.ndim == 3 and array.shape[axis] in BAND_COUNTS for axis in (0, -1))
    if first and last:
        raise InputError("image", f"in the shape {shape}, the bands could be first or last; give a Pillow image")
    if not (first or last):
        layouts = "(height, width), (height, width, bands) or (bands, height, width), with 1, 3 or 4 bands"
        raise InputError("image", f"the shape must be {layouts}, not {shape}")
    return np.moveaxis(array, 0, -1) if first else array


def _levels(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    white = _white(pixels)
    levels: NDArray[np.uint8] = (pixels.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
    return levels


def _white(pixels: NDArray[Any]) -> int:
    """Return the value that stands for white."""
    kind = pixels.dtype.kind
    if kind not in "buif":
        raise InputError("image", f"its values must be real numbers, not {pixels.dtype}")
    if kind == "b":
        return 1
    if kind == "u" and pixels.dtype.itemsize == 2:
        return 65535
    low = float(pixels.min())
    high = float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise InputError("image", "some of its values are NaN or infinite")
    if kind != "f":
        if low < 0 or high > 255:
            raise InputError("image", f"integers must be from 0 to 255, or be uint16; these are {low:g} to {high:g}")
        return 255
    white = 255 if high >= LEAST_BRIGHTEST_LEVEL else 1
    if low < -OVERSHOOT * white or high > (1 + OVERSHOOT) * white:
        advice = "Undo any normalisation: for -1 to 1, give (image + 1) / 2"
        raise InputError("image", f"floats must span 0 to 1, or 0 to 255; these are {low:.3g} to {high:.3g}. {advice}")
    return white
