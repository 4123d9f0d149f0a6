"""Tell the people of a picture apart, and keep an edit of one of them off the others.

A map of people (height, width) holds 0 where there is nobody, and elsewhere a person's number. The largest is 1.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from slotpaint.model.embedding import detect, embed
from slotpaint.model.filters import floats, mix, ramp, resize
from slotpaint.model.portraits import BACKGROUND, HAIR, Composite, Pixels, Subject
from slotpaint.model.pretrained.detr import CATEGORIES, Detector
from slotpaint.model.pretrained.sam2 import Sam
from slotpaint.model.transforms import scaled_shape


@dataclass(frozen=True)
class OutlineSettings:
    side: int = 768
    """SAM reads the picture as a square of this side, and the map is no larger."""
    sure: float = 0.7
    """A box is a person's if the detector gives that this probability."""
    most: int = 30
    same: float = 0.6
    """A mask that lies this much within another is of the same person, unless that other is of two."""
    covering: float = 0.2
    """New hair of this opacity lies over whoever is behind it."""
    portrait: float = 0.25
    """The box of a portrait's person covers at least this share of it."""


SETTINGS = OutlineSettings()


def by_size(people: NDArray[np.integer]) -> Pixels:
    """Return a map of people whose numbers may be in any order, with the largest as 1."""
    people = people.astype(np.uint8, copy=False)
    ranks = np.argsort(np.argsort(-np.array(Image.fromarray(people).histogram()[1:]), kind="stable"))
    return np.asarray(cv2.LUT(people, np.concatenate([[0], 1 + ranks]).astype(np.uint8)), np.uint8)


def _distinct(masks: Tensor) -> list[int]:
    """Return which of some masks (masks, cells), the surest first, are each of one further person."""
    shared = masks.float() @ masks.float().T
    areas = shared.diag()
    holds = shared > SETTINGS.same * areas
    same = holds | holds.T
    kept = list[int]()
    for number, held in enumerate(holds):
        # The detector often draws one more box around two people who touch.
        pairs = held & held[:, None] & ~same & (areas + areas[:, None] > SETTINGS.same * areas[number])
        if areas[number] and not pairs.any() and not same[number, kept].any():
            kept.append(number)
    return kept


def _boxes(detector: Detector, picture: Pixels) -> Tensor:
    """Return the boxes (people, 4) of a picture's people, the surest first."""
    found = detect(detector, picture)
    sureness, queries = found.probabilities[:, CATEGORIES.index("person")].topk(SETTINGS.most)
    return found.boxes[queries[sureness > SETTINGS.sure]]


def is_portrait(detector: Detector, picture: Pixels) -> bool:
    """Return whether a picture shows one person, from near by."""
    boxes = _boxes(detector, picture)
    return len(boxes) == 1 and bool((boxes[0, 2:] - boxes[0, :2]).prod() >= SETTINGS.portrait)


def outline_people(detector: Detector, sam: Sam, picture: Pixels) -> Pixels:
    """Return the map of a picture's people. DETR finds them, and SAM outlines them."""
    shape = scaled_shape(picture.shape, SETTINGS.side / max(picture.shape[:2]))
    if not len(boxes := _boxes(detector, picture)):
        return np.zeros(shape, np.uint8)
    embedding = embed(sam, picture, SETTINGS.side)
    corners = torch.tensor([[2, 3]])
    logits = torch.stack([sam.outline(embedding, box.view(1, 2, 2), corners).logits[0, -1].float() for box in boxes])
    each = [resize(logits[number].numpy(), shape) for number in _distinct(logits.flatten(1) > 0)]
    return by_size(np.argmax([np.zeros(shape, np.float32), *each], 0))


def sparing_others(base: Subject, pixels: Pixels, masks: Pixels) -> Composite:
    """Return an edit at the size of its base, with the other people as they were wherever no hair lies over them."""
    if base.others is None:
        return Composite(pixels, masks)
    spared = floats(base.others) * ramp(floats(masks[..., HAIR]), SETTINGS.covering, 0)
    return Composite(mix(pixels, base.pixels, spared), as_background(masks, spared))


def as_background(masks: Pixels, share: NDArray[np.floating]) -> Pixels:
    """Return masks in which the background has taken this `share` (height, width) of every other part."""
    taken, touched = masks.copy(), share > 0
    left = (masks[touched] * (1 - share[touched, None])).astype(np.uint8)
    left[:, BACKGROUND] += 255 - left.sum(1, dtype=np.uint8)
    taken[touched] = left
    return taken
