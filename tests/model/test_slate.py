"""The shipped model of the paper's own architecture shows what the paper shows."""

import json
import random
import shutil

import pytest
import torch

import slotpaint
from slotpaint.evaluation.segmentation import ari
from slotpaint.evaluation.synthetic.library_prompts import score_library_prompts
from slotpaint.evaluation.synthetic.object_edits import score_edits
from slotpaint.folders import SHIPPED
from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.checkpoint import load_model, read_checkpoint
from slotpaint.training.synthetic.worlds import WORLDS

ROOMS = WORLDS["rooms"]


@pytest.fixture(scope="module")
def slate(tmp_path_factory):
    return slotpaint.load("slate", data_dir=tmp_path_factory.mktemp("data"), device="cpu")


def unseen_room(number, size):
    return ROOMS.render(ROOMS.scene(random.Random(f"tests {number}"), -1), size)


def test_its_attention_finds_the_object_the_wall_and_the_floor(slate):
    pictures, labels = zip(*(unseen_room(number, 96) for number in range(12)), strict=True)
    _, masks = slate.model.segment(torch.stack([to_tensor(picture) for picture in pictures]))
    scores = [ari(own.argmax(0), torch.from_numpy(true)) for own, true in zip(masks, labels, strict=True)]
    assert sum(scores) / len(scores) > 0.75
    opened = slate.open(unseen_room(0, 256)[0])
    assert sorted(slot.concept for slot in opened.slots) == ["floor", "object", "wall"] and not opened.warnings


def test_it_draws_swaps_that_training_never_showed(slate):
    for edit, score in score_edits(slate, "rooms", 2, 0).items():
        assert score.right == 1, (edit, score.failures)


def test_a_foreign_picture_is_judged_by_what_its_slots_alone_draw(slate, kit):
    image = to_tensor(kit.avatar(96))
    encoded = slate.model.encode(image[None])
    drawn = slate.compose([slotpaint.Slot(vector) for vector in encoded.slots[0].tolist()]).image
    assert float(encoded.misfit) == pytest.approx(float((to_tensor(drawn) - image).square().mean()), rel=0.02)
    assert slate.open(kit.avatar()).warnings


def test_a_stored_model_keeps_the_misfit_that_its_limit_was_set_on(slate, kit, tmp_path):
    folder = shutil.copytree(SHIPPED / "slate", tmp_path / "old")
    stored = json.loads((folder / "settings.json").read_text())
    del stored["settings"]["forced_misfit"]
    (folder / "settings.json").write_text(json.dumps(stored))
    old = load_model(folder, read_checkpoint(folder), torch.device("cpu"))
    image = to_tensor(kit.avatar(96))[None]
    slots, _ = old.segment(image)
    forced = old.transformer(old.condition(slots, torch.ones(1, 3, dtype=torch.bool)), old.tokenize(image)).argmax(-1)
    assert (
        old.encode(image).misfit == (old.paint(forced, 96) - image).square().mean() != slate.model.encode(image).misfit
    )


def test_prompts_from_its_library_are_whole(slate):
    assert score_library_prompts(slate, "rooms", 10, 0).right >= 0.9


def test_each_of_its_samples_has_a_wall_a_floor_and_an_object(slate):
    for sample in (SHIPPED / "slate" / "samples").iterdir():
        assert sorted(slot.concept for slot in slate.open(sample).slots) == ["floor", "object", "wall"]
