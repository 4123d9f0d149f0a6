"""The Python API as a notebook uses it: pictures in any form, arrays out, and values that show themselves."""

import base64
import dataclasses
import io
import pickle
import re

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import slotpaint
from slotpaint import FromConcept, FromPicture, InputError
from slotpaint.folders import SHIPPED
from slotpaint.imaging.pictures import to_tensor
from slotpaint.imaging.sheets import mask_colour

ME, FRIEND = (SHIPPED / "avatars" / "samples" / f"{number}.png" for number in (1, 6))
MARKUP = '"><script>alert(1)</script>'


def pictures_in(value):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', value._repr_html_())
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


@pytest.fixture(scope="module")
def opened(studio):
    return studio.open(ME)


def test_a_swap_is_the_same_whatever_form_its_pictures_take(studio, opened):
    me, friend = Image.open(ME), Image.open(FRIEND)
    expected = studio.replace(me, "hair", FromPicture(friend, "hair")).image
    for picture, donor in [(str(ME), FRIEND.read_bytes()), (to_tensor(me), np.asarray(friend)), (opened, FRIEND)]:
        assert np.array_equal(studio.replace(picture, "hair", FromPicture(donor, "hair")), expected)
    assert np.array_equal(studio.compose(opened.slots, base=np.asarray(me)), me)
    with pytest.raises(InputError, match=r"^replacement\.image: cannot read the file 'nobody\.png'"):
        studio.replace(ME, "hair", FromPicture("nobody.png", "hair"))


def test_a_batch_has_each_pictures_own_slots_and_masks(monkeypatch, tmp_path):
    monkeypatch.setattr("slotpaint.editing.drawn.studio.READ_AT_ONCE", 2)
    studio = slotpaint.load("scenes", data_dir=tmp_path, device="cpu")
    few, many = (SHIPPED / "scenes" / "samples" / f"{number}.png" for number in (1, 3))
    wide = Image.open(few).crop((0, 0, 288, 200))
    pictures = [wide, many, np.asarray(Image.open(few))]
    batch = studio.encode(pictures, size=(40, 60))
    assert not batch.present.all()
    for number, picture in enumerate(pictures):
        alone = studio.open(picture)
        here = batch.present[number]
        assert list(batch.concepts[number, here]) == [slot.concept for slot in alone.slots]
        assert np.allclose(batch.vectors[number, here], [slot.vector for slot in alone.slots], atol=1e-3)
        masks = [np.asarray(slot.mask.resize((60, 40), Image.Resampling.BOX)) / 255 for slot in alone.slots]
        assert np.allclose(batch.masks[number, here], masks, atol=0.25)
        assert batch.warnings[number] == alone.warnings
    assert np.allclose(batch.masks.sum(1), 1, atol=0.03)
    assert not batch.vectors[~batch.present].any()
    assert studio.encode(to_tensor(wide)[None]).masks.shape[2:] == (200, 288)


@pytest.mark.parametrize(
    ("pictures", "size", "message"),
    [
        ([], None, "images: give at least one"),
        (str(ME), None, "images: give a list"),
        (np.zeros((8, 8, 3)), None, "images: give a list"),
        ([ME, b"text"], None, r"images\[1\]\.image: this is not"),
        ([ME, np.zeros((8, 8))], None, r"size: images\[1\] is \(8, 8\)"),
        ([ME], 0, "size: give a side"),
        ([ME], 10**5, "size: the masks would pass"),
    ],
)
def test_a_bad_batch_is_refused_by_name(studio, pictures, size, message):
    with pytest.raises(InputError, match=message):
        studio.encode(pictures, size=size)


def test_an_overlay_tints_each_slot_in_its_own_colour(studio, opened):
    tinted = np.asarray(opened.overlay(opacity=1))
    for index, slot in enumerate(opened.slots):
        inside = np.asarray(slot.mask.resize(opened.image.size)) > 200
        assert inside.any() and (tinted[inside] == mask_colour(index)).all()
    assert (np.asarray(opened.overlay(opacity=0)) == np.asarray(opened)).all(-1).mean() > 0.85
    with pytest.raises(InputError, match="masks=True"):
        studio.compose([FromConcept("hair")]).overlay()


def test_an_overlay_of_one_slot_ignores_its_faint_stains(studio):
    hair = studio.cutout(ME, "hair")
    tinted = (np.asarray(hair.overlay(opacity=1)) == mask_colour(0)).all(-1)
    solid = np.asarray(hair)[..., 3] > 127
    assert tinted[ndimage.binary_erosion(solid, iterations=4)].all()
    assert not tinted[~ndimage.binary_dilation(solid, iterations=4)].any()


def test_the_slots_of_an_edit_show_their_own_parts(studio):
    edit = studio.replace(ME, "hair", FromPicture(FRIEND, "hair"))
    for part, slot in zip(pictures_in(edit.slots), studio.open(edit).slots, strict=True):
        assert (np.asarray(part)[..., 3] > 140).mean() == pytest.approx(slot.area, abs=0.03)


def test_values_show_their_pictures(studio, opened, kit):
    picture, _, *parts = pictures_in(opened)
    assert kit.psnr(picture, opened.image) > 35 and len(parts) == len(opened.slots)
    for slot, part in zip(opened.slots, parts, strict=True):
        assert np.array_equal(pictures_in(slot)[0], part)
        assert (np.asarray(part)[..., 3] > 140).mean() == pytest.approx(slot.area, abs=0.03)

    tiles = studio.library.tiles("hair")
    assert len(pictures_in(tiles[:2])) == len(pictures_in(studio.similar(opened.slots[0], k=2))) == 2
    assert len(pictures_in(studio.library.concepts()[0])) == 4
    assert len(pictures_in(studio.variations(ME, "hair", [FromConcept("hair"), None]))) == 2


def test_text_stays_text(opened):
    slot = dataclasses.replace(opened.slots[0], concept=MARKUP, id=MARKUP)
    result = dataclasses.replace(opened, model=MARKUP, warnings=[MARKUP], slots=[slot])
    for value in (slot, result, result.slots, slotpaint.Concept(MARKUP, f"{MARKUP}!", 1, {})):
        assert "&#34;&gt;&lt;script&gt;" in value._repr_html_() and "<script" not in value._repr_html_()


def test_values_that_show_themselves_are_still_plain_data(studio, opened):
    concepts = studio.library.concepts()
    for value in (opened, studio.shuffle(), concepts, studio.library.tiles("hair")):
        assert pickle.loads(pickle.dumps(value)) == value
    assert dataclasses.asdict(concepts[0]) == vars(concepts[0])
    assert dataclasses.asdict(opened)["slots"][0]["concept"] == opened.slots[0].concept
