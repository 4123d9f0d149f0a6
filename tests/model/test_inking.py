"""In a drawing, a jaw keeps its line when long hair goes."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

from slotpaint.model.families.parts.inking import inked
from slotpaint.model.inpainting.inpainter import load_inpainter
from slotpaint.model.portraits import BACKGROUND, FACE, HAIR, Composite, PartsPrompt, Subject, SubjectCrop

SKIN, INK, HAZE = (240, 180, 140), (20, 10, 30), (200, 170, 150)
SIDE = 320


def ellipse(*box):
    image = Image.new("1", (SIDE, SIDE))
    ImageDraw.Draw(image).ellipse(box, fill=1)
    return np.asarray(image)


FACE_AREA, LONG, SHORT = ellipse(100, 70, 220, 250), ellipse(50, 30, 270, 300), ellipse(85, 40, 235, 120)
LINE = ndimage.distance_transform_edt(~FACE_AREA).round().clip(max=5) % 5 > 0


def head(hair, grain=0):
    hair = hair & ~FACE_AREA
    pixels = np.full((SIDE, SIDE, 3), 255, np.uint8)
    pixels[hair], pixels[LINE], pixels[FACE_AREA] = INK, INK, SKIN
    pixels = (pixels + np.random.default_rng(0).normal(0, grain, pixels.shape)).clip(0, 255).astype(np.uint8)
    masks = 255 * np.eye(4, dtype=np.uint8)[np.select([hair, FACE_AREA], [HAIR, FACE], BACKGROUND)]
    return Subject(SubjectCrop(0.5, 0.5, 1, 0), pixels, masks, pixels, *np.zeros((4, 1, 2), np.float32), 0)


def finished(base):
    """Finish a swap that has left a haze where the line and the long hair were."""
    donor = head(SHORT)
    pixels = np.where((LONG & ~FACE_AREA & ~SHORT)[..., None], np.uint8(HAZE), donor.pixels)
    prompt = PartsPrompt(base, [base, base, donor, base])
    return inked(prompt, Composite(pixels, donor.masks), load_inpainter(torch.device("cpu"))).pixels, pixels


def test_the_jaw_has_its_line_and_nothing_lies_beside_it():
    result, _ = finished(head(LONG))
    low = (np.arange(SIDE) > 190)[:, None]
    assert np.abs(np.median(result[LINE & low], 0) - INK).max() < 20
    assert result[~ndimage.binary_dilation(FACE_AREA, iterations=9) & low].min() > 245
    assert (result[ndimage.binary_erosion(FACE_AREA, iterations=3)] == SKIN).all()


def test_a_photograph_gets_no_line():
    assert np.array_equal(*finished(head(LONG, grain=10)))
