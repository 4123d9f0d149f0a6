import json

import numpy as np
import pytest
import torch

from slotpaint.folders import SHIPPED
from slotpaint.training.data.dataset import write_dataset
from slotpaint.training.swaps import among_relatives
from slotpaint.training.synthetic import avatars


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("avatars") / "data"
    examples = (example for number in range(20) for example in avatars.render_group(number, 96))
    return write_dataset(folder, examples, (96, 96), avatars.PARTS, avatars.GROUP_SIZE)


def test_relatives_wear_the_same_part(data):
    for row in range(len(data.keys)):
        for part, relative in enumerate(data.relatives[row]):
            in_both = (data.labels[row] == part) & (data.labels[relative] == part)
            gaps = (data.large[row].int() - data.large[relative].int()).abs().amax(-1)[in_both]
            assert relative != row
            assert not len(gaps) or gaps.median() == 0


def test_some_avatars_are_bald_and_have_no_hair_in_their_masks(data):
    has_hair = (data.labels == avatars.PARTS.index("hair")).flatten(1).any(1)
    assert not has_hair.all()
    assert torch.equal(has_hair, ~data.absent[:, avatars.PARTS.index("hair")])


def test_withheld_pairings_are_never_rendered(monkeypatch):
    drawn = []
    monkeypatch.setattr(avatars, "render", lambda options, _: drawn.append(options))
    monkeypatch.setattr(avatars, "render_labels", lambda *_: None)
    for number in range(1000):
        avatars.render_group(number, 96)
    bearded = {options.get("topVariant") for options in drawn if options["facialHairProbability"]}
    assert {options.get("topVariant") for options in drawn} - bearded == set(avatars.WITHHELD_WITH_BEARDS)


def test_held_out_rows_are_never_drawn_even_as_relatives(data):
    assert data.draw_rows(5000, in_pairs=True).max() == data.held_out_rows().min() - 1


def test_borrowed_slots_come_from_relatives(data):
    torch.manual_seed(0)
    rows = data.draw_rows(64, in_pairs=True)
    donors = rows[among_relatives(data, rows, data.images(rows), data.labels[rows]).donors]
    borrowed = donors != rows[:, None]
    assert 0.2 < borrowed.float().mean() < 0.9
    assert torch.equal(donors[borrowed], data.relatives[rows][borrowed])


def test_the_shipped_library_has_the_seeded_pictures_and_none_held_out(studio, data):
    keys = studio.library.built_in.stored.keys
    assert keys[:20] == data.keys[:: avatars.GROUP_SIZE]
    held_out = json.loads((SHIPPED / "avatars" / "held_out.json").read_text())["pictures"]
    assert len(held_out) == 256
    assert not np.isin(list(held_out), keys).any()
