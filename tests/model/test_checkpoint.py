import json
import shutil
import subprocess
import sys

import pytest
import torch

import slotpaint
from slotpaint.folders import SHIPPED, models_in
from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.families.compact.painter import without_specks


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "avatars", tmp_path / "models" / "copy")


def test_shipped_models_are_within_the_size_limit():
    sizes = [sum(f.stat().st_size for f in folder.rglob("*") if f.is_file()) for folder in models_in(SHIPPED).values()]
    assert sizes
    assert max(sizes) <= 8_000_000


@pytest.mark.parametrize("name", ["weights.safetensors", "settings.json", "library.npz"])
def test_a_truncated_file_is_named(copy, tmp_path, name):
    data = (copy / name).read_bytes()
    (copy / name).write_bytes(data[: len(data) // 2])
    with pytest.raises(slotpaint.InputError, match=f"{name} is damaged"):
        slotpaint.load("copy", data_dir=tmp_path)


def test_a_later_format_asks_for_an_upgrade(copy, tmp_path):
    settings = json.loads((copy / "settings.json").read_text())
    (copy / "settings.json").write_text(json.dumps(settings | {"version": 2}))
    with pytest.raises(slotpaint.InputError, match=r"version 2.*upgrade"):
        slotpaint.load("copy", data_dir=tmp_path)


def test_trainer_and_decoder_import_without_fastapi_or_faiss():
    code = "import sys; sys.modules.update(faiss=None, fastapi=None, dicebear=None)\n"
    code += "import slotpaint.training.job, slotpaint.model.decoding.batch, slotpaint.cli"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("size", [1, 50, 120, 288])
def test_a_whole_painting_is_the_points_that_training_paints(studio, kit, size):
    model = studio.model
    tokens = model.tokenize(to_tensor(kit.avatar(96))[None])
    centres = (torch.arange(size) + 0.5) / size * 2 - 1
    colours, _ = model.painter.paint_points(tokens.float(), torch.cartesian_prod(centres, centres).flip(1)[None])
    torch.testing.assert_close(model.paint(tokens, size).flatten(2), colours.clamp(0, 1), atol=1e-3, rtol=0)


def test_a_speck_is_smoothed_away_and_a_thin_line_is_not():
    logits = torch.stack([torch.zeros(12, 12), torch.full((12, 12), -12.0)])
    logits[1, 3, 3] = logits[1, 8] = 2
    inked = without_specks(torch.eye(3)[:2], logits).argmax(0)
    assert inked[8].all() and inked.sum() == 12
