"""Read true masks, as label images or as COCO's panoptic annotations."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ValidationError

from slotpaint.errors import InputError
from slotpaint.imaging.files import pictures_in
from slotpaint.training.data.masks import Masks, label_values, opened_mask

IGNORED = -1
# PASCAL VOC's index for the rim of an object.
VOID = 255
MOST_LABELS = 1000


class _Segment(BaseModel):
    id: int
    category_id: int
    iscrowd: bool = False


class _Annotation(BaseModel):
    image_id: int | str
    file_name: str
    segments_info: list[_Segment]


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int
    isthing: bool = True


class _Panoptic(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def _numbered(mask: Image.Image) -> NDArray[np.int64]:
    """Number a label image's values from 1. Black and transparent pixels are the background."""
    values = np.asarray(label_values(mask)).clip(0)
    found, places = np.unique(values, return_inverse=True)
    if len(found) > MOST_LABELS:
        raise InputError("masks", f"it has over {MOST_LABELS:,} labels; masks must have no smoothed edges")
    labels: NDArray[np.int64] = places.reshape(values.shape) + (found[0] > 0)
    if mask.mode == "P" and np.count_nonzero(found) > 1:
        labels[np.asarray(mask) == VOID] = IGNORED
    return labels


@dataclass(frozen=True)
class Truth:
    """A picture's file, and that of its true masks."""

    picture: Path
    mask: Path
    things: dict[int, bool] | None = None
    """The ids of a panoptic mask's objects, each with whether it is a crowd."""

    def labels(self) -> NDArray[np.int64]:
        """Return each pixel's object from 1 up, 0 for the background, or `IGNORED`."""
        with opened_mask(self.mask) as mask:
            if self.things is None:
                return _numbered(mask)
            ids = np.asarray(mask.convert("RGB"), np.int64) @ (1, 2**8, 2**16)
        labels = np.zeros_like(ids, np.int64)
        for number, (id, is_crowd) in enumerate(self.things.items(), 1):
            labels[ids == id] = IGNORED if is_crowd else number
        return labels


def _panoptic(folder: Path, file: Path) -> list[Truth]:
    try:
        coco = _Panoptic.model_validate_json(file.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError("masks", f"{file} is not in COCO's panoptic format ({where}: {first['msg']})") from error
    if not (masks := file.with_suffix("")).is_dir():
        raise InputError("masks", f"the PNGs of {file.name} must be beside it, in the folder {masks.name}")
    files = {picture.name: picture for picture in pictures_in(folder)}
    pictures = {image.id: files.get(Path(image.file_name).name) for image in coco.images}
    stuff = {category.id for category in coco.categories if not category.isthing}
    return [
        Truth(
            picture,
            masks / annotation.file_name,
            {each.id: each.iscrowd for each in annotation.segments_info if each.category_id not in stuff},
        )
        for annotation in coco.annotations
        if (picture := pictures.get(annotation.image_id))
    ]


def true_masks(images: str | os.PathLike[str] | None, masks: str | os.PathLike[str]) -> list[Truth]:
    """List the pictures in the folder `images` that have true masks, in the order of their names."""
    if images is None or not (folder := Path(images).expanduser().resolve()).is_dir():
        raise InputError("images", "name the folder of the pictures that the masks are of")
    if (path := Path(masks).expanduser()).is_file():
        truths = _panoptic(folder, path)
    else:
        known = Masks(path, folder)
        pictures = (picture for picture in pictures_in(folder) if not known.holds(picture))
        truths = [Truth(picture, mask) for picture in pictures if (mask := known.file_of(picture))]
    if not truths:
        raise InputError("masks", f"{path} has no mask for any picture in {folder}; a mask has its picture's name")
    return sorted(truths, key=lambda truth: truth.picture)
