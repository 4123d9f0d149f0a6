"""What the last release offered and drew, as `record.py` wrote it down. The surface may only grow."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

record = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("record.py"))))
RELEASED = set((record.HERE / "surface.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    return record.surface(tmp_path_factory.mktemp("data"))


def test_every_released_name_flag_and_field_is_still_there(surface):
    assert sorted(line for line in RELEASED - surface if not line.endswith(record.NEEDED)) == []


def test_no_released_call_needs_a_new_argument(surface):
    added = (line for line in surface - RELEASED if line.endswith(record.NEEDED))
    assert sorted(line for line in added if line.rpartition(" > ")[0] in RELEASED) == []


def test_no_released_field_has_a_new_limit(surface):
    added = (line for line in surface - RELEASED if any(f" has {limit} " in line for limit in record.LIMITS))
    assert sorted(line for line in added if line.partition(" has ")[0] in RELEASED) == []


@pytest.mark.parametrize("model", record.DRAWN_MODELS)
def test_a_shipped_model_draws_what_it_drew(model, kit, tmp_path):
    """Another processor may round a token the other way, which the threshold allows for."""
    sheet = Image.open(record.HERE / f"{model}.png")
    for column, (name, image) in enumerate(record.drawings(model, tmp_path).items()):
        released = sheet.crop((record.SIDE * column, 0, record.SIDE * (column + 1), record.SIDE))
        assert kit.psnr(image, released) > 40, name
