"""One picture's objects, and what clicks on it mean."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.coordinates import Point
from slotpaint.model.cutouts import Clicks, Cutout, Instance, Reading, together
from slotpaint.model.embedding import embed
from slotpaint.model.families.cutouts import edges, pointing, relations
from slotpaint.model.families.cutouts.candidates import INSIDE, Candidate, ask, covered_by
from slotpaint.model.families.cutouts.cues import CELLS
from slotpaint.model.families.cutouts.detections import PERSON, Proposal
from slotpaint.model.families.cutouts.outliner import Outliner
from slotpaint.model.families.cutouts.sticks import with_sticks
from slotpaint.model.filters import Mask, despeckled, dilate, floats, ramp, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.sam2 import Embedding

COARSE_SIDE = 512
SAME_OUTLINE = 0.85
"""A mask that has this IoU with a listed object is that object."""
COLOUR_WEIGHT, USUAL_COLOUR = 0.8, 0.4
GROUND_BAND = 0.15
"""The floor is sampled in this share of the picture at its bottom, and the walls or the sky at its top."""
GROUND_MARGIN = 0.2
"""A cell is no ground if its cosine with the top passes that with the bottom by this much."""


def _on_cells(cutout: Cutout) -> Mask:
    return np.asarray(resize(cutout.whole_mask(), (CELLS, CELLS)) > 127)


class PictureReading(Reading):
    def __init__(
        self, outliner: Outliner, proposals: list[Proposal], projection: Tensor, alpha: Pixels | None, most: int
    ) -> None:
        self._outliner, self._projection = outliner, projection
        self._picture = picture = outliner.picture
        self._alpha = alpha if alpha is not None and edges.is_outline(alpha) else None
        if self._alpha is None:
            outlined = [(each, cut) for each in proposals if (cut := edges.cutout_of(picture, each.candidate.logits))]
        else:
            outlined = edges.outlined_by_alpha(picture, self._alpha, proposals, most)
        self._listed: dict[Instance, Proposal] = {}
        self._sticks: dict[Instance, Cutout | None] = {}
        for proposal, plain in sorted(outlined, key=lambda pair: pair[1].bounds[3]):
            cutout, sticks = with_sticks(plain) if proposal.category == PERSON else (plain, None)
            cutout = replace(cutout, is_scenery=proposal.is_backdrop)
            found = Instance(proposal.candidate.clicks, cutout, proposal.category)
            self._listed[found], self._sticks[found] = proposal, sticks
        self.objects = list(self._listed)

    @cached_property
    def _carriers(self) -> dict[Instance, Instance]:
        pairs = zip(self.objects, relations.carriers(list(self._listed.values())), strict=True)
        return {each: self.objects[index] for each, index in pairs if index is not None}

    def carried_by(self, carrier: Instance) -> list[Instance]:
        direct = [each for each in self.objects if self._carriers.get(each) is carrier]
        return direct + [each for each in self.objects if self._carriers.get(each) in direct and each is not carrier]

    def _with_carried(self, instance: Instance, carrying: bool) -> Instance:
        carried = self.carried_by(instance) if carrying else []
        return together(replace(instance.clicks, carrying=True), [instance, *carried])

    def _instance(self, clicks: Clicks, candidate: Candidate | None) -> Instance | None:
        """Return the listed object that a mask outlines, or else a new one."""
        if candidate is None:
            return None
        for instance, listed in self._listed.items():
            if listed.candidate.mask.shape == candidate.mask.shape and listed.candidate.iou(candidate) > SAME_OUTLINE:
                return instance
        cutout = edges.cutout_of(self._picture, candidate.logits)
        return Instance(clicks, cutout) if cutout else None

    @cached_property
    def _coarse_embedding(self) -> Embedding:
        return embed(self._outliner.sam, self._picture, COARSE_SIDE)

    def _chosen(self, clicks: Clicks) -> Instance | None:
        """Return the very mask that an id names."""
        assert clicks.choice is not None
        if listed := next((each for each in self.objects if each.clicks == clicks), None):
            return listed
        if not clicks.coarse:
            return self._instance(clicks, next(iter(self._outliner.outline([clicks])), None))
        coarse = ask(self._outliner.sam, self._coarse_embedding, [clicks])[clicks.choice]
        cutout = edges.cutout_of(self._picture, coarse.logits + INSIDE)
        return Instance(clicks, cutout) if cutout else None

    def _subject(self, clicks: Clicks) -> Instance | None:
        if self._alpha is not None:
            whole = Instance(clicks, Cutout.of(self._picture, self._alpha))
            return next((each for each in self.objects if each.cutout.is_same(whole.cutout)), whole)
        indices = relations.subjects(list(self._listed.values()), self._outliner.cues)
        chosen = [self._with_carried(self.objects[index], clicks.carrying) for index in indices]
        return together(clicks, chosen) if chosen else None

    def _at(self, point: Point, clicks: Clicks) -> Instance | None:
        if listed := next((each for each in self.objects if each.cutout.covers(point)), None):
            return listed
        if self._alpha is not None:
            return None
        taken = covered_by(each.candidate for each in self._listed.values())
        return self._instance(clicks, pointing.at_point(self._outliner, point, taken))

    def _smallest_at(self, point: Point, clicks: Clicks) -> Instance | None:
        """Return the smallest piece of anything at a point, even of the ground."""
        pieces = pointing.pieces_at(self._outliner, point, np.ones((CELLS, CELLS), bool))
        return self._instance(clicks, pieces[-1]) if pieces else None

    def _piece(self, whole: Instance, point: Point, clicks: Clicks) -> Instance:
        """Step down from an object, as far as it has pieces at the point."""
        pieces = pointing.pieces_at(self._outliner, point, _on_cells(whole.cutout))[: clicks.piece]
        cutout = edges.cutout_of(self._picture, pieces[-1].logits) if pieces else None
        return Instance(replace(clicks, piece=len(pieces)), cutout) if cutout else whole

    def _less(self, selected: Instance, point: Point, clicks: Clicks) -> Instance:
        """Leave out the member at a point, or else the largest piece there that holds no other click."""
        first, *others = selected.members or [selected]
        if not first.cutout.covers(point):
            return together(clicks, [first, *(each for each in others if not each.cutout.covers(point))])
        whole = _on_cells(first.cutout)
        for piece in pointing.pieces_at(self._outliner, point, whole, clicks.inside):
            gone = resize(dilate(piece.mask, 1), self._picture.shape) > 0.5
            if (left := despeckled((first.cutout.whole_mask() > 127) & ~gone)).any():
                cut = Instance(clicks, Cutout.of(self._picture, left * np.uint8(255)), first.category)
                return together(clicks, [cut, *others])
        return selected

    def select(self, clicks: Clicks) -> Instance | None:
        if clicks.choice is not None:
            chosen = self._chosen(replace(clicks, carrying=False))
            return chosen and self._with_carried(chosen, clicks.carrying)
        if not (clicks.inside or clicks.box):
            return self._subject(clicks)
        if clicks.box:
            first = self._instance(clicks, pointing.in_box(self._outliner, list(self._listed.values()), clicks))
        else:
            first = self._at(clicks.inside[0], clicks)
        if first and clicks.piece and clicks.inside:
            first = self._piece(first, clicks.inside[0], clicks)
        chosen_ones = [first] if first else []
        for point in clicks.inside if clicks.box or len(clicks.inside) > 1 else ():
            if not any(each.cutout.covers(point) for each in chosen_ones):
                chosen_ones += filter(None, [self._at(point, clicks) or self._smallest_at(point, clicks)])
        if not chosen_ones:
            return None
        groups = [self._with_carried(each, clicks.carrying and not clicks.piece) for each in chosen_ones]
        selected = groups[0] if len(groups) == 1 else together(clicks, groups)
        for point in clicks.outside:
            selected = self._less(selected, point, clicks) if selected.cutout.covers(point) else selected
        return selected

    def refined(self, instance: Instance, close: bool) -> Cutout:
        if self._alpha is not None:
            return instance.cutout
        sam = self._outliner.sam if close else None
        members = [edges.refined(sam, each.cutout) for each in instance.members or [instance]]
        members += filter(None, map(self._sticks.get, instance.members or [instance]))
        return members[0] if len(members) == 1 else edges.joined(members)

    def describe(self, cutout: Cutout | None) -> Floats:
        # The picture's rim stands for its background.
        rim = np.pad(np.zeros((6, 6), np.uint8), 1, constant_values=255)
        small = resize(self._picture, (CELLS, CELLS)) if cutout is None else self._picture[cutout.rows, cutout.columns]
        mask = resize(rim, small.shape) if cutout is None else cutout.mask
        features = self._outliner.cues.features
        weights = floats(resize(mask if cutout is None else cutout.whole_mask(), features.shape[1:])) ** 2 + 1e-6
        look = F.normalize((features * torch.from_numpy(weights)).sum((1, 2)) @ self._projection, dim=0)
        colour = torch.tensor(cv2.mean(small, (mask > 127).view(np.uint8))[:3]) / 255
        return F.normalize(torch.cat([look, COLOUR_WEIGHT * (colour - USUAL_COLOUR)]), dim=0).numpy()

    def ground(self) -> Floats:
        directions = F.normalize(self._outliner.cues.features, dim=0)
        band = max(round(GROUND_BAND * directions.shape[1]), 1)
        top, bottom = (
            torch.einsum("cyx,cn->yxn", directions, rows.flatten(1)).amax(-1)
            for rows in (directions[:, :band], directions[:, -band:])
        )
        return ramp((top - bottom).numpy(), GROUND_MARGIN, GROUND_MARGIN / 2)
