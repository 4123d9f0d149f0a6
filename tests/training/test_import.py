import pytest
import torch
from fastapi.testclient import TestClient
from safetensors.torch import load_file

import slotpaint
from slotpaint.cli import main
from slotpaint.model.decoding.batch import decode
from slotpaint.model.families.paper.official import read_official
from slotpaint.model.interface import Prompt
from slotpaint.server.app import create_app

NUMBERS = {"slots": 4, "iterations": 3, "heads": 4, "slot_heads": 2}
# The completer trains for whatever time is left, and no test here looks at its quality.
QUICK = NUMBERS | {"minutes": 0.05}


@pytest.fixture(scope="module")
def official(shared):
    return shared / "official-format"


@pytest.fixture(scope="module")
def imported(official, figures, tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in QUICK.items()]
    words = ["import", official / "best_model.pt", "--name", "theirs", "--images", figures, "--data-dir", data_dir]
    assert main([*map(str, words), *flags]) == 0
    return data_dir


@torch.inference_mode()
def test_an_imported_model_computes_what_the_official_code_did(official, imported):
    model, expected = slotpaint.load("theirs", data_dir=imported).model, load_file(official / "expected.safetensors")
    tokens = model.tokenize(expected["images"])
    slots, attention = model.encoder(model.embed(tokens), expected["initial_slots"])
    generated = decode(model, [*map(Prompt, slots)])
    logits = model.transformer(model.condition(slots, torch.ones(4, 4, dtype=torch.bool)), generated)
    assert torch.equal(tokens.flatten(), expected["tokens"].flatten())
    assert torch.equal(generated.flatten(), expected["generated_tokens"].flatten())
    ours = {
        "slots": slots,
        "attention": attention.mT,
        "generated_logits": logits[:, :, 0],
        "generated_images": model.paint(generated, 32),
    }
    for name, value in ours.items():
        torch.testing.assert_close(value, expected[name], atol=1e-4, rtol=0)


def test_the_routes_serve_it_at_its_own_size(imported, kit, figure):
    with TestClient(create_app(imported, "cpu"), "http://localhost") as client:
        body = {"model": "theirs", "image": kit.base64(figure(1, 50)[0])}
        slots = client.post("/decompose", json=body).json()["slots"]
        assert len(slots[0]["vector"]) == 32
        drawn = client.post("/compose", json={"model": "theirs", "slots": slots}).json()
        assert kit.decoded(drawn["image"]).size == (32, 32)
        edit = {"target": {"index": 0}, "replacement": {"concept": slots[0]["concept"]}}
        assert kit.decoded(client.post("/replace_slot", json=body | edit).json()["image"]).size == (50, 50)


def test_the_training_checkpoint_of_several_gpus_reads_the_same(official, tmp_path):
    weights = torch.load(official / "best_model.pt")
    adam = torch.optim.Adam([torch.zeros(1)]).state_dict()
    stored = {
        "epoch": 3,
        "best_val_loss": 1.5,
        "optimizer": adam,
        "model": {f"module.{k}": v for k, v in weights.items()},
    }
    torch.save(stored, tmp_path / "checkpoint.pt.tar")
    a, b = (read_official(path, **NUMBERS) for path in (official / "best_model.pt", tmp_path / "checkpoint.pt.tar"))
    torch.testing.assert_close(a.state_dict(), b.state_dict(), atol=0, rtol=0)


def test_a_small_odd_size_works(official, figures, tmp_path):
    weights = torch.load(official / "best_model.pt")
    torch.save(weights | {"positional_encoder.pe": weights["positional_encoder.pe"][:, :10]}, tmp_path / "odd.pt")
    slotpaint.import_checkpoint(tmp_path / "odd.pt", name="odd", images=figures, data_dir=tmp_path, **QUICK)
    studio = slotpaint.load("odd", data_dir=tmp_path)
    assert studio.compose([slotpaint.FromConcept(studio.library.concepts()[0].name)]).image.size == (12, 12)
    assert studio.complete().slots


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_runs_no_code(tmp_path):
    torch.save({"model": Touches(tmp_path / "touched")}, tmp_path / "a.pt")
    with pytest.raises(slotpaint.InputError, match="could run its code"):
        read_official(tmp_path / "a.pt", **NUMBERS)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("change", "numbers", "message"),
    [
        (lambda w: {"ocr_module_state_dict": w}, {}, "OCRL"),
        (lambda w: {"model": w | {"module.backbone.0.weight": torch.ones(1)}}, {}, "BO-QSA"),
        (lambda w: {f"steve_encoder.{k}": v for k, v in w.items()}, {}, "STEVE"),
        (lambda w: {"conv.weight": torch.ones(1)}, {}, "it lacks 'out.weight'"),
        (lambda w: w | {"extra.weight": torch.ones(1)}, {}, "extra.weight"),
        (lambda w: w | {"out.weight": w["out.weight"] / 0}, {}, "not finite"),
        (lambda w: [1, 2], {}, "no state dict"),
        (dict, {"heads": 5}, r"heads \(5\) must divide width \(48\)"),
        (dict, {"slot_heads": 3}, r"slot_heads \(3\) must divide"),
        (dict, {"slots": 0}, "slots: must be greater than 0"),
    ],
)
def test_what_cannot_be_converted_is_named(official, tmp_path, change, numbers, message):
    torch.save(change(torch.load(official / "best_model.pt")), tmp_path / "a.pt")
    with pytest.raises(slotpaint.InputError, match=message):
        read_official(tmp_path / "a.pt", **NUMBERS | numbers)


@pytest.mark.parametrize("length", [0, 3, 5000, 1_000_000])
def test_a_truncated_file_is_named(official, tmp_path, length):
    (tmp_path / "a.pt").write_bytes((official / "best_model.pt").read_bytes()[:length])
    with pytest.raises(slotpaint.InputError, match="truncated"):
        read_official(tmp_path / "a.pt", **NUMBERS)


def test_a_name_is_never_taken_over(official, figures, imported):
    with pytest.raises(slotpaint.InputError, match="already a model"):
        slotpaint.import_checkpoint(
            official / "best_model.pt", name="theirs", images=figures, data_dir=imported, **NUMBERS
        )
    with pytest.raises(slotpaint.InputError, match="already a model"):
        slotpaint.train(figures, name="theirs", data_dir=imported)
