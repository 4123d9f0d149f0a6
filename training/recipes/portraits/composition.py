"""Teach the layout decoder and the painter, with no labels beyond the masks.

Another picture's hair is laid over a picture and taken off again, and the networks are asked for the picture back.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.families.portraits.anatomy import ABOVE_JAW, GRID, Y, face_hull
from slotpaint.model.families.portraits.baring import bared
from slotpaint.model.families.portraits.geometry import CANVAS
from slotpaint.model.families.portraits.layout import layout_prompt, to_tokens
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.painter import (
    SIDE,
    UNIT,
    Painter,
    draft,
    painter_inputs,
    part_colours,
    shares_beneath,
    smooth_layout,
)
from slotpaint.model.families.portraits.settings import CELLS
from slotpaint.model.filters import dilate, erode, fill, floats, levels, ramp, resize, scaled
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Pixels
from slotpaint.model.transforms import inverse, remap
from slotpaint.training.losses import Losses
from slotpaint.training.recipes.portraits.fitting import BATCH, collate
from slotpaint.training.recipes.portraits.labels import Labelled
from slotpaint.training.recipes.portraits.views import Collection, pick, random_crop, regraded

TO_CANVAS = inverse(CANVAS.to_head(SIDE))
SMALL = (CELLS, CELLS)
# A head with less hair than this, in square head units, is bald.
BALD = 0.5
IGNORED = -100
CROP = 128
MOST_PEOPLE = 250
# The painter's batches are cropped from the latest drafts, and each batch adds a few new ones.
POOL_SIZE = 64
NEW_DRAFTS = 2


@dataclass(frozen=True, eq=False)
class AlignedPortrait:
    """A labelled picture on the canvas. The maps are bytes."""

    colours: Pixels
    masks: Pixels
    inside: Pixels
    face: Pixels
    hidden: Pixels
    """The area that removing its hair would leave bare."""
    bald: bool


def _portrait(collection: Collection, person: Labelled, flip: bool) -> AlignedPortrait:
    """Align a person's head on the canvas, mirrored if `flip`."""
    colours, masks, inside, shape = collection.place(person, TO_CANVAS, SIDE, flip)
    hidden = bared(masks[..., HAIR] * inside, masks[..., BACKGROUND])
    maps = (colours, masks, inside, face_hull(shape), hidden)
    return AlignedPortrait(*map(levels, maps), collection.hair_area(person) < BALD)  # type: ignore[call-arg, arg-type]


class Cases:
    """Makes random training examples for the layout decoder and the painter."""

    def __init__(self, collection: Collection, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

        drawn = {
            person: [_portrait(collection, person, flip) for flip in (False, True)]
            for person in collection.whole[:MOST_PEOPLE]
        }
        self.portraits = [portrait for pair in drawn.values() for portrait in pair]
        self.by_hair = [portrait for person in collection.by_hair for portrait in drawn.get(person, [])]
        self.bald = [portrait for portrait in self.portraits if portrait.bald]

    def _bent(self, maps: NDArray[np.uint8], strength: float, side: int = SIDE) -> Floats:
        """Warp maps by a random smooth field of about `strength` head units, which is larger below the jaw."""
        noise = cv2.resize(self.rng.standard_normal((7, 7, 2), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
        growth = np.broadcast_to(0.5 + ramp(CANVAS.places(side)[1], 0.5, 2.5), (side, side))
        return floats(
            remap(maps, resize(GRID, (side, side)) + scaled(np.asarray(noise, np.float32), strength * UNIT * growth))
        )

    def _covering(self, most: int) -> Pixels:
        """Return the area that up to `most` random heads of hair hide between them."""
        return np.asarray(np.max([pick(self.rng, self.by_hair).hidden for _ in range(self.rng.integers(most) + 1)], 0))

    def _in_front(self, skin: Floats, face: Floats) -> Floats:
        """Return skin that stays in front of the hair, on random sides of the head.

        Long hair often hangs behind the jaw and the neck, and then the bared area ends at their outline.
        """
        x, y = CANVAS.places(len(skin))
        sides = np.where(x < 0, *(self.rng.random(2) < 0.5))
        neck = (abs(x) < 1.05) * ramp(y, 1.2, 1.4) * ramp(y - self.rng.uniform(1.9, 3), 0.2, 0)
        return np.asarray(ramp(skin, 0.7, 1) * np.maximum(face * (y > 0.2), neck) * sides, np.float32)

    def _reach(self, inside: Floats) -> Floats:
        """Return the area of the canvas that a picture covers, often after a tighter random crop."""
        crop = resize(random_crop(self.rng, TO_CANVAS, SIDE), inside.shape) if self.rng.random() < 0.4 else 1
        return np.asarray((inside * crop > 0.99), np.float32)

    def layout(self) -> tuple[Tensor, Tensor]:
        """Return the decoder's prompt and the true cells (CELLS, CELLS) of one example."""
        rng = self.rng
        side = 2 * CELLS
        no_donor = bool(self.bald) and rng.random() < 0.1
        portrait = pick(rng, self.bald if no_donor else self.by_hair if rng.random() < 0.4 else self.portraits)
        maps = np.dstack([portrait.masks, portrait.inside, portrait.face])
        truth, inside, face = np.split(resize(self._bent(maps, 0.07, side), SMALL), [-2, -1], -1)
        inside = inside[..., 0]
        face = face[..., 0]
        hidden = resize(self._bent(self._covering(2), 0.12, side), SMALL) * (
            1 - erode(face, 2) * (resize(ramp(Y, -0.4, -0.1), (CELLS, 1)))
        )
        known = (1 - hidden * (1 - self._in_front(truth[..., FACE], face))) * self._reach(inside)

        # Where the true hair is, the edited picture would show the background, or whatever else is nearest.
        beneath = truth.copy()
        beneath[..., HAIR] = 0
        parts = truth.shape[-1]
        nearest = fill(beneath, beneath.sum(-1) > 0.5) + 0.3 * (np.arange(parts) == BACKGROUND) * truth[..., [HAIR]]
        shown = beneath + scaled(np.eye(parts, dtype=np.float32)[nearest.argmax(-1)], truth[..., HAIR])

        # The donor is this very head, made to fit it less well.
        misfit = self._bent(
            levels(resize(np.ascontiguousarray(truth[..., [HAIR, FACE]]), (SIDE, SIDE))), rng.uniform(0.02, 0.09), CELLS
        )
        reach = self._reach(inside)
        hair = misfit[..., 0] * reach
        above_jaw = resize(ABOVE_JAW.copy(), SMALL)
        skin = misfit[..., 1] * reach * above_jaw
        if rng.random() < 0.5:
            other = floats(resize(pick(rng, self.portraits).masks, SMALL))
            hair *= 1 - (1 - other[..., BACKGROUND] - other[..., HAIR]) * (1 - above_jaw)
        if no_donor:
            hair = 0 * hair
            skin = 0 * skin
            reach = np.ones_like(reach)
        labelled = (inside > 0.99) & (truth.sum(-1) > 0.8)
        cells = np.where(labelled, truth.argmax(-1), IGNORED)
        prompt = layout_prompt(shown, known, face, hair, skin, 1 - reach)
        return prompt, torch.from_numpy(cells)

    def painting(self) -> "Painting":
        """Return one example for the painter, on the whole canvas."""
        rng = self.rng
        portrait = pick(rng, self.portraits)
        colours = regraded(rng, floats(portrait.colours))
        inside = floats(portrait.inside)
        masks = floats(portrait.masks)
        hole = np.maximum(self._bent(self._covering(3), 0.15) > 0.5, floats(portrait.hidden) * (rng.random() < 0.8))
        face = floats(portrait.face)
        hole = hole * (erode(self._in_front(masks[..., FACE], face), 1) < 0.5)
        hole = np.maximum(hole * (1 - erode(face, 0.2 * UNIT) * (Y > -0.2)), masks[..., HAIR] > 0.3)
        reach = self._reach(inside)
        known = ((1 - hole) * reach).astype(np.float32)
        cells = resize(masks, SMALL).argmax(-1)
        shares = shares_beneath(smooth_layout(cells, masks.shape[-1]), masks, known)
        drafted = draft(colours, known, shares, part_colours(colours, masks, erode(known, 1), face))
        scored = hole * reach * (1 - dilate(masks[..., HAIR] > 0.15, 1)) * (masks.sum(-1) > 0.8)
        # A wall's pattern cannot be guessed, and a fault on the skin is the first that one sees.
        scored = scored * (0.25 + 0.75 * dilate(masks[..., FACE], 2))
        inputs = painter_inputs(drafted, known, shares, masks[..., HAIR], face)
        return Painting(inputs, torch.from_numpy(colours).permute(2, 0, 1), torch.from_numpy(scored).float()[None])


class Painting(NamedTuple):
    """An example for the painter. Each field is (bands, height, width), or a batch of them."""

    inputs: Tensor
    truth: Tensor
    scored: Tensor
    """Each pixel's weight in the loss."""

    def cropped(self, rng: Generator) -> "Painting":
        """Return a crop around a random pixel that is scored."""
        places = (self.scored[0, ::4, ::4] > rng.choice([0.1, 0.5])).nonzero()
        centre = 4 * places[rng.integers(len(places))] if len(places) else torch.tensor([SIDE // 2] * 2)
        top, left = (centre - CROP // 2 + torch.from_numpy(rng.integers(-24, 24, 2))).clamp(0, SIDE - CROP).tolist()
        return Painting(*(maps[:, top : top + CROP, left : left + CROP] for maps in self))


def layout_losses(model: PortraitModel, cases: Cases) -> Losses:
    """Return the cross-entropies of the transformer and of its sketch on a new batch."""
    prompts, cells = collate([cases.layout() for _ in range(BATCH)], model.device)
    condition = model.condition(prompts, torch.ones(prompts.shape[:2], dtype=torch.bool, device=model.device))
    assert condition.bias is not None
    tokens = to_tokens(cells)
    sketched = condition.bias.detach().argmax(-1)
    # Decoding feeds the transformer its own guesses, so some of what it is shown here is the sketch's.
    guessed = (tokens == IGNORED) | (torch.rand(*tokens.shape[:2], 1, device=model.device) < 0.3)
    logits = model.transformer(condition, torch.where(guessed, sketched, tokens))
    return {
        "layout": 5 * F.cross_entropy(logits.flatten(0, 2), tokens.flatten()),
        "sketch": 5 * F.cross_entropy(condition.bias.flatten(0, 2), tokens.flatten()),
    }


class PaintingPool:
    """Makes the painter's batches. A draft is slower to make than to train on, so each is cropped many times."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases

        self._pool = list[Painting]()

    def batch(self, device: torch.device) -> Painting:
        rng = self._cases.rng
        self._pool = [*self._pool, *(self._cases.painting() for _ in range(NEW_DRAFTS))][-POOL_SIZE:]
        crops = [pick(rng, self._pool).cropped(rng) for _ in range(BATCH)]
        return Painting(*collate(crops, device))


def painter_losses(painter: Painter, batch: Painting) -> Losses:
    """Return the errors of the colours and of their slopes. The latter keeps edges from being smeared."""
    error = (painter(batch.inputs) - batch.truth) * batch.scored
    weight = batch.scored.sum() + 1
    pooled = F.avg_pool2d(error, 2)
    slopes = pooled.diff(dim=2).abs().sum() + pooled.diff(dim=3).abs().sum()
    return {"colours": 5 * error.abs().sum() / weight, "slopes": 10 * slopes / weight}
