"""Undoing a review, and what follows a part when it is merged, split and named."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slotpaint.errors import InputError
from slotpaint.model.checkpoint import read_checkpoint, write_settings
from slotpaint.training.recipes.parts.review import Review

FORMATS = Path(__file__).parents[2] / "formats"
PARTS = "/models/snowmen/parts"


@pytest.fixture
def heads(data):
    """A parts model whose parts were recognised as those of a head."""
    shutil.unpack_archive(FORMATS / "pixel-models-1.zip", data)
    checkpoint = read_checkpoint(folder := data / "models" / "snowmen")
    parts = [replace(part, role=role) for role, part in enumerate(checkpoint.settings.parts)]
    write_settings(folder, replace(checkpoint, settings=replace(checkpoint.settings, parts=parts)))
    return folder


def listed(client):
    return next(model for model in client.get("/models").json()["models"] if model["name"] == "snowmen")


def shown(folder):
    return [(part.name, part.groups, part.role) for part in read_checkpoint(folder).settings.parts]


@pytest.mark.parametrize("counts", [(3, 4), (2, 4), (2, 3, 4), (5, 4), (3, 5, 4)])
def test_the_number_of_parts_that_a_model_had_brings_back_those_parts(idle, heads, counts):
    before = listed(idle)
    for count in counts:
        idle.post(f"{PARTS}/resize", json={"count": count}).raise_for_status()
        assert (listed(idle)["revision"] == before["revision"]) == (count == 4)
    assert listed(idle) == before and "heads" in before["abilities"]


def test_a_merge_says_that_it_cost_the_heads_and_a_split_brings_them_back(idle, heads):
    before = shown(heads)
    assert idle.post(f"{PARTS}/merge", json={"names": ["coat", "part-2"]}).json()["lost_heads"]
    idle.post("/models/import", files={"file": idle.get("/models/snowmen/export").content})
    for name in ("snowmen", "snowmen-2"):
        assert not idle.post(f"/models/{name}/parts/coat/split").json()["lost_heads"]
        assert shown(heads.with_name(name)) == before


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["resize", "merge", "split", "rename"]), st.integers(0, 5)), max_size=8))
def test_undo_retraces_any_changes_and_every_name_still_finds_one_part(heads, changes):
    states = [shown(heads)]
    for change, number in changes:
        names = [name for name, *_ in states[-1]]
        name = names[number % len(names)]
        arguments = {"resize": [number], "merge": [[name, names[-1]]], "split": [name], "rename": [name, "hat"]}
        try:
            getattr(Review(heads), change)(*arguments[change])
        except InputError:
            continue
        states += [shown(heads)] * (shown(heads) != states[-1])
    for state in reversed(states[:-1]):
        Review(heads).undo()
        assert shown(heads) == state
    known = [name for part in read_checkpoint(heads).settings.parts for name in (part.name, *part.former_names)]
    assert not Review(heads).can_undo and len(known) == len(set(known))
    assert {name for state in states for name, *_ in state} <= set(known)


def test_a_label_follows_its_part_through_naming_and_undoing(idle, heads):
    def labels():
        return [concept["label"] for concept in idle.get("/models/snowmen/concepts").json()["concepts"]][1:]

    assert idle.post(f"{PARTS}/undo").status_code == 422
    idle.patch("/models/snowmen/concepts/coat", json={"label": "Warm coat"}).raise_for_status()
    idle.patch(f"{PARTS}/coat", json={"name": "body"})
    idle.patch(f"{PARTS}/part-2", json={"name": "coat"})
    assert labels() == ["Warm coat", "coat", "part-3"]
    assert [idle.post(f"{PARTS}/undo").json()["can_undo"] for _ in range(2)] == [True, False]
    assert labels() == ["Warm coat", "part-2", "part-3"]
