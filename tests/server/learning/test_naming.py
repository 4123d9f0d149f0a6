"""The review of a drawn model, whose parts can be seen and named."""

import io

import numpy as np
from PIL import Image


def revision(client):
    return next(model["revision"] for model in client.get("/models").json()["models"] if model["name"] == "mine")


def test_a_drawn_models_parts_are_shown_and_named(idle, mine):
    listed = idle.get("/models/mine/parts").json()
    assert listed["fewest"] == listed["most"] == 4 and round(sum(part["area"] for part in listed["parts"]), 2) == 1
    sheets = {part["name"]: Image.open(io.BytesIO(idle.get(part["sheet"]).content)) for part in listed["parts"][:2]}
    assert np.asarray(sheets["background"])[8, 8].mean() > 3 * np.asarray(sheets["hair"])[8, 8].mean()

    before, old = idle.post("/complete", json={"model": "mine", "slots": [{"concept": "hair"}]}).json(), revision(idle)
    assert idle.patch("/models/mine/parts/hair", json={"name": "wig"}).is_success
    after = idle.post("/complete", json={"model": "mine", "slots": [{"concept": "wig"}]}).json()
    assert after["image"] == before["image"] and after["slots"][0]["id"] == before["slots"][0]["id"]
    assert after["slots"][0]["concept"] == "wig" and revision(idle) != old


def test_a_drawn_models_parts_stay_apart(idle, mine):
    for name in ("face", "no/good"):
        assert idle.patch("/models/mine/parts/hair", json={"name": name}).status_code == 422
    assert idle.patch("/models/mine/parts/hat", json={"name": "cap"}).status_code == 404
    assert idle.post("/models/mine/parts/merge", json={"names": ["hair", "face"]}).status_code == 422
