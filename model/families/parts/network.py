"""The parts model: slot attention with fixed queries splits a subject, and its parts' own pixels are composed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.families.parts import heads
from slotpaint.model.families.parts.composing import compose
from slotpaint.model.families.parts.grouping import Grouping, grid_of, moments, part_masks
from slotpaint.model.families.parts.inking import inked
from slotpaint.model.families.parts.looking import Look, look
from slotpaint.model.families.parts.settings import PartsSettings
from slotpaint.model.families.parts.sharpening import matted, voted
from slotpaint.model.families.parts.subjects import AnchoredSubject, Anchors, PartsDetection, frame_of
from slotpaint.model.filters import Box, floats, resize, whole_levels
from slotpaint.model.inpainting.inpainter import load_inpainter
from slotpaint.model.interface import Decoder
from slotpaint.model.portraits import (
    BACKGROUND,
    HAIR,
    Composite,
    Detection,
    KeepsPixels,
    Notes,
    PartsPrompt,
    Pixels,
    Subject,
    SubjectCrop,
    pooled_vectors,
)
from slotpaint.model.pretrained.dinov2 import WIDTH, Backbone
from slotpaint.model.pretrained.downloads import DINOV2, Pretrained
from slotpaint.model.transforms import angle_of, apply, inverse, resizing, scale_of, scaled_shape, warp

COLOUR_NUMBERS = 3
"""A slot's vector ends with its mean colour."""
# A subject whose box is less than this share of the picture is read again, more closely.
SMALL_SUBJECT = 0.45
MARGIN = 0.25
# A picture that is edited is read at this many times the side at which the groups were fitted.
FINER = 1.4
# With less of the picture than this, there is no subject.
LEAST_SUBJECT = 0.005
OUTLINE_SIDE = 8
# A part's box reaches this many standard deviations past the place of each of its groups.
PART_SPREADS = 1.5
# The names of the portrait model's notes start with this.
OF_HEAD = "head."


class Code(NamedTuple):
    """A prompt and, if the portrait model draws it, that model's prompt and code."""

    prompt: PartsPrompt
    of_head: PartsPrompt | None
    draft: Any


class PartsModel(KeepsPixels):
    """It has no trained weights: its buffers are fitted to a collection by clustering."""

    settings: PartsSettings
    projection: Tensor
    """From the way in which a group's mean feature differs from its query, to the start of its vector."""
    subject = "subject"

    def __init__(self, settings: PartsSettings) -> None:
        super().__init__(settings)
        self.grouping = Grouping(settings.groups)
        self.register_buffer("projection", torch.eye(WIDTH, settings.slot_width - COLOUR_NUMBERS))

    @property
    def device(self) -> torch.device:
        return self.projection.device

    @property
    def _portraits(self) -> KeepsPixels:
        return heads.portrait_model(self.device)

    @property
    def pretrained(self) -> Pretrained:
        return DINOV2

    @property
    def part_names(self) -> list[str]:
        return [part.name for part in self.settings.parts]

    @property
    def former_names(self) -> Mapping[str, int]:
        return {name: number for number, part in enumerate(self.settings.parts) for name in part.former_names}

    @property
    def groups(self) -> list[list[int]]:
        return [part.groups for part in self.settings.parts]

    def closer_box(self, whole: Look) -> Box | None:
        """Return the box around a subject that is small in its picture, or None if it is large or missing."""
        shown = self.grouping.foreground(self.grouping(whole.features)) > 0.5
        count, _, pieces, _ = cv2.connectedComponentsWithStats(shown.astype(np.uint8))
        if count == 1:
            return None
        areas = pieces[1:, cv2.CC_STAT_AREA]
        large = pieces[1:][areas > 0.2 * areas.max()]
        start, end = large[:, :2].min(0) - 0.5, (large[:, :2] + large[:, 2:4]).max(0) - 0.5
        margin = MARGIN * (end - start).max() + 1
        limits = whole.box[1].stop, whole.box[0].stop
        corners = apply(whole.to_picture, np.array([start - margin, end + margin])) + 0.5
        (left, top), (right, bottom) = corners.round().clip(0, limits).astype(int).tolist()
        is_small = 0 < (right - left) * (bottom - top) < SMALL_SUBJECT * limits[0] * limits[1]
        return (slice(top, bottom), slice(left, right)) if is_small else None

    @torch.inference_mode()
    def find(self, backbone: Backbone, picture: Pixels, side: int | None = None) -> PartsDetection:
        """Read a picture at about the size of a square of `side`, and its subject again if that is small."""
        seen = look(backbone, picture, side or self.settings.image_size)
        if box := self.closer_box(seen):
            seen = look(backbone, picture, self.settings.image_size, box)
        return self._detection(seen, picture.shape)

    def _detection(self, seen: Look, shape: tuple[int, ...]) -> PartsDetection:
        """Find the subject and its groups in a look at a picture of `shape`."""
        attention = self.grouping(seen.features)
        foreground = self.grouping.foreground(attention)
        in_cells = self.grouping.locate(attention)
        frame = seen.to_picture @ in_cells
        areas, centres, variances = moments(attention)
        shares = areas * self.grouping.of_subject / (foreground.sum() + 1)
        anchors = Anchors(frame, shares, apply(seen.to_picture, centres), variances * scale_of(seen.to_picture) ** 2)
        x, y = (frame[:2, 2] + 0.5) / shape[1::-1]
        crop = SubjectCrop(float(x), float(y), scale_of(frame) / max(shape[:2]), angle_of(frame))

        colours = np.tensordot(attention, floats(seen.cells)) / areas[:, None]
        traits = F.normalize(self.grouping.residuals(seen.features, attention) @ self.projection, dim=1).cpu()
        vectors = F.normalize(torch.cat([traits, torch.from_numpy(2 * (colours - 0.4))], 1), dim=1).numpy()
        outline = warp(foreground, in_cells @ grid_of(OUTLINE_SIDE), (OUTLINE_SIDE,) * 2).ravel() / OUTLINE_SIDE
        offsets = apply(inverse(in_cells), centres) - self.grouping.places.cpu().numpy()
        pose = np.concatenate([outline, np.sqrt(shares), 4 * (offsets * np.sqrt(shares)[:, None]).ravel()])
        crops, masks = [crop] if foreground.mean() > LEAST_SUBJECT else [], np.dstack(list(attention))
        scores = self.grouping.scores(seen.features)
        return PartsDetection(crops, masks, seen.box, seen.cells, scores, anchors, vectors, pose.astype(np.float32))

    def detect(self, backbone: Backbone, picture: Pixels) -> PartsDetection:
        return self.find(backbone, picture, round(FINER * self.settings.image_size))

    def sketch(self, backbone: Backbone, picture: Pixels) -> Subject | None:
        found = self.find(backbone, picture)
        if not found.subject_crops:
            return None
        cells, pose = found.cells, found.pose
        masks = whole_levels(found.masks)
        return Subject(found.subject_crops[0], cells, masks, cells, found.anchors.centres, found.vectors, pose, pose, 0)

    def subject_box(self, subject_crop: SubjectCrop, width: int, height: int) -> tuple[float, float, float, float]:
        x, y, half = subject_crop.x * width, subject_crop.y * height, subject_crop.size * max(width, height) / 2
        return x - half, y - half, x + half, y + half

    def part_box(
        self, subject_crop: SubjectCrop, part: int, width: int, height: int
    ) -> tuple[float, float, float, float]:
        frame = frame_of(subject_crop, (height, width))
        places = self.grouping.places.cpu().numpy()[self.groups[part]]
        reach = PART_SPREADS * np.sqrt(self.grouping.variances.cpu().numpy()[self.groups[part], None])
        start, end = (places - reach).min(0), (places + reach).max(0)
        x, y = (apply(frame, (start + end) / 2) + 0.5).tolist()
        half = float((end - start).max()) * scale_of(frame) / 2
        return x - half, y - half, x + half, y + half

    @torch.inference_mode()
    def encode(self, backbone: Backbone, picture: Pixels, detection: Detection, person: int = 0) -> AnchoredSubject:
        found = cast(PartsDetection, detection)
        scale = min(self.settings.output_size / max(picture.shape[:2]), 1)
        pixels = resize(picture, scaled_shape(picture.shape, scale))
        to_pixels = resizing(picture.shape, pixels.shape)
        frame, areas, centres, variances = found.anchors
        anchors = Anchors(to_pixels @ frame, areas, apply(to_pixels, centres), variances * scale**2)
        rows, columns = (slice(int(span.start * scale), int(np.ceil(span.stop * scale))) for span in found.box)
        box = rows, columns

        coarse = voted(pixels[box], part_masks(found.scores, self.groups))
        soft_part = HAIR if self.settings.of_heads else BACKGROUND
        fine, colours = matted(pixels[box], coarse, scale_of(anchors.frame) / 6, soft_part)
        masks = np.zeros((*pixels.shape[:2], self.settings.slots), np.uint8)
        masks[..., BACKGROUND] = 255
        masks[box] = whole_levels(fine)
        strands = pixels.copy()
        strands[box] = colours

        head = self._portraits.sketch(backbone, pixels) if self.settings.of_heads else None
        vectors = pooled_vectors(found.vectors, found.masks.mean((0, 1)), self.groups)
        crop = found.subject_crops[person]
        return AnchoredSubject(
            crop, pixels, masks, strands, anchors.centres, vectors, found.pose, found.pose, 0, anchors, head
        )

    def notes(self, portrait: Subject, part: int) -> Notes:
        subject = cast(AnchoredSubject, portrait)
        notes = super().notes(subject, part) | subject.anchors.notes() | {"places": self.grouping.places.cpu().numpy()}
        if head := heads.at_own_size(subject):
            of_head = self._portraits.notes(head, part)
            notes |= {OF_HEAD + name: each for name, each in of_head.items()}
        return notes

    def shading_needed(self, portrait: Subject, part: int) -> NDArray[np.bool_]:
        if head := heads.at_own_size(cast(AnchoredSubject, portrait)):
            return self._portraits.shading_needed(head, part)
        return super().shading_needed(portrait, part)

    def from_notes(self, notes: Notes, pixels: Pixels, masks: Pixels, strands: Pixels) -> AnchoredSubject:
        places = self.grouping.places.cpu().numpy()
        crop = SubjectCrop.noted(notes["head_crop"], largest=2)
        same_groups = np.array_equal(notes["places"], places.ravel())
        anchors = Anchors.noted(notes if same_groups else None, crop, pixels.shape, len(places))
        head = None
        of_head = {name.removeprefix(OF_HEAD): each for name, each in notes.items() if name.startswith(OF_HEAD)}
        if of_head and self.settings.of_heads:
            head = self._portraits.from_notes(of_head, pixels, heads.with_every_part(masks), strands)
        portrait = replace(super().from_notes(notes, pixels, masks, strands), subject_crop=crop)
        return AnchoredSubject(**vars(portrait), anchors=anchors, head=head)

    def generate(self, prompts: Sequence[PartsPrompt], decoder: Decoder) -> list[Code]:
        of_heads = [heads.head_prompt(prompt) for prompt in prompts]
        drafts = iter(self._portraits.generate(list(filter(None, of_heads)), decoder) if any(of_heads) else [])
        return [Code(prompt, head, head and next(drafts)) for prompt, head in zip(prompts, of_heads, strict=True)]

    def render(self, code: Code) -> Composite:
        prompt, of_head, draft = code
        inpaint = load_inpainter(self.device)
        if of_head is None:
            return compose(prompt, self.groups, inpaint)
        drawn = heads.as_subject(inked(of_head, self._portraits.render(draft), inpaint), prompt.base)
        return replace(drawn, before=of_head.base.pixels)
