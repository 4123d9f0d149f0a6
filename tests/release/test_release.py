"""What the last release drew, as `record.py` wrote it down."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

record = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("record.py"))))


@pytest.mark.parametrize("model", record.DRAWN_MODELS)
def test_a_shipped_model_draws_what_it_drew(model, kit, tmp_path):
    """Another processor may round a token the other way, which the threshold allows for."""
    sheet = Image.open(record.HERE / f"{model}.png")
    for column, (name, image) in enumerate(record.drawings(model, tmp_path).items()):
        released = sheet.crop((record.SIDE * column, 0, record.SIDE * (column + 1), record.SIDE))
        assert kit.psnr(image, released) > 40, name
