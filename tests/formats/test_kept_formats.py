"""The files of a kept object and a kept part, as a release wrote them. Never rewrite them."""

import shutil
from pathlib import Path

import pytest

import slotpaint
from slotpaint import Slot
from slotpaint.editing.slot_files import header_of
from slotpaint.imaging.files import read_file

HERE = Path(__file__).parent


@pytest.mark.parametrize(("model", "file"), [("toys", "kept-object-1.png"), ("snowmen", "kept-part-1.png")])
def test_a_slot_file_of_version_1_draws_its_slot(model, file, tmp_path):
    shutil.unpack_archive(HERE / "pixel-models-1.zip", tmp_path)
    header = header_of(image := read_file(HERE / file))
    drawn = slotpaint.load(model, data_dir=tmp_path).compose([Slot([], id=header.id, image=image)]).image
    x, y = image.width // 2, image.height // 2
    assert drawn.size == header.size
    shown = drawn.getpixel((header.corner[0] + x, header.corner[1] + y))
    assert shown[:3] == pytest.approx(image.getpixel((x, y))[:3], abs=3)
