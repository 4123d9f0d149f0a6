"""What the studio does alike for every family of layers."""

import io
import pickle
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from psd_tools import PSDImage

import slotpaint
from slotpaint import Adjusted, FromLibrary, FromPicture, InputError, NotFound, Selector, Stroke
from slotpaint.editing.work import Work

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module", params=["portraits", "snowmen", "photos", "a person in photos"])
def case(request, kit, tmp_path_factory):
    """A studio, a picture with a target in it, and a donor."""
    shutil.unpack_archive(FORMATS / "pixel-models-1.zip", data_dir := tmp_path_factory.mktemp("data"))
    name = request.param.split()[-1]
    if request.param == "snowmen":
        picture, other, target = kit.snowman(1), kit.snowman(2), Selector(concept="coat")
    elif request.param == "photos":
        picture, target = kit.toys("ball", "block", "egg")[0], Selector(at=(0.19, 0.62))
        other = picture
    else:
        picture, other = (Image.open(request.getfixturevalue("portraits") / f"female-{n}.jpg") for n in (12, 21))
        target = Selector(concept="hair")
    donor = FromPicture(other, Selector(at=(0.79, 0.64)) if other is picture else target)
    studio = request.getfixturevalue("photos") if name == "photos" else slotpaint.load(name, data_dir=data_dir)
    mask = np.asarray(studio.select(picture, target).slots[0].mask) > 127
    swapped = studio.replace(picture, target, donor)
    return SimpleNamespace(studio=studio, picture=picture, target=target, donor=donor, mask=mask, swapped=swapped)


def test_a_pictures_own_slots_share_it_out_and_draw_it_again(case):
    opened = case.studio.open(case.picture, parts=True)
    assert (sum(np.asarray(slot.mask, int) for slot in opened.slots if not slot.parent) == 255).all()
    assert np.array_equal(case.studio.compose(opened.slots), case.picture)


def test_an_edit_changes_its_target_and_its_slots_draw_it_again(case, kit):
    changed = kit.changed(case.swapped.image, case.picture)
    assert changed[case.mask].mean() > 0.7 and changed.mean() < 0.8
    assert case.studio.compose(case.swapped.slots).image == case.swapped.image
    shown = case.studio.open(case.picture).slots
    assert case.studio.compose(case.swapped.slots, base=case.picture, base_slots=shown).image == case.swapped.image


def test_variations_are_the_single_edits_and_a_removal_is_one(case, kit):
    swapped, removed = case.studio.variations(case.picture, case.target, [case.donor, None])
    assert swapped.image == case.swapped.image and len(removed.slots) == len(swapped.slots) - 1
    assert kit.changed(removed.image, case.picture)[case.mask].mean() > 0.7
    assert case.studio.compose(removed.slots).image == removed.image


def test_a_layer_is_nudged_and_recoloured(case):
    edit = case.studio.replace(case.picture, case.target, Adjusted(None, shift=(0.04, 0), colour="#2040e0"))
    [mask] = [np.asarray(slot.mask) > 127 for slot in case.studio.compose(edit.slots, masks=True).slots if slot.colour]
    before, after = (np.nonzero(each)[1].mean() / each.shape[1] for each in (case.mask, mask))
    red, _, blue = np.median(np.asarray(edit.image)[mask], 0)
    assert after - before == pytest.approx(0.04, abs=0.015) and blue > 2 * red


def test_strokes_correct_the_mask_that_is_located_and_cut_out(case):
    rows, columns = np.nonzero(case.mask)
    row = int(np.quantile(rows, 0.1))
    column = int(np.median(columns[rows == row]))
    dab = Stroke([(column / case.picture.width, row / case.picture.height)], erase=True)
    target = replace(case.target, strokes=[dab])
    located, cut = case.studio.locate(FromPicture(case.picture, target)), case.studio.cutout(case.picture, target)
    for mask in (np.asarray(located.slots[0].mask) > 127, np.asarray(cut)[..., 3] > 127):
        assert case.mask[row, column] and not mask[row, column] and mask[case.mask].mean() > 0.7


def test_a_layer_is_kept_in_its_own_colour_and_in_another(case, kit):
    studio, donor = case.studio, case.donor
    plain, blue = (studio.keep(donor.image, donor.selector, colour=colour) for colour in (None, "#2040e0"))
    worn = [studio.replace(case.picture, case.target, FromLibrary(tile.id)).image for tile in (plain, blue)]
    red, _, blue_band = np.median(np.asarray(worn[1])[kit.changed(*worn)], 0)
    assert kit.psnr(worn[0], case.swapped.image) > 34 and blue_band > 2 * red and blue.colour == "blue"
    assert studio.library.tiles(plain.concept, partial=True)[:2] == [blue, plain]
    for tile in (plain, blue):
        assert studio.library.thumbnail(tile.id).getbbox()
        studio.library.holding(tile.id).kept.delete(tile.id)
        with pytest.raises(NotFound):
            studio.library.slot(tile.id)
    with pytest.raises(InputError, match="not a colour"):
        studio.keep(donor.image, donor.selector, colour="blurple")


def flattened(document):
    image = Image.new("RGBA", document.size)
    for layer in document:
        image.alpha_composite(layer.topil().convert("RGBA"), layer.offset)
    return image


def test_a_psd_has_a_named_layer_for_each_slot_and_they_make_the_picture(case, kit):
    document = PSDImage.open(io.BytesIO(case.swapped.file("psd")))
    names = [layer.name for layer in document if not layer.name.endswith("shadow")]
    assert names[0] == "background" and len(set(names)) == sum(not slot.parent for slot in case.swapped.slots)
    assert np.array_equal(document.topil().convert("RGB"), case.swapped.image)
    assert kit.psnr(flattened(document), case.swapped.image) > 45
    background = document[0].topil()
    assert background.getextrema()[3] == (255, 255) and kit.psnr(background, case.swapped.image) < 30
    assert pickle.loads(pickle.dumps(case.swapped)).png() == case.swapped.png()


def test_a_drawn_slot_is_kept_recoloured_and_a_drawing_is_a_psd(tmp_path, kit):
    studio = slotpaint.load(data_dir=tmp_path)
    plain, blue = (studio.keep(kit.avatar(), "hair", colour=colour) for colour in (None, "blue"))
    edit = studio.replace(kit.avatar(), "hair", FromLibrary(blue.id))
    assert (
        plain.id != blue.id
        and edit.image == studio.replace(kit.avatar(), "hair", Adjusted(FromLibrary(plain.id), colour="blue")).image
    )
    edit.save(tmp_path / "edit.psd")
    document = PSDImage.open(tmp_path / "edit.psd")
    assert {layer.name for layer in document} == {"background", "face", "hair", "clothes"}
    assert kit.psnr(flattened(document), edit.image) > 50


def test_a_part_that_was_stored_with_its_crop_and_its_pose_is_found(tmp_path, kit):
    shutil.unpack_archive(FORMATS / "pixel-models-1.zip", tmp_path)
    studio, work = slotpaint.load("snowmen", data_dir=tmp_path), Work(tmp_path)
    kept = work.kept("snowmen", studio.keep(kit.snowman(1), "coat").id)
    work.keep("snowmen", replace(kept, vector=[0.5, 0.5, 1, 0, *kept.vector, *[0] * 90]))
    [found] = studio.similar(FromPicture(kit.snowman(1), "coat"), 1)
    assert (found.id, found.score) == (kept.id, pytest.approx(1, abs=1e-3))
