"""Name hair by a linear head on its vector, and predict from two readings whether a swap can be good."""

from dataclasses import dataclass
from functools import cache
from types import EllipsisType

import numpy as np
import safetensors.numpy

from slotpaint.folders import PORTRAITS, SHIPPED
from slotpaint.model.families.portraits.alignment import align
from slotpaint.model.families.portraits.geometry import CLOSE_UP, head_of
from slotpaint.model.families.portraits.subjects import SUMMARY_NUMBERS, ReadsPortraits
from slotpaint.model.families.portraits.suitability import OUTLINE_SIDE, OUTLINE_WEIGHT
from slotpaint.model.filters import dilate, erode, fill, floats, levels, mix, ramp
from slotpaint.model.hairstyles import BALD, FEATURES, HEADWEAR, LENGTHS, Hairstyle, KnowsHair
from slotpaint.model.portraits import BACKGROUND, HAIR, Floats, Pixels, Subject, SubjectCrop
from slotpaint.model.transforms import apply, inverse, scale_of, warp

HEAD = SHIPPED / PORTRAITS / "hairstyles.safetensors"
COLOURS = ("black", "brown", "blond", "ginger", "grey", "white", "red", "green", "blue", "purple", "pink")
CHOICES = {"length": LENGTHS, **{feature: ("", feature) for feature in FEATURES}, "colour": COLOURS}
"""The head makes each of these choices with a matrix of that name."""
# It turns a vector's mean colour and size into brightness, two differences of bands and size, of like spread.
SUMMARY_SCALES = np.array([[1, -12, 0, 0], [1, 12, -12, 0], [1, 0, 12, 0], [0, 0, 0, 6]], np.float32)


@dataclass(frozen=True)
class FitSettings:
    """Lengths are in head units."""

    invented_weight: float = 1.5
    """How much the old hair that the new leaves bare counts in a misfit, against the rest of a pose."""
    added_weight: float = 0.6
    """The same for new hair where there was none."""
    most_turn: float = 0.3
    """The most by which the middles of two faces may differ in how far they lie to one side of their outlines."""
    longest_cut: float = 1.0
    """The longest edge of a donor's frame that may run through its hair where the picture goes on."""
    cut_margin: float = 0.4
    """A cut this near to the picture's own edge does not show, as the layout extends the hair that far."""
    most_hidden: float = 0.12
    """The largest share of the eyes and the brows that old hair may hide, if the new has no fringe to hide it again."""
    most_bared: float = 12
    """The largest area that the old hair may leave bare. What was behind it is a guess."""
    least_contrast: float = 0.1
    """Hair cannot be told from a wall whose colour is nearer to its own than this, in every band."""
    most_unclear: float = 0.5
    """The largest share of a donor's outline at which that may be so, unless the picture has such a wall too."""
    least_detail: float = 0.35
    """A donor needs this many pixels for each of the head's."""
    finest_unit: float = 150
    """A head with more pixels to a unit than this needs no sharper donor for that."""


SETTINGS = FitSettings()
SIDE = 96
"""The side of the close-ups that are measured."""
X, Y = CLOSE_UP.places(SIDE)
EYES_AND_BROWS = (abs(X) < 0.8) & (abs(Y + 0.15) < 0.25)
# A rim of this many of their pixels lies on each side of the hair's outline.
RIM = 2


@cache
def _head() -> dict[str, Floats]:
    return safetensors.numpy.load_file(HEAD)


def _cut_length(head: Subject, donor: Subject, template: Floats) -> float:
    """Return the length along which the donor's frame would cut the new hair, well inside the head's picture."""
    at_edge = donor.masks[..., HAIR] > 127
    at_edge[1:-1, 1:-1] = False
    to_donor, to_picture = align(head, donor, template).rigid, head_of(head.subject_crop, head.pixels.shape)
    places = apply(to_picture @ inverse(to_donor), np.argwhere(at_edge)[:, ::-1])
    room = np.minimum(places, head.pixels.shape[1::-1] - places).min(1)
    return int((room > SETTINGS.cut_margin * scale_of(to_picture)).sum()) / scale_of(to_donor)


def _close_up(subject: Subject, maps: Pixels) -> Floats:
    return floats(warp(maps, head_of(subject.subject_crop, maps.shape) @ CLOSE_UP.to_head(SIDE), (SIDE, SIDE)))


def _wall(subject: Subject) -> Floats:
    """Return the colours of the background, spread over a subject's close-up."""
    return fill(_close_up(subject, subject.pixels), erode(_close_up(subject, subject.masks)[..., BACKGROUND], 1) ** 4)


def _unclear_share(head: Subject, donor: Subject) -> float:
    """Return the share of the donor's outline at which hair and wall look alike, and unlike the head's own wall."""
    masks, wall = _close_up(donor, donor.masks), _wall(donor)
    rim = (masks[..., HAIR] > 1 / 2) & (dilate(masks[..., BACKGROUND] > 1 / 2, RIM) > 0)
    to_hair, to_ours = (abs(each - wall)[rim].max(-1) for each in (_close_up(donor, donor.pixels), _wall(head)))
    return int(((to_hair < SETTINGS.least_contrast) & (to_ours > 2 * SETTINGS.least_contrast)).sum()) / (
        len(to_hair) + 1
    )


def _unit(subject: Subject) -> float:
    return scale_of(head_of(subject.subject_crop, subject.pixels.shape))


def _differences(head: Subject, poses: Floats) -> Floats:
    """Return how a head and its mirror image differ from some poses, (2, poses, numbers)."""
    return np.stack([head.pose, head.mirrored_pose])[:, None] - poses


def _holding(claims: dict[str, bool]) -> list[str]:
    return [claim for claim in claims if claims[claim]]


class JudgesHair(ReadsPortraits, KnowsHair):
    def style_inputs(self, vectors: Floats) -> Floats:
        """Return what the head sees. Features are taken back to the backbone's own space, so any weights can use it."""
        features, summary = np.hsplit(vectors, [-SUMMARY_NUMBERS])
        ones = np.ones((len(vectors), 1), np.float32)
        return np.hstack([features @ self.projection.cpu().numpy().T, summary @ SUMMARY_SCALES, ones])

    def hairstyles(self, vectors: Floats) -> list[Hairstyle]:
        inputs = self.style_inputs(vectors)
        chosen = [np.take(names, (inputs @ _head()[choice]).argmax(1)).tolist() for choice, names in CHOICES.items()]
        return [
            Hairstyle(tuple(filter(None, tags)), None if HEADWEAR in tags else colour)
            for *tags, colour in zip(*chosen, strict=True)
        ]

    @property
    def _outline(self) -> tuple[EllipsisType, slice]:
        """Where a pose has the hair's outline."""
        return np.s_[..., self.template.numel() : self.template.numel() + OUTLINE_SIDE**2]

    def misfits(self, head: Subject, poses: Floats) -> Floats:
        differences, outline = _differences(head, poses), self._outline
        differences[outline] *= np.where(differences[outline] > 0, SETTINGS.invented_weight, SETTINGS.added_weight)
        return np.asarray(np.linalg.norm(differences, axis=-1).min(0))

    def _turn(self, pose: Floats) -> float:
        """Return how far the middle of a face lies to either side of its outline."""
        across, moved = abs(self.mean_shape[:, 0]), pose[: self.template.numel() : 2]
        inner, outer = np.quantile(across, (1 / 4, 3 / 4))
        return abs(float(moved[across <= inner].mean() - moved[across >= outer].mean()))

    def foreseen(self, head: Subject, vectors: Floats, poses: Floats) -> list[list[str]]:
        is_hidden = _close_up(head, head.masks)[EYES_AND_BROWS, HAIR].mean() > SETTINGS.most_hidden
        turn, cell = self._turn(head.pose), (CLOSE_UP.span / OUTLINE_SIDE) ** 2 / OUTLINE_WEIGHT
        bared = cell * _differences(head, poses)[self._outline].clip(0).sum(-1).min(0)
        return [
            _holding(
                {
                    "the donor faces another way": abs(turn - self._turn(pose)) > SETTINGS.most_turn,
                    "the donor's scalp keeps its own colour": BALD in tags,
                    "the old hair hides brows or eyes, and the new has no fringe": is_hidden and "fringe" not in tags,
                    "much of what the old hair hid must be guessed": area > SETTINGS.most_bared,
                }
            )
            for (tags, _), pose, area in zip(self.hairstyles(vectors), poses, bared, strict=True)
        ]

    def flaws(self, head: Subject, donor: Subject, is_upload: bool) -> list[str]:
        pose = donor.pose if len(donor.pose) == len(head.pose) else head.pose
        [foreseen] = self.foreseen(head, donor.vectors[[HAIR]], pose[None])
        least_unit = SETTINGS.least_detail * min(_unit(head), SETTINGS.finest_unit)
        seen = {
            "the donor's frame cuts the hair off": _cut_length(head, donor, self.mean_shape) > SETTINGS.longest_cut,
            "the donor's head has too few pixels": _unit(donor) < least_unit,
        }
        if is_upload:
            seen["the donor's hair runs into the wall"] = _unclear_share(head, donor) > SETTINGS.most_unclear
            seen["headwear is seldom cut out whole"] = HEADWEAR in self.hairstyles(donor.vectors[[HAIR]])[0].tags
        return foreseen + _holding(seen)

    def restored(self, crop: SubjectCrop, vectors: Floats, pose: Floats, pixels: Pixels, masks: Pixels) -> Subject:
        shape = self.mean_shape + pose[: self.template.numel()].reshape(-1, 2)
        solid = ramp(floats(masks[..., HAIR]), 1 / 2, 1)
        strands = levels(mix(fill(floats(pixels), solid**2), floats(pixels), solid))
        return Subject(crop, pixels, masks, strands, apply(head_of(crop, pixels.shape), shape), vectors, pose, pose, 0)
