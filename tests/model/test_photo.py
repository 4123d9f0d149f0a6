"""The photo family with its shipped weights, on portraits that training never saw."""

import math
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from slotpaint.model.decoding.batch import decode
from slotpaint.model.families.portraits import reading
from slotpaint.model.families.portraits.baring import BareHead
from slotpaint.model.families.portraits.geometry import crop_of, head_of
from slotpaint.model.families.portraits.swapping import Swap
from slotpaint.model.filters import erode, fill, levels, whole_levels
from slotpaint.model.interface import Prompt
from slotpaint.model.matting import Matte
from slotpaint.model.portraits import BACKGROUND, CLOTHES, FACE, HAIR, PartsPrompt
from slotpaint.model.transforms import apply, fit_similarity, similarity

LONG, FAIR, DARK = "female-91", "female-96", "male-98"


@pytest.fixture(scope="module")
def model(photo_model):
    return photo_model[0]


@pytest.fixture(scope="module")
def picture(portraits):
    return lambda name: Image.open(portraits / f"{name}.jpg").convert("RGB")


@pytest.fixture(scope="module")
def read(photo_model):
    model, backbone, _ = photo_model
    return lambda image: model.encode(backbone, np.array(image), model.detect(backbone, np.array(image)))


@pytest.fixture(scope="module")
def person(read, picture):
    return cache(lambda name: read(picture(name)))


def swapped(model, base, donor):
    [code] = model.generate([PartsPrompt(base, [base, base, donor, base])], decode)
    return model.render(code)


def at(portrait, maps, x, y):
    """The mean of a few pixels at a place in head coordinates."""
    column, row = apply(head_of(portrait.subject_crop, maps.shape), np.array([x, y])).round().astype(int)
    return maps[row - 2 : row + 3, column - 2 : column + 3].mean((0, 1))


@pytest.mark.parametrize("name", [LONG, FAIR, DARK])
def test_each_part_lies_where_it_belongs(person, name):
    portrait = person(name)
    assert (portrait.masks.sum(-1) == 255).all()
    assert at(portrait, portrait.masks, 0, 0.6).argmax() == FACE
    assert at(portrait, portrait.masks, 0, -1.45).argmax() == HAIR
    assert portrait.masks[4, 4].argmax() == BACKGROUND
    assert portrait.masks[-4].mean(0).argmax() == CLOTHES


def test_a_small_tilted_head_off_centre_gets_the_same_hair(person, picture, read):
    wall = Image.new("RGB", (1300, 900), (90, 110, 100))
    wall.paste(picture(LONG), (700, 300))
    found = read(wall.rotate(20, Image.Resampling.BICUBIC, center=(924, 524), fillcolor=(90, 110, 100)))
    assert math.degrees(found.subject_crop.angle - person(LONG).subject_crop.angle) == pytest.approx(-20, abs=4)
    hair = np.asarray(Image.fromarray(found.masks[..., HAIR]).rotate(-20, center=(924, 524)))[300:748, 700:1148] > 127
    plain = person(LONG).masks[..., HAIR] > 127
    assert (hair & plain).sum() / (hair | plain).sum() > 0.85


def test_reading_only_around_the_person_loses_nothing(picture, photo_model, monkeypatch):
    model, backbone, _ = photo_model
    wall = Image.new("RGB", (1300, 900), (90, 110, 100))
    wall.paste(picture(LONG), (700, 452))
    pixels = np.array(wall)
    detection, extent, boxes = model.detect(backbone, pixels), reading.extent, []
    monkeypatch.setattr(reading, "extent", lambda *given: boxes.append(extent(*given)) or boxes[0])
    near = model.encode(backbone, pixels, detection)
    monkeypatch.setattr(reading, "extent", lambda *_: np.s_[0:900, 0:1300])
    whole = model.encode(backbone, pixels, detection)
    assert pixels[boxes[0]].size < 0.6 * pixels.size
    assert (near.masks.argmax(-1) != whole.masks.argmax(-1)).mean() < 0.002
    assert np.abs(near.vectors - whole.vectors).max() < 0.01 and near.cut_off == pytest.approx(whole.cut_off, abs=0.05)


def test_the_hair_is_the_donors_and_the_face_is_untouched(model, person):
    base, donor = person(LONG), person(FAIR)
    result = swapped(model, base, donor)
    ours, old, new = (np.median(x.pixels[x.masks[..., HAIR] > 250], 0) for x in (result, base, donor))
    assert np.abs(ours - new).max() < 20 < np.abs(ours - old).max() / 2
    for place in [(-0.5, 0.05), (0.5, 0.05), (0, 0.6), (0, 1.1)]:
        assert (at(base, result.pixels, *place) == at(base, base.pixels, *place)).all()


def test_long_hair_leaves_a_neck_and_no_scraps(model, person):
    base = person(LONG)
    result = swapped(model, base, person(DARK))
    bared = erode((base.masks[..., HAIR] > 127) & (result.masks[..., HAIR] < 10), 3) > 0
    assert bared.sum() > 3000
    assert (result.pixels == base.pixels).all(-1)[bared].mean() < 0.02
    parts = np.bincount(result.masks.argmax(-1)[bared], minlength=4) / bared.sum()
    assert parts[BACKGROUND] > 0.3 and parts[FACE] > 0.02
    assert at(base, result.masks, 1.5, 1.2).argmax() == at(base, result.masks, -1.5, 1.2).argmax() == BACKGROUND


@pytest.mark.parametrize("names", [(FAIR, DARK), (DARK, FAIR)])
def test_a_borrowed_forehead_has_the_faces_own_tone(model, person, names):
    base, donor = map(person, names)
    result = swapped(model, base, donor)
    skin = erode(result.masks[..., FACE] > 250, 2) > 0
    changed = skin & (result.pixels != base.pixels).any(-1)
    borrowed, own = np.median(result.pixels[changed], 0), np.median(base.pixels[skin & ~changed], 0)
    theirs = np.median(donor.pixels[donor.masks[..., FACE] > 250], 0)
    assert np.abs(borrowed - own).mean() < 0.5 * np.abs(theirs - own).mean()
    assert (result.pixels[changed].min(-1) > 245).mean() < 0.01


def test_a_black_and_white_picture_stays_so(model, person, picture, read):
    result = swapped(model, read(ImageOps.grayscale(picture(DARK)).convert("RGB")), person(LONG))
    assert np.ptp(result.pixels, axis=-1)[result.masks[..., HAIR] > 250].mean() < 3


def test_a_layout_is_the_same_in_any_batch_and_window(model, person):
    prompts = [Prompt(Swap(BareHead(person(LONG), model.mean_shape), person(name)).prompt()) for name in (FAIR, DARK)]
    together = decode(model, prompts)
    assert not torch.equal(*together)
    assert (decode(model, prompts[1:], window=1)[0] == together[1]).float().mean() > 0.999


@given(st.floats(2, 300), st.floats(-3, 3), st.floats(-50, 900), st.floats(-50, 900))
def test_a_head_is_recovered_from_its_landmarks_and_from_its_crop(scale, angle, x, y):
    head, shape = similarity(scale, angle, x, y), np.random.default_rng(0).normal(size=(40, 2))
    assert np.allclose(fit_similarity(shape, apply(head, shape)), head, atol=0.01)
    assert np.allclose(head_of(crop_of(head, (600, 800)), (600, 800)), head, atol=0.01)


@given(st.integers(0, 1000), st.integers(3, 8))
def test_masks_round_to_exactly_255(seed, parts):
    masks = np.random.default_rng(seed).dirichlet([0.3] * parts, (9, 7)).astype(np.float32)
    rounded = whole_levels(masks).astype(int)
    assert (rounded.sum(-1) == 255).all() and np.abs(rounded - 255 * masks).max() < 1.01


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(3, 40))
def test_a_fill_keeps_what_is_known_and_stays_in_its_range(seed, height, width):
    rng = np.random.default_rng(seed)
    colours, known = rng.uniform(0.3, 0.6, (height, width, 3)).astype(np.float32), rng.random((height, width)) < 0.2
    known[0, 0] = True
    filled = fill(np.where(known[..., None], colours, np.float32(9)), known)
    assert np.allclose(filled[known], colours[known], atol=1e-4) and 0.29 < filled.min() <= filled.max() < 0.61


def test_a_matte_follows_the_colours_and_drops_the_walls_stain():
    truth = np.broadcast_to(np.clip((104 - np.arange(200)) / 4, 0, 1), (200, 200))[..., None]
    brown, green = np.array([0.3, 0.2, 0.1]), np.array([0.3, 0.8, 0.3])
    coarse = np.broadcast_to(np.arange(200) < 105, (200, 200)).astype(np.float32)
    alpha, colours = Matte(levels(truth * brown + (1 - truth) * green), coarse, 80).with_colours()
    assert np.abs(alpha - truth[..., 0]).sum() < 0.5 * np.abs(coarse - truth[..., 0]).sum()
    rim = colours[alpha > 0.2]
    assert np.abs(rim / rim.sum(1, keepdims=True) - brown / brown.sum()).max() < 0.03
