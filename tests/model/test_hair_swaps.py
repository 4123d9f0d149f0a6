"""A swap of hair keeps the face its own, leaves nothing of the old hair, and takes the picture's light."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from slotpaint.editing.recolouring import recoloured
from slotpaint.model.decoding.batch import decode
from slotpaint.model.families.portraits.geometry import head_of
from slotpaint.model.filters import blur, dilate, erode
from slotpaint.model.portraits import BACKGROUND, CLOTHES, FACE, HAIR, PartsPrompt
from slotpaint.model.transforms import apply, inverse, pixel_places

LONG, FAIR, SHORT = "female-91", "female-96", "male-98"


@pytest.fixture(scope="module")
def person(photo_model, portraits):
    model, backbone, _ = photo_model

    def read(name):
        pixels = np.array(Image.open(portraits / f"{name}.jpg").convert("RGB").resize((448, 448)))
        return model.encode(backbone, pixels, model.detect(backbone, pixels))

    return cache(read)


@pytest.fixture(scope="module")
def swapped(photo_model):
    def swap(base, donor):
        [code] = photo_model[0].generate([PartsPrompt(base, [base, base, donor, base])], decode)
        return photo_model[0].render(code)

    return swap


def places(subject):
    to_head = inverse(head_of(subject.subject_crop, subject.pixels.shape))
    return np.moveaxis(apply(to_head, pixel_places(subject.pixels.shape)), 2, 0)


def covered(subject, where, part, colour):
    """The subject with a part of one colour laid over some of it."""
    pixels, masks = subject.pixels.copy(), subject.masks.copy()
    pixels[where], masks[where] = colour, 255 * np.eye(4)[part]
    return replace(subject, pixels=pixels, strands=np.where(where[..., None], pixels, subject.strands), masks=masks)


def with_fringe(subject, colour, left=-1.1):
    x, y = places(subject)
    return covered(
        subject, (subject.masks[..., HAIR] > 0) | ((x > left) & (x < 1.1) & (y > -1.5) & (y < -0.05)), HAIR, colour
    )


def brow(subject, side):
    x, y = places(subject)
    return (abs(side * x - 0.5) < 0.25) & (abs(y + 0.2) < 0.09)


@pytest.mark.parametrize("name", ["male-90", "male-93", "male-96", "female-94"])
def test_brows_eyes_and_ears_that_show_are_not_repainted(person, swapped, name):
    base = person(name)
    result = swapped(base, person(SHORT))
    x, y = places(base)
    shown = (erode(base.masks[..., FACE] > 250, 1) > 0) & (dilate(result.masks[..., HAIR] > 0, 14) == 0)
    ears = (abs(x) > 1.2) & (abs(y - 0.4) < 0.5)
    judged = shown & (brow(base, 1) | brow(base, -1) | ears | (abs(x) < 0.7) & (abs(y - 0.08) < 0.06))
    assert judged.sum() > 500
    assert np.abs(result.pixels.astype(int) - base.pixels)[judged].mean() < 1


def test_a_hidden_brow_comes_from_the_other_side(person, swapped):
    base = person(LONG)
    marked = base.pixels.copy()
    marked[brow(base, -1)] = (40, 40, 200)
    result = swapped(with_fringe(replace(base, pixels=marked), (30, 20, 10), left=0.15), person(SHORT))
    red, _, blue = np.median(result.pixels[brow(base, 1)], 0)
    assert blue > red + 40


def test_two_hidden_brows_are_drawn_in_the_colour_of_the_old_hair(person, swapped):
    base = person(LONG)
    results = [swapped(with_fringe(base, colour), person(SHORT)).pixels for colour in ((220, 185, 130), (20, 15, 10))]
    fair, dark = (np.percentile(pixels[brow(base, 1)].mean(1), 10) for pixels in results)
    skin = np.percentile(results[0][brow(base, 1)].mean(1), 90)
    assert dark + 25 < fair < skin - 15


def test_a_faint_brow_just_under_dark_hair_is_kept(person, swapped):
    base = person(LONG)
    x, y = places(base)
    faint = covered(base, (abs(x) < 0.9) & (y > -0.4) & (y < -0.05), FACE, (215, 170, 150))
    faint = covered(faint, (base.masks[..., HAIR] > 0) | (abs(x) < 1.1) & (y > -1.5) & (y < -0.33), HAIR, (20, 15, 10))
    shown = brow(base, 1) & (y > -0.24)
    assert np.median(np.abs(swapped(faint, None).pixels.astype(int) - faint.pixels)[shown]) < 1


def test_a_loose_strand_on_a_plain_wall_goes_with_the_hair(person, swapped):
    base = person(SHORT)
    base = covered(base, base.masks[..., BACKGROUND] > 100, BACKGROUND, 230)
    away = cv2.distanceTransform((base.masks[..., HAIR] < 128).view(np.uint8), cv2.DIST_L2, 5)
    unit = 1 / np.abs(np.gradient(places(base)[0], axis=1)).mean()
    strand = (abs(away - 0.35 * unit) < 0.7) & (places(base)[1] < -1) & (places(base)[0] > 0.5)
    assert strand.sum() > 30
    assert swapped(covered(base, strand, BACKGROUND, 70), None).pixels[strand].mean() > 215


def test_the_end_of_a_lock_that_is_taken_for_clothes_goes_too(person, swapped):
    base = person(SHORT)
    base = covered(base, base.masks[..., BACKGROUND] > 100, BACKGROUND, 230)
    x, y = places(base)
    lock, colour = (abs(x - 1.7) < 0.15) & (y > -1) & (y < 1.5), np.median(base.pixels[base.masks[..., HAIR] > 250], 0)
    base = covered(covered(base, lock, HAIR, colour), end := lock & (y > 0.8), CLOTHES, colour)
    assert swapped(base, None).pixels[end].mean() > 200


def test_a_scrap_of_the_donors_wall_does_not_come(person, swapped):
    base, donor = person(LONG), person(SHORT)
    x, y = places(donor)
    result = swapped(base, covered(donor, np.hypot(x - 2.1, y + 0.8) < 0.15, HAIR, (0, 255, 0)))
    assert (result.pixels[..., 1].astype(int) - result.pixels[..., 0] > 120).sum() == 0


def test_hair_takes_the_pictures_exposure_colour_softness_and_grain(person, swapped):
    base, donor = person(LONG), person(FAIR)
    plain = swapped(base, donor)
    hair = erode(plain.masks[..., HAIR] > 250, 4) > 0

    def under(pixels):
        result = swapped(replace(base, pixels=pixels.clip(0, 255).astype(np.uint8)), donor).pixels
        return result[hair].mean(0), (result - blur(result, 1))[hair].std()

    colour, detail = under(base.pixels)
    assert (under(base.pixels * 0.6)[0] < 0.85 * colour).all()
    red, _, blue = under(base.pixels * (0.7, 0.9, 1))[0] / colour
    assert blue > 1.1 * red
    assert under(blur(base.pixels, 2))[1] < 0.6 * detail
    assert under(blur(base.pixels, 2) + np.random.default_rng(0).normal(0, 10, (448, 448, 1)))[1] > detail


def test_dark_hair_made_blond_is_shaded_beside_the_face(person):
    base = person(LONG)
    mask = base.masks[..., HAIR]
    hair, painted = (
        np.asarray(recoloured(Image.fromarray(base.pixels), mask, "blond", of)).mean(2) for of in ("hair", "")
    )
    beside = (mask > 250) & (dilate(base.masks[..., FACE] > 127, 6) > 0)
    assert hair[beside].mean() < painted[beside].mean() - 20
    assert np.percentile(hair[mask > 250], 90) > 165
