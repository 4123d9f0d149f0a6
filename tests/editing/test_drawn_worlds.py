"""What follows an object that is adjusted in `scenes` or `stacks`, against the renderer's picture of the same."""

import random
from dataclasses import replace

import numpy as np
import pytest

import slotpaint
from slotpaint import Adjusted, Selector
from slotpaint.evaluation.synthetic.object_cases import SIZE, Shot
from slotpaint.training.synthetic.textures import Paint
from slotpaint.training.synthetic.worlds import WORLDS

RED, GREEN, BLUE = (Paint(colour, colour) for colour in ((0.9, 0.15, 0.15), (0.15, 0.9, 0.15), (0.15, 0.15, 0.9)))


def showing(band, image):
    """Where one band is much stronger than the others."""
    pixels = np.asarray(image.convert("RGB"), int)
    return pixels[..., band] > 1.7 * np.delete(pixels, band, -1).max(-1) + 10


@pytest.fixture(scope="module")
def mirrored(tmp_path_factory):
    """`scenes`, a picture of a red object, a point on it, and the rows in which only its reflection shows."""
    world = WORLDS["scenes"]
    scene = world.scene(random.Random(1))
    shot = Shot.of(world, replace(scene, objects=(replace(scene.objects[0], paint=RED).on_floor(0, 0.3),)))
    studio = slotpaint.load("scenes", data_dir=tmp_path_factory.mktemp("data"))
    return studio, shot.picture, Selector(at=shot.point(0)), slice(shot.labels.any(1).argmax() - 8)


def test_a_reflection_is_recoloured_with_its_object(mirrored):
    studio, picture, target, mirror = mirrored
    result = studio.adjust(picture, target, colour="#2020e0").image
    before = showing(0, picture)[mirror].sum()
    assert showing(2, result)[mirror].sum() > 0.7 * before > 50 and showing(0, result).sum() < 0.1 * before


def test_a_reflection_is_resized_and_shifted_with_its_object(mirrored):
    studio, picture, target, mirror = mirrored
    before, after = (
        showing(0, image)[mirror]
        for image in (picture, studio.adjust(picture, target, scale=0.7, shift=(0.2, 0)).image)
    )
    assert after.sum() / before.sum() == pytest.approx(0.49, abs=0.15)
    assert 0.12 < (after.nonzero()[1].mean() - before.nonzero()[1].mean()) / SIZE < 0.2


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    return slotpaint.load("stacks", data_dir=tmp_path_factory.mktemp("data"))


@pytest.mark.parametrize("scale", [0.6, 1.3])
def test_blocks_rest_on_one_that_is_resized(stacks, scale):
    world = WORLDS["stacks"]
    scene = world.scene(random.Random(1))
    block = replace(scene.objects[0], shape="cylinder", radius=0.55)

    def tower(scale):
        height = world.HALF_HEIGHT
        middle = replace(block, paint=GREEN, radius=scale * block.radius, half_height=scale * height)
        blocks = {1: replace(block, paint=RED), 2 + scale: middle, 3 + 2 * scale: replace(block, paint=BLUE)}
        placed = tuple(replace(each, centre=(0, 0, level * height)) for level, each in blocks.items())
        return Shot.of(world, replace(scene, objects=placed))

    shot = tower(1)
    opened = stacks.open(shot.picture)
    asked = [
        Adjusted(slot, scale=scale)
        if slot.mask.getpixel(np.multiply(shot.point(1), slot.mask.size).astype(int).tolist()) > 128
        else slot
        for slot in opened.slots
    ]
    result = stacks.compose(asked, base=shot.picture)
    for band in range(3):
        drawn, true = (showing(band, image) for image in (result.image, tower(scale).picture))
        assert (drawn & true).sum() / (drawn | true).sum() > 0.7
    assert not any(slot.shift for slot in result.slots)
    undone = stacks.compose(opened.slots, base=result.image, base_slots=result.slots).image
    assert (showing(2, undone) != showing(2, shot.picture)).sum() < 0.15 * showing(2, shot.picture).sum()


def test_two_towers_are_completed_with_a_background(stacks):
    blocks = [slot for slot in stacks.shuffle(objects=8, towers=2).slots if slot.centre]
    for seed in range(3):
        assert [slot.concept for slot in stacks.complete(blocks, seed=seed).slots[8:]] == ["background"]
