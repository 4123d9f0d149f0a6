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

from slotpaint.model.families.photo.alignment import remap
from slotpaint.model.families.photo.filters import dilate, erode, fill, floats, levels, ramp, scaled
from slotpaint.model.families.photo.geometry import CANVAS, inverse, resize
from slotpaint.model.families.photo.layout import layout_prompt, to_tokens
from slotpaint.model.families.photo.network import PhotoSlate
from slotpaint.model.families.photo.painter import (
    SIDE,
    UNIT,
    Painter,
    draft,
    painter_inputs,
    part_colours,
    shares_beneath,
    smooth_layout,
)
from slotpaint.model.families.photo.settings import CELLS
from slotpaint.model.families.photo.swapping import ABOVE_JAW, GRID, Y, bared, face_hull
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Floats, Pixels
from slotpaint.training.recipes.photo.labels import Labelled
from slotpaint.training.recipes.photo.views import Collection, random_crop, regraded

TO_CANVAS = inverse(CANVAS.to_head(SIDE))
SMALL = (CELLS, CELLS)
# A head with less hair than this, in square head units, is bald.
BALD = 0.5
IGNORED = -100
CROP = 128


@dataclass(frozen=True, eq=False)
class Sitter:
    """A labelled picture on the canvas. The maps are bytes."""

    colours: Pixels
    masks: Pixels
    inside: Pixels
    face: Pixels
    hidden: Pixels
    """What its hair would leave bare."""
    bald: bool


def _sitter(collection: Collection, person: Labelled, flip: bool) -> Sitter:
    colours, masks, inside, shape = collection.place(person, TO_CANVAS, SIDE, flip)
    hidden = bared(masks[..., HAIR] * inside, masks[..., BACKGROUND])
    maps = (colours, masks, inside, face_hull(shape), hidden)
    return Sitter(*map(levels, maps), collection.hair_area(person) < BALD)  # type: ignore[call-arg, arg-type]


class Cases:
    """Random examples for both networks."""

    def __init__(self, collection: Collection, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        most = 250
        drawn = {
            person: [_sitter(collection, person, flip) for flip in (False, True)] for person in collection.whole[:most]
        }
        self.sitters = [sitter for pair in drawn.values() for sitter in pair]
        self.wigs = [sitter for person in collection.by_hair for sitter in drawn.get(person, [])]
        self.bald = [sitter for sitter in self.sitters if sitter.bald]

    def _pick(self, sitters: list[Sitter]) -> Sitter:
        return sitters[self.rng.integers(len(sitters))]

    def _bent(self, maps: NDArray[np.uint8], strength: float, side: int = SIDE) -> Floats:
        """Moved by a random smooth field of about `strength` head units, which is larger below the jaw."""
        noise = cv2.resize(self.rng.standard_normal((7, 7, 2), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
        growth = np.broadcast_to(0.5 + ramp(CANVAS.places(side)[1], 0.5, 2.5), (side, side))
        return floats(
            remap(maps, resize(GRID, (side, side)) + scaled(np.asarray(noise, np.float32), strength * UNIT * growth))
        )

    def _covering(self, most: int) -> Pixels:
        """What up to `most` heads of hair hide between them."""
        return np.asarray(np.max([self._pick(self.wigs).hidden for _ in range(self.rng.integers(most) + 1)], 0))

    def _in_front(self, skin: Floats, face: Floats) -> Floats:
        """Long hair often hangs behind the jaw and the neck, and then the bared area ends at their outline."""
        x, y = CANVAS.places(len(skin))
        sides = np.where(x < 0, *(self.rng.random(2) < 0.5))
        neck = (abs(x) < 1.05) * ramp(y, 1.2, 1.4) * ramp(y - self.rng.uniform(1.9, 3), 0.2, 0)
        return np.asarray(ramp(skin, 0.7, 1) * np.maximum(face * (y > 0.2), neck) * sides, np.float32)

    def _reach(self, inside: Floats) -> Floats:
        """A picture's reach, which is often cropped tighter."""
        crop = resize(random_crop(self.rng, TO_CANVAS, SIDE), inside.shape) if self.rng.random() < 0.4 else 1
        return np.asarray((inside * crop > 0.99), np.float32)

    def layout(self) -> tuple[Tensor, Tensor, Tensor]:
        """The decoder's prompt, the true cells (CELLS, CELLS), and which of them the prompt leaves open."""
        rng = self.rng
        side = 2 * CELLS
        no_donor = bool(self.bald) and rng.random() < 0.1
        sitter = self._pick(self.bald if no_donor else self.wigs if rng.random() < 0.4 else self.sitters)
        maps = np.dstack([sitter.masks, sitter.inside, sitter.face])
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
        shown = np.eye(truth.shape[-1], dtype=np.float32)[
            (
                fill(beneath, beneath.sum(-1) > 0.5)
                + 0.3 * (np.arange(truth.shape[-1]) == BACKGROUND) * truth[..., [HAIR]]
            ).argmax(-1)
        ]
        shown = beneath + scaled(shown, truth[..., HAIR])

        # The donor is this very head, made to fit it less well.
        misfit = self._bent(
            levels(resize(np.ascontiguousarray(truth[..., [HAIR, FACE]]), (SIDE, SIDE))), rng.uniform(0.02, 0.09), CELLS
        )
        reach = self._reach(inside)
        hair = misfit[..., 0] * reach
        skin = misfit[..., 1] * reach * resize(ABOVE_JAW.copy(), SMALL)
        if rng.random() < 0.5:
            other = floats(resize(self._pick(self.sitters).masks, SMALL))
            hair *= 1 - (1 - other[..., BACKGROUND] - other[..., HAIR]) * (1 - resize(ABOVE_JAW.copy(), SMALL))
        if no_donor:
            hair = 0 * hair
            skin = 0 * skin
            reach = np.ones_like(reach)
        labelled = (inside > 0.99) & (truth.sum(-1) > 0.8)
        cells = np.where(labelled, truth.argmax(-1), IGNORED)
        open_cells = labelled & ((known < 0.9) | (truth[..., HAIR] > 0.1)) & (hair < 0.5)
        prompt = layout_prompt(shown, known, face, hair, skin, 1 - reach)
        return prompt, torch.from_numpy(cells), torch.from_numpy(open_cells)

    def painting(self) -> "Painting":
        """Of the whole canvas."""
        sitter = self._pick(self.sitters)
        rng = self.rng
        colours = regraded(rng, floats(sitter.colours))
        inside = floats(sitter.inside)
        masks = floats(sitter.masks)
        hole = np.maximum(self._bent(self._covering(3), 0.15) > 0.5, floats(sitter.hidden) * (rng.random() < 0.8))
        face = floats(sitter.face)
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
    """Each is (bands, height, width), or a batch of them."""

    inputs: Tensor
    truth: Tensor
    scored: Tensor
    """Each pixel's weight in the loss."""

    def cropped(self, rng: Generator) -> "Painting":
        """Around a random pixel that is scored."""
        places = (self.scored[0, ::4, ::4] > rng.choice([0.1, 0.5])).nonzero()
        centre = 4 * places[rng.integers(len(places))] if len(places) else torch.tensor([SIDE // 2] * 2)
        top, left = (centre - CROP // 2 + torch.from_numpy(rng.integers(-24, 24, 2))).clamp(0, SIDE - CROP).tolist()
        return Painting(*(maps[:, top : top + CROP, left : left + CROP] for maps in self))


def layout_losses(model: PhotoSlate, cases: Cases, batch: int = 12) -> dict[str, Tensor]:
    prompts, cells, _ = (
        torch.stack(column).to(model.device) for column in zip(*(cases.layout() for _ in range(batch)), strict=True)
    )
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
    """A draft takes longer to make than to train on, so each is cropped several times before it is replaced."""

    def __init__(self, cases: Cases, size: int = 64) -> None:
        self._cases = cases
        self._size = size
        self._pool = list[Painting]()

    def batch(self, device: torch.device, count: int = 12, fresh: int = 2) -> Painting:
        rng = self._cases.rng
        self._pool = [*self._pool, *(self._cases.painting() for _ in range(fresh))][-self._size :]
        crops = [self._pool[rng.integers(len(self._pool))].cropped(rng) for _ in range(count)]
        return Painting(*(torch.stack(maps).to(device) for maps in zip(*crops, strict=True)))


def painter_losses(painter: Painter, batch: Painting) -> dict[str, Tensor]:
    """The error of the colours, and of their slopes, which keeps edges from being smeared."""
    error = (painter(batch.inputs) - batch.truth) * batch.scored
    weight = batch.scored.sum() + 1
    pooled = F.avg_pool2d(error, 2)
    slopes = pooled.diff(dim=2).abs().sum() + pooled.diff(dim=3).abs().sum()
    return {"colours": 5 * error.abs().sum() / weight, "slopes": 10 * slopes / weight}
