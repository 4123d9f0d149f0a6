import base64
import io
import re
import shutil
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from slotpaint.folders import SHIPPED
from slotpaint.imaging.pictures import png_bytes
from slotpaint.model.decoding.batch import Batch
from slotpaint.server.scheduler import Scheduler

HAIR = {"concept": "hair"}
WHOLE = [{"concept": name} for name in ("face", "hair", "clothes", "background")]
BOB = {"topVariant": "bob", "hairColor": "#d6b370"}


def test_health_and_models(client):
    assert client.get("/health").json() == {"status": "ok", "device": "cpu"}
    model, *others = client.get("/models").json()["models"]
    assert (
        " ".join(sorted(other["name"] for other in others))
        == "cartoons digits photos portraits scenes shapes slate stacks"
    )
    assert (model["name"], model["image_size"], model["output_size"], model["max_slots"]) == ("avatars", 96, 288, 16)
    assert "Masks guided this model" in model["card"]
    assert "slotpaint train avatars" in model["card"]
    assert Image.open(io.BytesIO(client.get(model["samples"][0]).content)).size == (576, 576)


def test_a_sample_is_served_as_a_png_however_it_is_stored(client):
    [model] = [model for model in client.get("/models").json()["models"] if model["name"] == "photos"]
    assert model["samples"] == [f"/models/photos/samples/{number}.png" for number in range(1, 7)]
    sample = Image.open(io.BytesIO(client.get(model["samples"][1]).content))
    assert (sample.format, sample.size) == ("PNG", (600, 400))


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_load_nothing_from_the_network(client, page):
    addresses = re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', client.get(page).text)
    assert addresses
    for address in addresses:
        assert re.match("/[^/]", address)
        assert client.get(address).status_code == 200


def test_a_browser_must_check_its_scripts_after_an_upgrade(client):
    assert client.get("/static/js/main.js").headers["Cache-Control"] == "no-cache"


def test_pages_of_a_concept_cover_it_once(client):
    concept = client.get("/models/avatars/concepts").json()["concepts"][1]
    address = f"/models/avatars/concepts/{concept['name']}/slots"
    pages = [client.get(address, params={"offset": n, "limit": 70}).json() for n in range(0, concept["size"] + 70, 70)]
    ids = [slot["id"] for page in pages for slot in page["slots"]]
    assert len(ids) == len(set(ids)) == concept["size"] == sum(colour["size"] for colour in concept["colours"])
    assert Image.open(io.BytesIO(client.get(pages[0]["slots"][0]["thumbnail"]).content)).mode == "RGBA"
    assert {slot["colour"] for slot in client.get(address, params={"colour": "red"}).json()["slots"]} == {"red"}


def test_decompose_gives_slots_that_compose_its_reconstruction(post, kit):
    reply = post("/decompose", image=kit.base64(kit.avatar(384).crop((32, 0, 352, 384))))
    assert [(s["index"], s["concept"]) for s in reply["slots"]] == [
        *enumerate(["background", "hair", "clothes", "face"])
    ]
    masks = np.stack([np.asarray(kit.decoded(slot["mask"]), int) for slot in reply["slots"]])
    assert masks.shape == (4, 288, 240)
    assert (masks.sum(0) == 255).all()
    assert masks[:, 40, 120].argmax() == 1
    assert sum(slot["area"] for slot in reply["slots"]) == pytest.approx(1)
    assert post("/compose", slots=reply["slots"])["image"] == reply["reconstruction"]


@pytest.mark.parametrize("temperature", [0, 1.5])
def test_a_resolved_prompt_gives_the_same_picture(post, temperature):
    first = post("/compose", slots=WHOLE, seed=7, temperature=temperature)
    assert [slot["concept"] for slot in first["slots"]] == [slot["concept"] for slot in WHOLE]
    for slots in (first["slots"], first["slots"][::-1], [{"id": slot["id"]} for slot in first["slots"]]):
        assert post("/compose", slots=slots, seed=7, temperature=temperature)["image"] == first["image"]
    assert post("/compose", slots=WHOLE, seed=8, temperature=temperature)["image"] != first["image"]


def test_replace_slot_as_json_and_as_png(client, post, kit):
    donor = {"image": kit.base64(kit.avatar(**BOB)), "at": [0.5, 0.15]}
    body = {"image": kit.base64(kit.avatar(500)), "target": HAIR, "replacement": donor}
    reply = post("/replace_slot", **body)
    assert kit.decoded(reply["image"]).size == (500, 500)
    assert kit.psnr(kit.decoded(reply["image"]), kit.avatar(500, **BOB)) > 33
    assert client.post("/replace_slot", json=body, headers={"Accept": "image/png"}).content == base64.b64decode(
        reply["image"]
    )
    assert kit.decoded(post("/replace_slot", **body, preserve=False)["image"]).size == (500, 500)
    del body["replacement"]
    assert post("/variations", **body, replacements=[None, donor])["images"][1] == reply["image"]


def test_null_adds_and_removes(post, kit):
    bald = kit.base64(kit.avatar(topProbability=0))
    added = post("/replace_slot", image=bald, target=None, replacement=HAIR)
    assert [slot["concept"] for slot in added["slots"]] == ["background", "clothes", "face", "hair"]
    removed = post("/replace_slot", image=added["image"], target=HAIR, replacement=None)
    assert kit.psnr(kit.decoded(removed["image"]), kit.decoded(bald)) > 30


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: "data:image/png;base64," + text,
        lambda text: "\r\n".join(textwrap.wrap(text, 76)) + "\n",
        lambda text: text.replace("+", "-").replace("/", "_").rstrip("="),
        lambda text: "data:;base64," + text.replace("+", "%2B"),
    ],
)
def test_base64_as_people_send_it(post, kit, dress):
    text = kit.base64(kit.avatar(96))
    assert post("/decompose", image=dress(text)) == post("/decompose", image=text)


def test_similar_finds_a_slot_itself_first(post):
    [slot] = post("/compose", slots=[HAIR])["slots"]
    found = post("/similar", slot={"id": slot["id"]}, k=5)["slots"]
    assert len(found) == 5
    assert (found[0]["id"], found[0]["score"]) == (slot["id"], pytest.approx(1))
    assert post("/compose", slots=found[1:2])["slots"][0]["id"] == found[1]["id"]


def test_an_export_restores_its_prompt_and_can_be_saved(client, post, kit):
    opened = post("/open", image=kit.base64(kit.avatar(800)), max_size=200)
    assert (kit.decoded(opened["picture"]).size, opened["width"], opened["restored"]) == ((200, 200), 800, False)
    base = {"image": opened["picture"], "slots": opened["slots"]}
    prompt = [slot for slot in opened["slots"] if slot["concept"] != "hair"] + [HAIR]
    export = post("/compose", slots=prompt, base=base, seed=4, temperature=0.25, recipe=True)

    name = "../<b>髪型</b> 'one'"
    saved = post("/prompts", name=name, image=export["image"])
    assert [prompt["name"] for prompt in client.get("/prompts").json()["prompts"]] == [name]
    restored = post("/open", image=base64.b64encode(client.get(saved["image"]).content).decode())
    assert (restored["restored"], restored["seed"], restored["temperature"]) == (True, 4, 0.25)
    assert [(s["vector"], s["id"]) for s in restored["slots"]] == [(s["vector"], s["id"]) for s in export["slots"]]
    assert client.delete(f"/prompts/{saved['id']}").status_code == 204
    assert client.get(saved["image"]).status_code == 404


@pytest.mark.parametrize("recipe", ["{not json", '{"version": 99}', '{"version": 1, "model": 3}'])
def test_an_unusable_recipe_costs_a_warning_and_not_the_picture(post, kit, recipe):

    opened = post("/open", image=base64.b64encode(png_bytes(kit.avatar(), {"slotpaint": recipe})).decode())
    assert (opened["restored"], len(opened["slots"])) == (False, 4)
    assert "recipe could not be used" in opened["warnings"][0]


def test_kept_slots_and_labels_outlive_the_server(start, tmp_path, kit):
    with start(tmp_path) as client:
        tile = client.post("/models/avatars/slots", json={"image": kit.base64(kit.avatar()), "selector": HAIR}).json()
        client.patch("/models/avatars/concepts/hair", json={"label": "Волосы"})
    with start(tmp_path) as client:
        assert client.get("/models/avatars/concepts/hair/slots").json()["slots"][0] == tile
        assert client.get("/models/avatars/concepts").json()["concepts"][1]["label"] == "Волосы"
        assert client.get(tile["thumbnail"]).status_code == 200
        assert client.delete(f"/models/avatars/slots/{tile['id']}").status_code == 204
        assert client.get(tile["thumbnail"]).status_code == 404


def test_a_new_model_needs_no_restart_and_a_damaged_one_spoils_nothing(start, tmp_path):
    with start(tmp_path) as client:
        shipped = ["avatars", "cartoons", "digits", "photos", "portraits", "scenes", "shapes", "slate", "stacks"]
        for name in ("mine", "broken"):
            shutil.copytree(SHIPPED / "avatars", tmp_path / "models" / name)
        (tmp_path / "models" / "broken" / "settings.json").write_text("{")
        assert [model["name"] for model in client.get("/models").json()["models"]] == [*shipped, "mine"]
        assert client.post("/compose", json={"model": "mine", "slots": WHOLE}).status_code == 200


def test_requests_that_arrive_together_share_a_batch_and_leave_the_loop_free(client, post, monkeypatch):
    alone = [post("/compose", slots=WHOLE, seed=seed) for seed in range(6)]
    batches, queued, release, submit = [], threading.Semaphore(0), threading.Event(), Scheduler.submit

    def held(batch, step=Batch.step):
        batches.append(len(batch.labels))
        release.wait(60)
        return step(batch)

    def counted(*arguments):
        future = submit(*arguments)
        queued.release()
        return future

    monkeypatch.setattr(Batch, "step", held)
    monkeypatch.setattr(Scheduler, "submit", counted)
    with ThreadPoolExecutor(6) as pool:
        together = pool.map(lambda seed: post("/compose", slots=WHOLE, seed=seed), range(6))
        assert all(queued.acquire(timeout=60) for _ in range(6))
        assert client.get("/health").status_code == 200
        release.set()
        assert list(together) == alone
    assert max(batches[:2]) == 6
