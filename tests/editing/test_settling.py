"""Where the objects that Slotpaint adds come to stand."""

import random

import numpy as np
import pytest

import slotpaint
from slotpaint import FromConcept, Placed, Slot

OBJECT = FromConcept("object")


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    return slotpaint.load("stacks", data_dir=tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return slotpaint.load("scenes", data_dir=tmp_path_factory.mktemp("data"))


def centres(result):
    return [slot.centre for slot in result.slots if slot.centre]


def floating(blocks):
    """A block is about 0.15 high, and the lowest stands at 0.757."""
    return [
        (x, y) for x, y in blocks if y < 0.73 and not any(abs(u - x) < 0.07 < 0.11 < v - y < 0.19 for u, v in blocks)
    ]


@pytest.mark.parametrize("seed", [0, 10, *range(20, 28)])
def test_completing_leaves_no_block_floating(stacks, seed):
    rng, levels = random.Random(seed), stacks.geometry().placement.levels
    sides = [rng.uniform(0.22, 0.35), rng.uniform(0.65, 0.78)][: 2 * (seed >= 20)]
    places = [(x, y) for x in sides for y in rng.sample(levels[:4], rng.randint(1, 2))]
    result = stacks.complete([Placed(OBJECT, place) for place in places], seed=seed)
    assert np.allclose(centres(result)[: len(places)], places, atol=1e-3)
    assert floating(centres(result)) == [] and not result.warnings


def test_completing_puts_no_object_on_anothers_spot(scenes, monkeypatch):
    [given] = scenes.compose([Placed(OBJECT, (0.5, 0.65))]).slots
    monkeypatch.setattr(scenes._completion, "missing", lambda *_: [Slot(given.vector)] * 3)
    spots = np.array(centres(scenes.complete([given])))
    assert tuple(spots[0]) == given.centre
    assert np.sort(np.linalg.norm(spots - spots[:, None], axis=-1))[:, 1].min() > 0.1


@pytest.mark.parametrize("model", ["scenes", "stacks"])
def test_an_added_object_gives_way_unless_it_was_placed(request, model):
    studio = request.getfixturevalue(model)
    picture = studio.shuffle(objects=3, seed=4)
    twin = picture.slots[1]
    added = studio.replace(picture, None, Slot(twin.vector))
    *old, new = centres(added)
    assert np.linalg.norm(np.subtract(old, new), axis=1).min() > 0.1 and not added.warnings
    placed = studio.replace(picture, None, Placed(Slot(twin.vector), twin.centre))
    assert centres(placed)[-1] == pytest.approx(twin.centre, abs=1e-3)
    assert ["one spot" in warning for warning in placed.warnings] == [True]
