"""The built-in worlds, and training the object and mixture families on them."""

import math
import random
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import slotpaint
from slotpaint.training.find_source import find_source
from slotpaint.training.synthetic import worlds
from slotpaint.training.synthetic.worlds import WORLDS

seeds = st.integers(0, 10**6)
SCENES = WORLDS["scenes"]


@pytest.mark.parametrize("name", ["scenes", "stacks", "shapes", "textured-scenes"])
def test_a_number_always_gives_the_same_pictures(name):
    first, again, other = (find_source(name, True).render_group(n, 48)[0].picture.tobytes() for n in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize("name", ["shapes", "digits"])
def test_the_unguided_worlds_offer_no_masks(name):
    assert find_source(name, True).parts == ()


@given(seeds)
def test_a_scene_has_three_to_six_objects_that_stand_apart(seed):
    objects = SCENES.scene(random.Random(seed)).objects
    assert 3 <= len(objects) <= 6
    assert all(math.dist(a.centre[:2], b.centre[:2]) > a.radius + b.radius for a, b in combinations(objects, 2))


@given(seeds)
def test_a_towers_blocks_rest_on_each_other(seed):
    heights = sorted(solid.centre[2] for solid in WORLDS["stacks"].scene(random.Random(seed)).objects)
    assert heights == pytest.approx([0.4 + 0.8 * level for level in range(len(heights))])


@given(seeds)
def test_an_object_brings_a_shadow_and_a_reflection(seed):
    scene = SCENES.scene(random.Random(seed))
    (empty, _), (picture, labels) = (SCENES.render(replace(scene, objects=scene.objects[:n]), 96) for n in (0, 1))
    change = np.asarray(picture, int) - np.asarray(empty, int)
    floor = round(96 * SCENES.tracer.project((0, SCENES.tracer.wall, 0))[1])
    assert ((change.max(-1) < -25) & (labels == 0))[floor:].sum() > 10
    assert ((np.abs(change).max(-1) > 25) & (labels == 0))[:floor].sum() > 20
    x, y = SCENES.tracer.project(scene.objects[0].centre)
    assert labels[int(96 * y), int(96 * x)] == 1


def test_a_digit_is_drawn_from_the_users_mnist(tmp_path, monkeypatch):
    digits = np.zeros((600, 28, 28), np.uint8)
    digits[7, 4:24, 12:16] = 255
    np.savez(tmp_path / "mnist.npz", x_train=digits)
    monkeypatch.setenv("SLOTPAINT_MNIST", str(tmp_path / "mnist.npz"))
    worlds._mnist.cache_clear()
    try:
        world = WORLDS["digits"]
        assert world.most() == 100
        assert world.render(world.scene(random.Random(0), 7), 56)[1].sum(dtype=int) == pytest.approx(40 * 8, rel=0.3)
    finally:
        worlds._mnist.cache_clear()


@pytest.mark.parametrize(
    ("options", "guidance"),
    [({"masks": False}, "**No masks guided"), ({}, "**Masks guided"), ({"preset": "mixture"}, "**Masks guided")],
)
def test_scenes_train_into_a_model_that_edits(tmp_path, options, guidance, kit):
    small = {"image_size": 48, "output_size": 96} | ({} if "preset" in options else {"span": 16, "sprite": 16})
    folder = slotpaint.train("scenes", pictures=60, minutes=0.03, settings=small, data_dir=tmp_path, **options)
    assert guidance in (folder / "README.md").read_text()
    assert sys.float_info.min / 2 > 0, "training left denormal numbers flushed to zero"
    studio = slotpaint.load("my-scenes", data_dir=tmp_path)
    picture = SCENES.render(SCENES.scene(random.Random(0)), 120)[0]
    donor = slotpaint.FromPicture(picture, slotpaint.Selector(at=(0.02, 0.98)))
    assert studio.replace(picture, None, donor).image.size == (120, 120)
    assert studio.shuffle().image.size == studio.complete().image.size == (96, 96)

    trainer = kit.new_trainer(tmp_path / "runs" / "my-scenes", "scenes")
    losses = []
    for _ in range(40):
        # Batches differ by more than forty steps gain, so each step gets the same one.
        random.seed(0)
        torch.manual_seed(0)
        losses.append(trainer.advance(0.3, 0)["pixels"])
    assert losses[-1] < losses[0]


def test_a_users_folder_wins_over_a_world_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shapes").mkdir()
    assert find_source("shapes").object_settings is None
    assert find_source("scenes").object_settings is not None
