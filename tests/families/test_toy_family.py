"""A family that `stripes.py` alone defines is trained, served, edited with and evaluated."""

import io

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import slotpaint
from slotpaint.cli import main
from slotpaint.model.families import Family, register
from slotpaint.server.app import create_app


@pytest.fixture(scope="module")
def home(flags, tmp_path_factory):
    home = tmp_path_factory.mktemp("data")
    options = ["--preset", "stripes", "--name", "flags", "--pictures", "80", "--minutes", "0.06", "--threads", "1"]
    assert main(["train", str(flags), "--data-dir", str(home), "--device", "cpu", *options]) == 0
    return home


@pytest.fixture(scope="module")
def client(home):
    with TestClient(create_app(home, "cpu"), base_url="http://localhost") as client:
        yield client


def stripes_of(image):
    return np.asarray(image.convert("RGB").resize((1, 3), Image.Resampling.NEAREST), int)[:, 0]


def test_it_is_listed_with_its_abilities_and_its_card(client):
    [listed] = [model for model in client.get("/models").json()["models"] if model["name"] == "flags"]
    assert listed["abilities"] == ["compare", "frame"] and "Three stripes." in listed["card"]


def test_its_library_has_a_concept_for_each_stripe_with_thumbnails(client):
    concepts = client.get("/models/flags/concepts").json()["concepts"]
    assert len(concepts) == 3
    [tile] = client.get(f"/models/flags/concepts/{concepts[0]['name']}/slots?limit=1").json()["slots"]
    opaque = np.asarray(Image.open(io.BytesIO(client.get(tile["thumbnail"]).content)).getchannel("A")) > 127
    assert opaque.mean() == pytest.approx(1 / 3, abs=0.05)


def test_a_stripe_is_swapped_and_the_others_keep_their_pixels(client, flags, kit):
    picture, donor = (Image.open(flags / f"{n}.png").resize((96, 96), Image.Resampling.NEAREST) for n in (0, 1))
    top = {"at": [0.5, 0.1]}
    body = {
        "model": "flags",
        "image": kit.base64(picture),
        "target": top,
        "replacement": top | {"image": kit.base64(donor)},
    }
    edited = kit.decoded(client.post("/replace_slot", json=body).json()["image"])
    assert np.abs(stripes_of(picture) - stripes_of(donor))[0].max() > 50
    assert np.abs(stripes_of(edited) - stripes_of(donor))[0].max() < 12
    assert not kit.changed(edited, picture)[64:].any()


@pytest.mark.parametrize(
    ("route", "slot", "cause"),
    [("/complete", {}, "cannot complete"), ("/compose", {"place": [0.5, 0.5]}, "only an object can be moved")],
)
def test_what_it_cannot_do_is_refused(client, route, slot, cause):
    reply = client.post(route, json={"model": "flags", "slots": [{"concept": "part-1"} | slot]})
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_it_is_evaluated(home, tmp_path):
    options = {"samples": 4, "feature_size": 28, "discriminator_steps": 2}
    [figures] = slotpaint.evaluate("flags", out=tmp_path, data_dir=home, device="cpu", **options)["models"]
    assert figures["family"] == "stripes" and figures["reconstruction"]["psnr"] > 25
    assert (tmp_path / "report.html").exists()


def test_a_familys_name_cannot_be_taken_twice(stripes):
    with pytest.raises(ValueError, match="already a family"):
        register(Family("compact", stripes.StripeSettings, stripes.Stripes))
