"""An edit belongs to one person, and everyone whose face shows can be chosen."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from scipy import ndimage

import slotpaint
from slotpaint import FromPicture, Selector
from slotpaint.editing.layers.parts import segmenter
from slotpaint.editing.layers.parts.segmenter import _Detected
from slotpaint.errors import InputError
from slotpaint.model.people import _distinct
from slotpaint.model.portraits import Detection, SubjectCrop

WALL = (180, 175, 165)
SIZE = (640, 448)


def load(folder):
    return slotpaint.load("portraits", data_dir=folder, device="cpu")


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    return load(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def cut(studio, portraits):
    return cache(lambda name, part: studio.cutout(portraits / f"{name}.jpg", part).image)


@pytest.fixture(scope="module")
def short(portraits):
    return FromPicture(portraits / "male-03.jpg", "hair")


def placed(sprite, corner, side=448, size=SIZE):
    layer = Image.new("RGBA", size)
    layer.paste(sprite.resize((side, side)), corner)
    return layer


def opaque(image):
    return np.asarray(image)[..., 3] > 127


def scene(*layers):
    picture = Image.new("RGB", layers[0].size, WALL)
    for layer in layers:
        picture.paste(layer, mask=layer)
    return picture


def hair_at(layer):
    y, x = np.argwhere(ndimage.binary_erosion(opaque(layer), iterations=3))[0]
    return Selector(concept="hair", at=(x / layer.width, (y + 4) / layer.height))


def changed(result, picture):
    return np.abs(np.asarray(result.image, int) - np.asarray(picture)).max(-1) > 20


def apart_from(layer):
    return ~ndimage.binary_dilation(opaque(layer), iterations=12)


@pytest.mark.parametrize("model", ["studio", "photos"])
@pytest.mark.parametrize("names", [("female-01", "female-02"), ("female-40", "female-41")])
def test_heads_that_touch_are_told_apart(request, cut, short, model, names):
    behind, front, hair = (
        placed(cut(names[0], "subject"), (10, 0)),
        *(placed(cut(names[1], part), (180, 0)) for part in ("subject", "hair")),
    )
    picture = scene(behind, front)
    edit = changed(request.getfixturevalue(model).replace(picture, hair_at(hair), short), picture)
    assert edit[opaque(hair)].mean() > 0.3 and edit[opaque(behind) & apart_from(front)].mean() < 0.005


def test_hair_behind_a_head_stays_though_it_has_no_face(studio, cut, short):
    """The one behind is out of focus, and their face is hidden."""
    behind = placed(cut("female-21", "subject"), (165, -25)).filter(ImageFilter.GaussianBlur(3))
    front, hair = (placed(cut("female-02", part), (100, 0)) for part in ("subject", "hair"))
    picture = scene(behind, front)
    edit = changed(studio.replace(picture, "hair", short), picture)
    assert edit[opaque(hair)].mean() > 0.3 and edit[opaque(behind) & apart_from(front)].mean() < 0.03


@pytest.fixture(scope="module")
def unequal(cut):
    """A large head, a small one and one in profile, with the hair of each."""
    where = [("female-12", (0, 0), 448), ("male-03", (500, 338), 110), ("female-66", (640, 168), 280)]
    people, hair = (
        [placed(cut(name, part), corner, side, (960, 448)) for name, corner, side in where]
        for part in ("subject", "hair")
    )
    return scene(*people), hair


@pytest.mark.parametrize("model", ["studio", "photos"])
def test_everyone_can_be_chosen(request, unequal, model):
    picture, hair = unequal
    for each in hair:
        found = opaque(request.getfixturevalue(model).cutout(picture, hair_at(each)).image)
        assert found.sum() and ndimage.binary_dilation(opaque(each), iterations=4)[found].mean() > 0.7


def test_outlines_add_people_and_renumber_nobody(studio, unequal, tmp_path, monkeypatch, caplog):
    """Without the larger networks, a picture still opens, with the heads of the first look."""
    everyone = studio.decompose(unequal[0]).people
    monkeypatch.setenv("SLOTPAINT_DETR", str(tmp_path))
    first = load(tmp_path).decompose(unequal[0]).people
    assert len(first) < len(everyone) == 3 and everyone[: len(first)] == first and "SLOTPAINT_DETR" in caplog.text


def test_a_lone_portrait_needs_no_outlines(portraits, tmp_path, monkeypatch):
    monkeypatch.delattr(segmenter, "outline_people")
    studio = load(tmp_path)
    assert all(len(studio.decompose(path).people) == 1 for path in sorted(portraits.iterdir())[6::20])


@pytest.mark.parametrize(
    ("name", "degrees"), [("female-00", 180), ("male-20", 180), ("female-30", 90), ("male-80", 270)]
)
def test_a_head_is_read_whichever_way_up_it_is(studio, cut, portraits, name, degrees):
    turned = opaque(studio.cutout(Image.open(portraits / f"{name}.jpg").rotate(degrees), "hair").image.rotate(-degrees))
    upright = opaque(cut(name, "hair"))
    assert (turned & upright).sum() / (turned | upright).sum() > 0.7


def test_a_mask_of_two_people_and_a_second_mask_of_one_are_dropped():
    spans = [(0, 20), (0, 10), (1, 10), (10, 20), (30, 40), (30, 33), (0, 0)]
    cells = torch.arange(40)
    assert _distinct(torch.stack([(start <= cells) & (cells < stop) for start, stop in spans])) == [1, 3, 4]


def test_a_point_on_somebody_with_no_face_never_means_their_neighbour(studio):
    crop, people = SubjectCrop(0.25, 0.4, 0.3, 0), np.repeat(np.array([[1, 0, 2]], np.uint8), 4, 1)
    detected = _Detected(Detection([crop], np.zeros((1, 1, 4), np.float32), people=people, owners=[1]), SIZE)
    assert studio.family.segmenter._chosen(detected, (0.5, 0.5)) == 0
    on_their_hair = replace(detected.detection, people=np.full((1, 12), 2, np.uint8))
    assert studio.family.segmenter._chosen(_Detected(on_their_hair, SIZE), (0.25, 0.3)) == 0
    with pytest.raises(InputError, match="no face was found on the person there"):
        studio.family.segmenter._chosen(detected, (0.9, 0.5))
