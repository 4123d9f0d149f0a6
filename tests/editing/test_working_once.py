"""What a photograph has had once is not done again, and the quick ways give what the plain ones do."""

import hashlib
import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint import FromPicture, Placed, Selector, Stroke
from slotpaint.editing import decoded
from slotpaint.editing.references import UploadId
from slotpaint.folders import SHIPPED
from slotpaint.imaging.pictures import digest, png_bytes
from slotpaint.imaging.profiles import DISPLAY_P3
from slotpaint.model.families.cutouts.network import CutoutModel
from slotpaint.model.sprites import as_array, with_changes

BALL = (0.19, 0.62)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or real(*given))
    return calls


def test_a_file_is_decoded_and_a_hole_filled_once(tmp_path, kit, monkeypatch):
    studio = slotpaint.load("photos", data_dir=tmp_path, device="cpu")
    file = png_bytes(kit.toys("ball", "egg")[0], {"note": str(tmp_path)})
    decodings, digests = (counted(monkeypatch, decoded, name) for name in ("read_picture", "digest"))
    fills = counted(monkeypatch, CutoutModel, "erase")
    removed = studio.replace(file, Selector(at=BALL), None)
    pixels = removed.image.tobytes()
    # Whatever a caller does to a result leaves the next one alone.
    for image in (removed.image, removed.slots[0].image):
        image.paste("red", (0, 0, *image.size))
    studio.replace(file, Selector(at=BALL), Placed(None, (0.5, 0.3)))
    assert studio.replace(file, Selector(at=BALL), None).image.tobytes() == pixels
    assert (len(decodings), len(digests), len(fills)) == (1, 1, 1)

    wider = Selector(at=BALL, strokes=[Stroke([(0.19, 0.62), (0.4, 0.62)], radius=0.05)])
    for _ in range(2):
        studio.replace(file, wider, None)
        studio.replace(file, Selector(at=BALL), None, seed=1)
    assert len(fills) == 3


def test_a_kept_fill_is_all_that_a_removal_changes(tmp_path, kit):
    studio = slotpaint.load("photos", data_dir=tmp_path, device="cpu")
    picture = kit.toys("ball", "egg")[0].resize((2300, 1700))
    background, *objects = studio.family.segmenter.layers(studio._resolver().receive(picture))
    gone, staying = ([each.cutout for each in objects if each.cutout.covers(BALL) == wanted] for wanted in (1, 0))
    whole = studio.model.without(np.array(picture), gone, staying, background.seed)
    assert gone and np.array_equal(studio.replace(picture, Selector(at=BALL), None).image, whole)


@pytest.mark.parametrize("bands", [3, 4])
def test_a_large_picture_has_the_same_array_digest_and_png(bands):
    image = Image.fromarray(pixels := noise(701, 803, bands))
    assert np.array_equal(as_array(image), pixels)
    assert digest(image) == hashlib.sha256(f"{image.mode} {image.size}".encode() + pixels.tobytes()).hexdigest()[:24]
    file = png_bytes(image, {"note": "IDAT"}, dpi=(254, 254), icc_profile=DISPLAY_P3)
    Image.open(io.BytesIO(file)).verify()
    read = Image.open(io.BytesIO(file))
    assert read.info == {"note": "IDAT", "dpi": (254, 254), "icc_profile": DISPLAY_P3}
    assert np.array_equal(read, pixels)


def test_a_change_to_a_reduced_copy_is_enlarged_and_the_rest_is_exact():
    picture = Image.fromarray(noise(310, 430, 3))
    before = np.array(picture.resize((100, 72)))
    after = before.copy()
    after[20:40, 50:] = (250, 0, 0)
    result = np.array(with_changes(picture, before, after))
    assert (result[100:160, 230:] == (250, 0, 0)).all()
    result[70:190, 200:] = np.array(picture)[70:190, 200:]
    assert np.array_equal(result, picture)


def test_a_part_goes_on_a_person_who_was_found_in_a_larger_copy(tmp_path, portraits):
    studio = slotpaint.load("photos", data_dir=tmp_path, device="cpu")
    small = Image.open(portraits / "male-12.jpg")
    person = (opened := studio.open(small.resize((1300, 1300))).slots)[1]
    slots = [replace(slot, image=small) for slot in opened]
    hair = Placed(FromPicture(portraits / "female-12.jpg", "hair"), parent=person.id)
    result = studio.compose([*slots, hair], base=small, base_slots=slots)
    assert UploadId.of(result.slots[1].id).locator != UploadId.of(person.id).locator
    assert result.slots[-1].concept == "hair" and result.slots[-1].parent == result.slots[1].id


def test_a_lone_donor_is_not_searched_for_objects_and_a_group_is(tmp_path, portraits, monkeypatch):
    studio = slotpaint.load("photos", data_dir=tmp_path, device="cpu")
    readings = counted(monkeypatch, CutoutModel, "read")
    me, friend, other = (Image.open(portraits / f"{name}.jpg") for name in ("male-12", "female-12", "female-21"))
    swapped = studio.replace(me, "hair", FromPicture(friend, "hair"))
    elsewhere = slotpaint.load("photos", data_dir=tmp_path, device="cpu")
    assert elsewhere.compose(swapped.slots).image == swapped.image != me
    assert len(readings) == 2

    pair = Image.new("RGB", (900, 448), "grey")
    pair.paste(friend)
    pair.paste(other.resize((330, 330)), (560, 118))
    [hair] = [slot for slot in studio.replace(me, "hair", FromPicture(pair, "hair")).slots if slot.concept == "hair"]
    assert hair.id == studio.select(pair, "hair").slots[0].id and len(readings) == 3


def test_a_cat_is_no_donor_of_hair(photos, portraits):
    with pytest.raises(slotpaint.InputError, match="no person's head was found"):
        photos.replace(portraits / "male-12.jpg", "hair", FromPicture(SHIPPED / "photos/samples/4.webp", "hair"))
