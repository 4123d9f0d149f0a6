"""The shipped models of objects, through the routes."""

import io
import random
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import slotpaint
from slotpaint.evaluation.synthetic.object_edits import score_edits
from slotpaint.evaluation.synthetic.unusual_prompts import score_unusual
from slotpaint.folders import SHIPPED
from slotpaint.training.synthetic.textures import PATTERNS
from slotpaint.training.synthetic.worlds import WORLDS, Scene

SCENES = WORLDS["scenes"]
OBJECT, PLACE = {"concept": "object"}, {"place": [0.25, 0.8]}


@pytest.fixture(scope="module")
def scene():
    return SCENES.scene(random.Random("three in plain view"))


@pytest.fixture(scope="module")
def upload(scene, kit):
    return kit.base64(SCENES.render(scene, 288)[0])


def centres(reply):
    return [slot["centre"] for slot in reply["slots"] if slot["centre"]]


@pytest.mark.parametrize(
    ("model", "grounds", "grid"),
    [
        ("scenes", {"background"}, 5),
        ("stacks", {"background"}, 5),
        ("shapes", {"object", "wall", "floor"}, 0),
        ("digits", {"digit", "background"}, 0),
    ],
)
def test_concepts_are_the_grounds_and_the_cells(client, model, grounds, grid):
    reply = client.get(f"/models/{model}/concepts").json()
    assert reply["grid"] == grid
    assert {concept["name"] for concept in reply["concepts"] if not concept["cell"]} == grounds
    assert sum(bool(concept["cell"]) for concept in reply["concepts"]) >= grid


def test_a_ground_that_a_rebuild_renames_is_still_a_ground(start, tmp_path):
    slotpaint.rebuild_library("shapes", SHIPPED / "shapes" / "samples", rename={"wall": "back"}, data_dir=tmp_path)
    assert start(tmp_path).get("/models/shapes/concepts").json()["backgrounds"] == ["back", "floor"]


@pytest.mark.parametrize(("model", "preserve"), [("scenes", True), ("stacks", False), ("shapes", False)])
def test_edits_are_right(model, preserve, tmp_path):
    for edit, score in score_edits(slotpaint.load(model, data_dir=tmp_path), model, 4, 0, preserve).items():
        assert score.right >= 0.75 and score.psnr > 27, (edit, score.failures)


@pytest.mark.parametrize("model", ["scenes", "stacks"])
def test_prompts_may_be_shorter_or_longer_than_in_training(model, tmp_path):
    for prompt, score in score_unusual(slotpaint.load(model, data_dir=tmp_path), model, 3, 0).items():
        assert score.right > 0.6, (prompt, score.failures)


def test_the_scorer_fails_a_studio_that_changes_nothing(tmp_path):
    idle = slotpaint.load("scenes", data_dir=tmp_path)
    idle.replace = lambda image, *_, **__: idle.open(image)
    assert all(score.right == 0 for score in score_edits(idle, "scenes", 2, 0).values())


def test_a_digit_swap_takes_the_donors_digit_and_keeps_the_ground(client, post, kit):
    ours, theirs = (client.get(f"/models/digits/samples/{number}.png").content for number in (1, 2))
    ours, theirs = (kit.base64(Image.open(io.BytesIO(file))) for file in (ours, theirs))
    digit = {"concept": "digit"}
    swapped = post("/replace_slot", model="digits", image=ours, target=digit, replacement=digit | {"image": theirs})

    def mask(image):
        [slot] = [s for s in post("/decompose", model="digits", image=image)["slots"] if s["concept"] == "digit"]
        return np.asarray(kit.decoded(slot["mask"])) > 127

    new, given = mask(swapped["image"]), mask(theirs)
    assert (new & given).sum() / (new | given).sum() > 0.7
    background = ~ndimage.binary_dilation(given | mask(ours), iterations=len(given) // 10)
    assert (
        background.mean() > 0.2 and not kit.changed(kit.decoded(swapped["image"]), kit.decoded(ours))[background].any()
    )


def test_each_object_has_a_slot_at_its_centre(post, scene, upload):
    reply = post("/decompose", model="scenes", image=upload)
    truth = sorted(SCENES.tracer.project(solid.centre) for solid in scene.objects)
    assert np.abs(np.subtract(sorted(centres(reply)), truth)).max() < 0.03
    assert reply["warnings"] == []


def test_a_place_is_in_the_frame_of_a_wide_upload(post, scene, kit):
    clear = replace(scene, objects=tuple(solid for solid in scene.objects if solid.centre[0] > -0.5))
    wide = SCENES.render(clear, 400)[0].crop((0, 0, 400, 360))
    reply = post("/replace_slot", model="scenes", image=kit.base64(wide), target=None, replacement=OBJECT | PLACE)
    assert kit.decoded(reply["image"]).size == wide.size
    assert centres(reply)[-1] == pytest.approx(PLACE["place"], abs=0.01)
    changed = kit.changed(kit.decoded(reply["image"]), wide)
    assert changed[round(0.8 * 360), 100] and changed.mean() < 0.25


@pytest.mark.parametrize("name", ["stacks", "digits"])
def test_every_pattern_of_the_ground_is_drawn_true(post, kit, name):
    world, rng = WORLDS[name], random.Random(0)
    for pattern in PATTERNS:
        grounds = tuple(replace(paint, pattern=pattern) for paint in world.scene(rng).backgrounds)
        bare = world.render(Scene(grounds, ()), 192)[0]
        drawn = post("/compose", model=name, slots=[{"image": kit.base64(bare), "at": [0.04, 0.96]}])["image"]
        small = [np.asarray(each.resize((32, 32), Image.Resampling.BOX), int) for each in (kit.decoded(drawn), bare)]
        assert (np.abs(small[0] - small[1]).max(-1) > 20).mean() < 0.005, pattern


@pytest.mark.parametrize("place", [[0.3, 0.95], [0, 0], [0.6, 0.5]])
def test_a_tower_keeps_its_shape_wherever_it_is_moved(post, place):
    tower = {"model": "stacks", "image": post("/shuffle", model="stacks", objects=3)["image"]}
    before = np.array(centres(post("/decompose", **tower)))
    shifts = centres(post("/replace_slot", **tower, target=OBJECT, replacement={"place": place})) - before
    assert len(shifts) == 3 and np.ptp(shifts, axis=0).max() < 1e-4 and np.abs(shifts).max() > 0.05


def test_a_replys_slots_draw_the_same_picture(post):
    reply = post("/compose", model="scenes", slots=[{"concept": "background"}, OBJECT | PLACE], seed=4)
    assert post("/compose", model="scenes", slots=reply["slots"])["image"] == reply["image"]


def test_a_replys_slots_are_refused_by_another_model_whose_vectors_are_as_long(client, post):
    reply = client.post("/compose", json={"model": "shapes", "slots": post("/shuffle", model="scenes")["slots"]})
    assert reply.status_code == 422 and reply.json()["detail"].startswith("slots[0].fingerprint")


@pytest.mark.parametrize("count", [0, 1, 8, 15])
def test_shuffle_draws_as_many_objects_as_asked_and_keeps_them_apart(post, count):
    found = np.array(centres(post("/shuffle", model="scenes", objects=count, seed=count))).reshape(-1, 2)
    gaps = np.linalg.norm(found[:, None] - found, axis=-1) + np.eye(count)
    assert len(found) == count and gaps.min(initial=1) > (0.08 if count <= 8 else 0.03)


def test_shuffle_builds_one_tower_or_two(post):
    one, two = ([x for x, _ in centres(post("/shuffle", model="stacks", towers=n))] for n in (1, 2))
    assert np.ptp(one) < 0.1 and np.diff(sorted(two)).max() > 0.15


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("/compose", {"slots": [{"concept": "hair", **PLACE}]}, "only an object can be moved"),
        ("/compose", {"model": "scenes", "slots": [{"concept": "background", **PLACE}]}, "slot is the background"),
        ("/compose", {"model": "scenes", "slots": [PLACE]}, "say which slot goes there"),
        ("/compose", {"model": "scenes", "slots": [OBJECT | {"place": [2, 0]}]}, "place"),
        ("/shuffle", {"objects": 3}, "not made of objects"),
        ("/shuffle", {"model": "scenes", "objects": 16}, "from 0 to 15"),
        ("/shuffle", {"model": "scenes", "towers": 2}, "towers"),
        ("/shuffle", {"model": "stacks", "objects": 6}, "a tower has at most 5"),
    ],
)
def test_impossible_prompts_are_refused(client, route, body, message):
    reply = client.post(route, json=body)
    assert 400 <= reply.status_code < 500 and re.search(message, reply.json()["detail"])
