"""The slots of many pictures, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slotpaint.editing.results import Result
from slotpaint.errors import InputError, TooLarge

MAX_MASK_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class SlotArrays:
    """Each picture's slots, in the order of `decompose`. A picture with fewer than the others is padded with zeros."""

    vectors: NDArray[np.float32] = field(repr=False)
    """(pictures, slots, vector_size)"""
    masks: NDArray[np.float32] = field(repr=False)
    """(pictures, slots, height, width), from 0 to 1."""
    present: NDArray[np.bool_] = field(repr=False)
    """(pictures, slots): false for the padding."""
    concepts: NDArray[np.str_]
    """(pictures, slots): empty for the padding."""
    warnings: list[list[str]] = field(repr=False)
    """Those of each picture."""


def _mask_shape(size: int | tuple[int, int]) -> tuple[int, int]:
    shape = size if isinstance(size, tuple | list) else (size, size)
    if len(shape) != 2 or not all(isinstance(side, int | np.integer) and side >= 1 for side in shape):
        raise InputError("size", "give a side or (height, width), in whole pixels")
    return int(shape[0]), int(shape[1])


def slot_arrays(opened: Iterable[Result], size: int | tuple[int, int] | None) -> SlotArrays:
    """Gather one or more opened pictures, and keep none of their pixels. With no `size`, masks have the pictures'."""
    shape = None if size is None else _mask_shape(size)
    rows = []
    warnings = []
    most = 0
    for number, result in enumerate(opened):
        own = (result.image.height, result.image.width)
        height, width = shape = shape or own
        if size is None and own != shape:
            raise InputError("size", f"images[{number}] is {own} and those before it are {shape}; give the masks' size")
        most = max(most, len(result.slots))
        if 4 * (number + 1) * most * height * width > MAX_MASK_BYTES:
            raise TooLarge("size", f"the masks would pass {MAX_MASK_BYTES / 2**30:g} GiB; give a smaller size")
        masks = [slot.mask.resize((width, height), Image.Resampling.BILINEAR) for slot in result.slots if slot.mask]
        vectors = np.array([slot.vector for slot in result.slots], np.float32)
        rows.append((vectors, np.array(masks), [slot.concept or "" for slot in result.slots]))
        warnings.append(result.warnings)

    arrays = SlotArrays(
        vectors=np.zeros((len(rows), most, vectors.shape[1]), np.float32),
        masks=np.zeros((len(rows), most, height, width), np.float32),
        present=np.array([np.arange(most) < len(concepts) for *_, concepts in rows]),
        concepts=np.array([concepts + [""] * (most - len(concepts)) for *_, concepts in rows]),
        warnings=warnings,
    )
    for number, (vectors, levels, concepts) in enumerate(rows):
        arrays.vectors[number, : len(concepts)] = vectors
        arrays.masks[number, : len(concepts)] = levels / np.float32(255)
    return arrays
