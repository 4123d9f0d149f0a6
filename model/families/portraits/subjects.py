"""The half of the photo model that finds the people in a picture, and splits one of them into parts."""

import math
from dataclasses import replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from slotpaint.model.families.portraits import heads, ownership, reading, suitability
from slotpaint.model.families.portraits.fine_masks import fine_masks
from slotpaint.model.families.portraits.geometry import CLOSE_UP, crop_of, head_of
from slotpaint.model.families.portraits.reader import Reader
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.filters import floats, resize
from slotpaint.model.matting import with_matte
from slotpaint.model.people import as_background
from slotpaint.model.portraits import (
    BACKGROUND,
    CLOTHES,
    FACE,
    HAIR,
    Detection,
    Floats,
    KeepsPixels,
    Pixels,
    Subject,
    SubjectCrop,
)
from slotpaint.model.pretrained.dinov2 import WIDTH, Backbone
from slotpaint.model.pretrained.downloads import Pretrained
from slotpaint.model.transforms import angle_of, apply, inverse, resizing, scale_of, scaled_shape, similarity

MOST_PIXELS = 6_000_000
"""A picture with more pixels is edited at this size, and only what changed is enlarged."""
COARSE_SCALE = 44
"""The coarse masks have about this many pixels to a head unit."""
SURE_HAIR = 0.8
"""A head is bald if no pixel is this likely to be hair. The rim of a scalp often half passes for it."""
SUMMARY_NUMBERS = 4
"""A slot's vector ends with its mean colour and its size."""
PART_BOXES = {HAIR: (1.0, 0.0), FACE: (0.62, 0.06), CLOTHES: (1.0, 0.6)}
"""The side of each part's box, and how far below the head's centre it lies, in sides of the head's box."""


def _totals(pixels: Pixels) -> list[float]:
    """Return the sums of red, green and blue, each in [0, 1], and the number of pixels."""
    return [*(total / 255 for total in cv2.sumElems(pixels)[:3]), pixels.size / 3]


class ReadsPortraits(KeepsPixels):
    settings: PortraitSettings
    template: Tensor
    """(landmarks, 2): the mean shape of a face, in head coordinates."""
    projection: Tensor
    """The matrix that maps a part's mean feature to the start of its vector."""

    def __init__(self, settings: PortraitSettings) -> None:
        super().__init__(settings)
        self.reader = Reader(settings)
        self.register_buffer("template", torch.zeros(settings.landmarks, 2))
        self.register_buffer("projection", torch.eye(WIDTH, settings.slot_width - SUMMARY_NUMBERS))

    @property
    def part_names(self) -> list[str]:
        return self.settings.part_names

    @property
    def pretrained(self) -> Pretrained:
        return self.settings.pretrained

    @property
    def mean_shape(self) -> Floats:
        return self.template.cpu().numpy()

    @torch.inference_mode()
    def detect(self, backbone: Backbone, picture: Pixels) -> Detection:
        return heads.detect(reading.Viewer(self.reader, backbone, picture))

    @torch.inference_mode()
    def among(self, backbone: Backbone, picture: Pixels, detection: Detection, people: Pixels, most: int) -> Detection:
        return heads.among(reading.Viewer(self.reader, backbone, picture), detection, people, most)

    @torch.inference_mode()
    def encode(self, backbone: Backbone, picture: Pixels, detection: Detection, person: int = 0) -> Subject:
        subject_crop = detection.subject_crops[person]
        template = self.mean_shape
        scale = min(
            self.settings.output_size / (subject_crop.size * max(picture.shape[:2])),
            math.sqrt(3 * MOST_PIXELS / picture.size),
            1,
        )
        pixels = resize(picture, scaled_shape(picture.shape, scale))
        close = reading.look_closely(self.reader, backbone, pixels, subject_crop, template, self.settings.image_size)
        head = close.head
        if quarters := round(angle_of(head) / (math.pi / 2)):
            viewer = reading.Viewer(self.reader, backbone, pixels)
            detection = replace(detection, masks=viewer.masks_upright(quarters, heads.SETTINGS.patches[0]))

        # All the rest of the work is within the person's box, however much wall there is around it.
        box = reading.extent(pixels.shape, close, detection.masks)
        near = pixels[box]
        small = scaled_shape(near.shape, min(COARSE_SCALE / scale_of(head), 1))
        to_small = resizing(near.shape, small) @ similarity(1, 0, -box[1].start, -box[0].start)
        in_small = close.moved(to_small)
        coarse, foreign, others = ownership.share_of(detection, person, in_small, pixels.shape, to_small, small)
        if coarse[..., HAIR].max() < SURE_HAIR:
            coarse = with_matte(coarse, HAIR, 0 * coarse[..., HAIR])
        masks = np.zeros((*pixels.shape[:2], self.settings.slots), np.uint8)
        masks[..., BACKGROUND] = 255
        strands = pixels.copy()
        masks[box], strands[box] = fine_masks(near, coarse, scale_of(head))
        if others is not None:
            masks[box] = as_background(masks[box], floats(others[box]))
        shape = apply(inverse(head), close.landmarks)
        upright = suitability.upright(coarse, to_small @ head)
        colours = floats(resize(near, small))
        beyond = np.subtract(_totals(pixels), _totals(near)) * scale_of(to_small) ** 2
        traits = self._traits(in_small.without(foreign).features, colours, coarse, beyond, scale_of(in_small.head))
        vectors = self._vectors(traits)
        return Subject(
            crop_of(head, pixels.shape),
            pixels,
            masks,
            strands,
            close.landmarks,
            vectors,
            *suitability.poses(shape, template, upright, vectors[FACE]),
            suitability.cut_off(coarse, colours, upright, shape),
            traits=traits,
            others=others,
        )

    def _traits(
        self, features: Tensor, colours: Floats, masks: Floats, beyond: NDArray[np.float64], unit: float
    ) -> Floats:
        """Return the parts' mean features, mean colours and sizes, (parts, WIDTH + SUMMARY_NUMBERS).

        `beyond` has the `_totals` of the background that lies outside `colours`. It and `unit` are in their pixels.
        """
        totals = np.tensordot(masks, np.dstack([colours, np.ones(masks.shape[:2], np.float32)]), ((0, 1), (0, 1)))
        totals[BACKGROUND] += beyond
        areas = totals[:, 3]
        means = totals[:, :3] / (areas[:, None] + 1e-3)
        sizes = np.sqrt(areas) / unit / CLOSE_UP.span
        summary = torch.from_numpy(np.column_stack([1.2 * (means - 0.4), sizes.clip(max=1) - 0.4])).float()
        return torch.cat([features, summary], 1).numpy()

    def _vectors(self, traits: Floats) -> Floats:
        """Return the parts' unit vectors (parts, slot_width)."""
        features, summary = map(torch.from_numpy, np.hsplit(traits.reshape(-1, WIDTH + SUMMARY_NUMBERS), [WIDTH]))
        return F.normalize(torch.cat([features @ self.projection.cpu(), summary], 1), dim=1).numpy()

    def subject_box(self, subject_crop: SubjectCrop, width: int, height: int) -> tuple[float, float, float, float]:
        head = head_of(subject_crop, (height, width))
        x, y = apply(head, np.array([0, 0.4])).tolist()
        half = 2.7 * scale_of(head)
        return x - half, y - half, x + half, y + half

    def part_box(
        self, subject_crop: SubjectCrop, part: int, width: int, height: int
    ) -> tuple[float, float, float, float]:
        left, top, right, bottom = self.subject_box(subject_crop, width, height)
        zoom, drop = PART_BOXES.get(part, (max(width, height) / (right - left), 0.0))
        x, y, half = (left + right) / 2, (top + bottom) / 2 + drop * (bottom - top), zoom * (right - left) / 2
        return x - half, y - half, x + half, y + half
