"""Shortcuts that keep work on a large picture small, against the plain way to do the same."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from slotpaint.model.families.portraits.fine_masks import fine_masks
from slotpaint.model.filters import blur, dilate, floats, levels, mix, resize
from slotpaint.model.portraits import HAIR
from slotpaint.model.sprites import with_changes
from slotpaint.model.transforms import apply, pixel_places, similarity, warp


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(0, 39), st.integers(0, 29), st.integers(2, 5), st.sampled_from([3, 4]))
def test_changes_are_enlarged_within_their_box_as_they_would_be_whole(seed, row, column, zoom, bands):
    rng = np.random.default_rng(seed)
    picture = rng.integers(0, 256, (40 * zoom, 30 * zoom, bands), np.uint8)
    before = resize(picture, (40, 30))
    after = before.copy()
    after[row : row + 9, column : column + 6, rng.integers(bands)] ^= 64
    weight = resize(levels(dilate(cv2.absdiff(before, after).max(-1), 1) / 6), picture.shape)
    expected = mix(picture, cv2.resize(after, picture.shape[1::-1], interpolation=cv2.INTER_CUBIC), floats(weight))
    result = np.asarray(with_changes(Image.fromarray(picture), before, after))
    assert cv2.absdiff(result, expected).max() <= 3
    assert (result == picture)[dilate(weight > 0, 1) == 0].all()


@settings(max_examples=20, deadline=None)
@given(st.integers(200, 207), st.integers(200, 207), st.floats(1, 9))
def test_a_warp_that_shrinks_samples_the_right_places_whatever_the_size(height, width, step):
    transform = similarity(step, 0.1, 40, 30)
    sampled = warp(pixel_places((height, width)), transform, (12, 12))
    assert np.abs(sampled - apply(transform, pixel_places((12, 12)))).max() < 0.2


@settings(max_examples=12, deadline=None)
@given(st.integers(0, 1000), st.integers(3, 8), st.sampled_from([40, 200]))
def test_fine_masks_sum_to_255_and_keep_each_part_in_its_place(seed, parts, unit):
    rng = np.random.default_rng(seed)
    owners = rng.permutation(parts).repeat(12)[None].repeat(20, 0)
    coarse = np.dstack([blur(owners == part, 1) for part in range(parts)])
    picture = rng.integers(0, 256, (65, 39 * parts, 3), np.uint8)
    masks, _ = fine_masks(picture, coarse, unit)
    assert (masks.sum(-1) == 255).all()
    assert (masks[32, 19::39].argmax(-1) == owners[0, ::12]).all() and masks[..., HAIR].max() == 255
