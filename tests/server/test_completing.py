import shutil

import numpy as np
import pytest

import slotpaint
from slotpaint.folders import PORTRAITS, SHIPPED, models_in

HAIR = {"concept": "hair"}
AVATAR = ["background", "clothes", "face", "hair"]


def test_hair_becomes_a_whole_avatar_that_differs_by_seed(post):
    [hair] = post("/compose", slots=[HAIR])["slots"]
    replies = [post("/complete", slots=[hair], seed=seed) for seed in range(8)]
    for reply in replies:
        assert reply["slots"][0] == hair
        assert sorted(slot["concept"] for slot in reply["slots"]) == AVATAR
    assert len({reply["image"] for reply in replies}) == 8
    assert post("/decompose", image=replies[0]["image"])["warnings"] == []
    assert post("/complete", slots=[hair], seed=3) == replies[3]


@pytest.mark.parametrize("model", sorted(set(models_in(SHIPPED)) - {PORTRAITS, "photos"}))
def test_every_shipped_model_of_drawings_completes_an_empty_prompt(post, model):
    reply = post("/complete", model=model, slots=[], seed=1)
    assert len(reply["slots"]) >= 2
    assert post("/compose", model=model, slots=reply["slots"])["image"] == reply["image"]
    assert post("/decompose", model=model, image=reply["image"])["warnings"] == []


def test_a_whole_prompt_gains_nothing(post):
    assert len(post("/complete", slots=[{"concept": name} for name in AVATAR])["slots"]) == 4


def test_a_full_prompt_gains_nothing(post):
    assert len(post("/complete", model="scenes", slots=[{"concept": "object"}] * 16)["slots"]) == 16


def test_a_scene_grows_around_a_placed_object(post):
    given, counts, gaps = {"concept": "object", "place": [0.5, 0.65]}, set(), []
    for seed in range(10):
        first, *added = post("/complete", model="scenes", slots=[given], seed=seed)["slots"]
        assert first["centre"] == pytest.approx(given["place"], abs=1e-3)
        assert [slot["concept"] for slot in added].count("background") == 1
        gaps += [np.hypot(*np.subtract(slot["centre"], first["centre"])) for slot in added if slot["centre"]]
        counts.add(len(added))
    assert counts <= {3, 4, 5, 6} and len(counts) > 1
    assert np.mean(np.array(gaps) < 0.1) < 0.1


def test_a_model_with_no_completer_says_how_to_get_one(tmp_path):
    folder = shutil.copytree(SHIPPED / "shapes", tmp_path / "models" / "mine")
    (folder / "completer.safetensors").unlink()
    with pytest.raises(slotpaint.InputError, match="`slotpaint completer mine` fits one"):
        slotpaint.load("mine", data_dir=tmp_path).complete()
    slotpaint.fit_completer("mine", minutes=0.01, data_dir=tmp_path)
    assert slotpaint.load("mine", data_dir=tmp_path).complete().slots


@pytest.mark.parametrize(("source", "message"), [(None, "is damaged"), ("digits", "fitted to other weights")])
def test_a_wrong_completer_is_named(tmp_path, source, message):
    file = shutil.copytree(SHIPPED / "shapes", tmp_path / "models" / "mine") / "completer.safetensors"
    file.write_bytes((SHIPPED / source / file.name).read_bytes() if source else file.read_bytes()[:1000])
    with pytest.raises(slotpaint.InputError, match=message):
        slotpaint.load("mine", data_dir=tmp_path).complete()
