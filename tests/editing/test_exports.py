"""A download of `photos` has its layers, as a PNG's outlines or as a PSD, and nothing that it hides."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from psd_tools import PSDImage

from slotpaint import FromPicture, Placed, Selector
from slotpaint.editing.outlines import CHUNK, read_outlines
from slotpaint.editing.recipes import read_recipe
from slotpaint.evaluation.cutouts.scores import iou
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import png_bytes, read_picture

FORMATS = Path(__file__).parents[1] / "formats"
BALL, BLOCK, EGG = (0.19, 0.62), (0.5, 0.35), (0.79, 0.64)


@pytest.fixture(scope="module")
def picture(kit):
    return kit.toys("ball", "block", "egg")[0]


@pytest.fixture(scope="module")
def edit(photos, picture):
    """The ball and the egg are one layer, which the model would never find. It hides all of a tiny block."""
    background, block = photos.open(picture).slots[:2]
    hidden = Placed(FromPicture(picture, Selector(at=BLOCK)), BALL, scale=0.2, shadow=False)
    pair = Placed(FromPicture(picture, Selector(at=BALL, include=[EGG])), scale=1.01)
    return photos.compose([background, hidden, block, pair], masks=True)


def test_a_download_reopens_with_the_layers_that_show(photos, edit, kit):
    download = read_picture(edit.png())
    opened = photos.open(download)
    assert len(opened.slots) == len(read_recipe(download).slots) == 1 + len(read_outlines(download).objects) == 3
    for restored, drawn in zip(opened.slots[1:], edit.slots[2:], strict=True):
        assert iou(np.asarray(restored.mask) > 127, np.asarray(drawn.mask) > 127) > 0.97
    assert photos.compose(opened.slots).image == edit.image
    removed = photos.replace(download, Selector(at=EGG), None).image
    assert not (kit.showing("ball", removed) | kit.showing("egg", removed)).any()


def test_outlines_of_version_1_open():
    outlines = read_outlines(read_file(FORMATS / "outlines-1.png"))
    assert list(outlines.objects) == [3, 4] and outlines.labels[[84, 150, 150, 220], [160, 60, 252, 160]].tolist() == [
        3,
        4,
        4,
        0,
    ]


def test_a_recipe_with_no_outlines_has_its_corrections_made_again(photos):
    download = read_file(FORMATS / "object-recipe-1.png")
    [corrected] = [slot for slot in photos.open(download, read_recipe(download)).slots if slot.strokes]
    assert corrected.bounds == pytest.approx((0.42, 0.2, 0.58, 0.35), abs=0.02)


@pytest.mark.parametrize(
    ("change", "box", "cause"),
    [({"version": 99}, None, "version 99"), ({"labels": "AAAA"}, None, "not a"), ({}, (0, 0, 200, 240), "cropped")],
)
def test_outlines_that_cannot_be_used_are_explained(edit, change, box, cause):
    text = json.dumps(json.loads(edit.outlines.text()) | change)
    with pytest.raises(ValueError, match=cause):
        read_outlines(read_picture(png_bytes(edit.image.crop(box), {CHUNK: text})))


def test_a_psd_has_shadows_and_nothing_of_what_was_removed(photos, picture, kit):
    background, block, _, egg = photos.open(picture).slots
    drawn = photos.compose([background, block, Placed(egg, (0.8, 0.8))])
    *_, shadow, moved = document = PSDImage.open(io.BytesIO(drawn.file("psd")))
    assert shadow.name == f"{moved.name} shadow" and kit.showing("egg", moved.topil()).mean() > 0.6
    assert not any(
        kit.showing("ball", image).any() for image in [document.topil(), *(each.topil() for each in document)]
    )
    bare = document[0].topil()
    assert kit.psnr(bare, kit.toys()[0]) > 35
