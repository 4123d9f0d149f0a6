"""Training views for the reader: labelled pictures, moved, recoloured, cropped and pasted together.

Pasting keeps the masks exact, and makes the cases that a collection lacks: hair against a wall of its own colour,
a head that is small or tilted, two people, nobody.
"""

import math
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from slotpaint.model.families.portraits.geometry import CLOSE_UP, NEARER, mirrored
from slotpaint.model.filters import blur, floats, levels, mix, ramp, resize, scaled
from slotpaint.model.portraits import BACKGROUND, HAIR, Floats, Pixels
from slotpaint.model.transforms import MIRROR, Transform, apply, fit_similarity, inverse, scale_of, similarity, warp
from slotpaint.training.recipes.portraits.labels import Labelled

Item = TypeVar("Item")
SIDE = 280
HAIR_COLOURS = np.array(
    [(0.78, 0.63, 0.42), (0.62, 0.47, 0.3), (0.88, 0.78, 0.6), (0.55, 0.25, 0.12), (0.33, 0.2, 0.12), (0.1, 0.08, 0.07)]
)
LUMA = np.array([0.3, 0.59, 0.11], np.float32)


@dataclass(frozen=True, eq=False)
class View:
    picture: Pixels
    masks: Floats
    heads: list[Transform]
    """The transform from each head's coordinates to the view's pixels."""
    landmarks: Floats | None
    """The first head's landmarks, if this is its close-up."""


class Collection:
    """Labelled pictures, which can be drawn with the head in any place."""

    def __init__(self, pictures: list[Labelled], template: Floats) -> None:
        self.template = template
        self.whole = [picture for picture in pictures if picture.whole]
        self.partial = [picture for picture in pictures if len(picture.landmarks) and not picture.whole]
        self.scenery = [picture for picture in pictures if not len(picture.landmarks)]
        self.by_hair = [picture for picture in self.whole for _ in range(1 + min(int(self.hair_area(picture) / 4), 3))]
        """The whole pictures, with those of much hair repeated: they are rarer, and harder."""

    def hair_area(self, person: Labelled) -> float:
        """Return the area of a person's hair, in square head units."""
        return float(
            person.masks[..., HAIR].sum() / 255 / scale_of(fit_similarity(self.template, person.landmarks)) ** 2
        )

    def place(self, person: Labelled, head: Transform, side: int, flip: bool) -> tuple[Floats, Floats, Floats, Floats]:
        """Warp a person so that their head lies at `head` in a square of `side` pixels.

        Return the colours, the masks, the area that the picture covers, and the landmarks in head coordinates.
        """
        own = fit_similarity(self.template, person.landmarks)
        landmarks = apply(inverse(own), person.landmarks)
        transform = own @ (MIRROR if flip else np.eye(3)) @ inverse(head)
        shape = (side, side)
        inside = warp(np.full(person.picture.shape[:2], 255, np.uint8), transform, shape)
        colours, masks = (floats(warp(maps, transform, shape, None)) for maps in (person.picture, person.masks))
        return colours, masks, floats(inside), mirrored(self.template, landmarks) if flip else landmarks


def pick(rng: Generator, items: list[Item]) -> Item:
    return items[rng.integers(len(items))]


def random_crop(rng: Generator, head: Transform, side: int) -> Floats:
    """Return the mask (side, side) of a rectangle around the head, as tight as people crop."""
    left = -rng.uniform(1.5, 3)
    top = -rng.uniform(1.2, 2.6)
    right = rng.uniform(1.5, 3)
    bottom = rng.uniform(1.9, 3.5)
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    placed = apply(head @ similarity(1, rng.normal(0, 0.08)), corners).round().astype(np.int32)
    return floats(cv2.fillConvexPoly(np.zeros((side, side), np.uint8), placed, (255,)))


def regraded(rng: Generator, colours: Floats) -> Floats:
    """Return the colours as other light and another camera might give them."""
    saturation = 0 if rng.random() < 0.05 else rng.uniform(0.6, 1.2)
    matrix = (saturation * np.eye(3) + (1 - saturation) * LUMA[:, None]) * np.exp(rng.normal(0, 0.06, 3))
    lit = (colours @ (matrix * rng.uniform(0.7, 1.15)).astype(np.float32)).clip(0, 1)
    return np.asarray(lit ** np.float32(np.exp(rng.normal(0, 0.2))))


def _dyed(rng: Generator, colours: Floats, hair: Floats) -> Floats:
    """Return the picture with its hair in a random natural colour, and its shading kept."""
    light = colours @ LUMA + 0.03
    shading = (light / ((light * hair).sum() / (hair.sum() + 1e-3) + 1e-3)) ** rng.uniform(0.4, 0.8)
    dye = HAIR_COLOURS[rng.integers(len(HAIR_COLOURS))] * np.exp(rng.normal(0, 0.07, 3) + rng.normal(0, 0.1))
    return mix(colours, (shading[..., None] * dye).clip(0, 1).astype(np.float32), hair**2)


def _wall(rng: Generator, collection: Collection, like: Floats) -> Floats:
    """Return a background: scenery, sharp or blurred, which may be dark or of the colour `like`."""
    if collection.scenery and rng.random() < 0.7:
        scenery = pick(rng, collection.scenery).picture
        side = int(min(scenery.shape[:2]) * rng.uniform(0.3, 1))
        top, left = (rng.integers(length - side + 1) for length in scenery.shape[:2])
        wall = blur(
            floats(resize(scenery[top : top + side, left : left + side], (SIDE, SIDE))), rng.choice([0.4, 2, 6])
        )
    else:
        wall = resize((rng.random(3) + rng.normal(0, 0.06, (3, 3, 1))).astype(np.float32), (SIDE, SIDE))
    if (kind := rng.random()) < 0.3:
        wall = wall * rng.uniform(0.02, 0.3)
    elif kind < 0.55:
        wall = like * rng.uniform(0.7, 1.3) + (wall - wall.mean((0, 1))) * rng.uniform(0, 0.4)
    return np.asarray(wall.clip(0, 1), np.float32)


def _person(rng: Generator, collection: Collection, head: Transform) -> tuple[Floats, Floats, Floats, Floats]:
    """Return what `Collection.place` does, for a random person who may get other hair or another background."""
    partial = bool(collection.partial) and rng.random() < 0.2
    person = pick(rng, collection.partial if partial else collection.by_hair)
    colours, masks, inside, landmarks = collection.place(person, head, SIDE, rng.random() < 0.5)
    if not partial:
        if rng.random() < 0.2:
            wig, parts, reach, _ = collection.place(pick(rng, collection.by_hair), head, SIDE, rng.random() < 0.5)
            alpha = ramp(parts[..., HAIR], 0.3, 0.9) * reach
            colours = mix(colours, wig, alpha)
            masks = scaled(masks, 1 - alpha)
            masks[..., HAIR] += alpha
        if rng.random() < 0.4:
            colours = _dyed(rng, colours, masks[..., HAIR])
        if rng.random() < 0.45:
            like = scaled(colours, masks[..., HAIR]).sum((0, 1)) / (masks[..., HAIR].sum() + 1)
            colours = mix(colours, _wall(rng, collection, like), ramp(masks[..., BACKGROUND], 0, 0.8))
        if rng.random() < 0.35:
            inside = inside * random_crop(rng, head, SIDE)
    return regraded(rng, colours), masks, inside, landmarks


def _wide_head(rng: Generator) -> Transform:
    unit = math.exp(rng.uniform(math.log(5), math.log(100)))
    x, y = SIDE / 2 + rng.uniform(-1, 1, 2) * max(SIDE / 2 - 1.5 * unit, 25)
    return similarity(unit, rng.normal(0, 0.25), x, y - 0.3 * unit)


def random_view(rng: Generator, collection: Collection, close_up_side: int) -> View:
    """Return a random view. Most are close-ups at the scale that they are read at, and the rest whole pictures."""
    close = rng.random() < 0.62
    if close:
        unit = close_up_side / rng.choice([CLOSE_UP.span, NEARER.span]) * math.exp(rng.normal(0, 0.1))
        x = rng.normal(SIDE / 2, 14)
        y = rng.uniform(0.25, 0.5) * SIDE
        heads = [similarity(unit, rng.normal(0, 0.08), x, y)]
    else:
        heads = [_wide_head(rng) for _ in range(rng.choice(3, p=[0.12, 0.58, 0.3]))]
        if len(heads) == 2 and np.linalg.norm((heads[0] - heads[1])[:2, 2]) < 2 * (heads[0] + heads[1])[0, 0]:
            heads.pop()
    grey = close and rng.random() < 0.7
    picture = np.full((SIDE, SIDE, 3), 0.5, np.float32) if grey else _wall(rng, collection, rng.random(3, np.float32))
    masks = np.zeros((SIDE, SIDE, collection.whole[0].masks.shape[-1]), np.float32)
    landmarks = None
    masks[..., BACKGROUND] = 1
    # The upper head is drawn first, so that its body cannot cover the other's face.
    heads.sort(key=lambda head: head[1, 2])
    for number, head in enumerate(heads):
        colours, parts, alpha, shape = _person(rng, collection, head)
        if number:
            alpha = alpha * (1 - parts[..., BACKGROUND])
        picture = mix(picture, colours, alpha)
        masks = masks + scaled(parts - masks, alpha)
        landmarks = apply(head, shape) if close else None
    picture = blur(picture, rng.choice([0.1, 0.1, 0.6, 1.1]))
    picture += rng.standard_normal((SIDE, SIDE, 1), np.float32) * np.float32(rng.uniform(0, 0.012))
    return View(levels(picture), masks, heads, landmarks)
