"""`portraits` from Python and the command line, and the libraries that users give it."""

import io
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint import Adjusted, FromLibrary, FromPicture, InputError, Selector, Stroke
from slotpaint.cli import main
from slotpaint.editing.layers import segmenter
from slotpaint.editing.recipes import read_recipe
from slotpaint.folders import SHIPPED
from slotpaint.imaging.photographs import is_photograph
from slotpaint.imaging.pictures import read_picture
from slotpaint.imaging.profiles import DISPLAY_P3
from slotpaint.library.layers import part_builder
from slotpaint.library.layers.file import PARTS
from slotpaint.model.checkpoint import save_checkpoint
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.portraits import HAIR


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    return slotpaint.load("portraits", data_dir=tmp_path_factory.mktemp("data"), device="cpu")


@pytest.fixture(scope="module")
def me(portraits):
    return Image.open(portraits / "female-12.jpg")


@pytest.fixture(scope="module")
def friend(portraits):
    return Image.open(portraits / "female-21.jpg")


@pytest.fixture
def reads(monkeypatch):
    """The pictures' sizes, one for each time that the model reads a person."""
    sizes, read = [], PortraitModel.encode

    def counted(model, backbone, picture, *rest):
        sizes.append(picture.shape)
        return read(model, backbone, picture, *rest)

    monkeypatch.setattr(PortraitModel, "encode", counted)
    return sizes


def ids(studio, concept="hair"):
    return [tile.id for tile in studio.library.tiles(concept)]


def test_pictures_take_any_form_and_an_edits_slots_show_themselves(studio, me, friend):
    edit = studio.replace(me.filename, "hair", FromPicture(np.asarray(friend), "hair"))
    assert np.array_equal(edit, studio.replace(me, "hair", FromPicture(friend, "hair")))
    assert edit.slots._repr_html_().count("<img") == len(edit.slots)
    batch = studio.encode([np.asarray(me)], size=32)
    assert np.allclose(batch.masks[0].mean((1, 2)), [slot.area for slot in studio.open(me).slots], atol=0.01)


def test_a_results_slot_is_a_reference_in_any_studio(studio, me, friend, tmp_path):
    assert isinstance(studio, slotpaint.Studio)
    edit = studio.replace(me, "hair", FromPicture(friend, "hair"))
    other = slotpaint.load("portraits", data_dir=tmp_path, device="cpu")
    assert other.replace(me, "hair", edit.slots[HAIR]).image == other.compose(edit.slots).image == edit.image
    with pytest.raises(InputError, match="cannot be moved"):
        studio.move(me, "hair", (0.2, 0.2))


def test_a_large_upload_comes_back_at_its_size_with_its_own_pixels(studio, me, friend, kit):
    large = Image.new("RGB", (3300, 2100), "#8a8f94")
    large.paste(me.resize((2000, 2000)), (1200, 100))
    edit = studio.replace(large, "hair", FromPicture(friend, "hair"))
    changed = kit.changed(large, edit.image)
    assert changed.mean() > 0.02 and not changed[:, :600].any()
    assert studio.compose(edit.slots).image == edit.image


def test_hair_that_a_person_lacks_is_not_listed_and_as_a_donor_it_removes(studio, me, portraits, kit):
    removed, bald = studio.replace(me, "hair", None), Image.open(portraits / "male-14.jpg")
    slots = studio.decompose(bald).slots
    assert "hair" not in [slot.concept for slot in slots] and not kit.changed(studio.compose(slots).image, bald).any()
    assert kit.changed(removed.image, me).mean() > 0.03
    assert studio.replace(me, "hair", FromPicture(bald, "hair")).image == removed.image
    assert "hair" in [slot.concept for slot in studio.replace(bald, "hair", FromPicture(me, "hair")).slots]
    with pytest.raises(InputError, match="no slot of this concept"):
        studio.keep(bald, "hair")


def test_a_picture_is_read_beside_its_donor_and_neither_again(studio, me, friend, reads, monkeypatch):
    detect, together = PortraitModel.detect, threading.Barrier(2, timeout=60)
    monkeypatch.setattr(PortraitModel, "detect", lambda *given: (together.wait(), detect(*given))[1])
    picture, donor = me.resize((300, 300)), FromPicture(friend.resize((310, 310)), "hair")
    first = studio.replace(picture, "hair", donor)
    assert studio.replace(picture.copy(), "hair", donor).image == first.image
    assert sorted(reads) == [(300, 300, 3), (310, 310, 3)]
    monkeypatch.setattr(PortraitModel, "detect", detect)
    with pytest.raises(InputError, match=r"replacement.*no face"):
        studio.replace(picture, "hair", FromPicture(Image.new("RGB", (64, 64), "grey"), "hair"))


def test_a_picture_is_read_once_until_memory_runs_short(me, friend, reads, tmp_path, monkeypatch):
    monkeypatch.setattr(segmenter, "CACHED_BYTES", 3 * 2**20)
    studio, together = slotpaint.load("portraits", data_dir=tmp_path, device="cpu"), threading.Barrier(3)

    def split(picture):
        together.wait()
        return studio.decompose(picture).slots

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(split, [me.copy() for _ in range(3)])
    assert len(reads) == 1 and others == [first, first]
    studio.decompose(friend)
    assert studio.decompose(me).slots == first and len(reads) == 3


def test_a_models_own_pictures_fit_its_folder_and_ids_outlive_rebuilds_and_weights(
    photo_model, portrait_folder, portraits, me, friend, tmp_path, monkeypatch
):
    (folder := tmp_path / "models" / "mine").mkdir(parents=True)
    model, backbone, files = deepcopy(photo_model[0]), photo_model[1], sorted(portrait_folder.iterdir())

    def publish(count):
        fingerprint = save_checkpoint(folder, model, "Mine.", 1.0).fingerprint
        part_builder.PartBuilder.of(model, backbone, fingerprint).write_own(folder, files[:count])
        return slotpaint.load("mine", data_dir=tmp_path, device="cpu")

    limit = (SHIPPED / "portraits" / "weights.safetensors").stat().st_size + 100_000
    monkeypatch.setattr(part_builder, "FOLDER_BYTES", limit)
    studio = publish(6)
    own, kept = ids(studio, "face"), studio.keep(friend, "hair")
    assert 0 < len(own) < 6 and sum(path.stat().st_size for path in folder.rglob("*.*")) <= limit

    listed = []
    for name in ("male-14.jpg", "male-15.jpg"):
        (source := tmp_path / name).mkdir()
        shutil.copy(portraits / name, source)
        assert main(["library", "mine", str(source), "--data-dir", str(tmp_path)]) == 0
        listed += ids(slotpaint.load("mine", data_dir=tmp_path), "face")
    assert len({*listed, *own}) == 2 + len(own)

    model.projection = model.projection.flip(1)
    later = publish(1)
    assert later.checkpoint.fingerprint != studio.checkpoint.fingerprint and ids(later, "face") == listed[1:]
    for id in (own[0], *listed):
        assert later.similar(FromLibrary(id), 1)[0].id == listed[1]
    [found] = later.similar(FromPicture(friend, "hair"), 1)
    assert found.id == kept.id and found.score == pytest.approx(1, abs=1e-3)


def test_the_shipped_library_names_its_pictures_and_holds_none():
    stored = PARTS.load(SHIPPED / "portraits")
    assert stored.address.startswith("https://") and len({record.key for record in stored.records}) > 190
    assert not [path for path in (SHIPPED / "portraits").rglob("*") if path.suffix in (".jpg", ".png")]


def test_the_commands_edit_photographs_and_go_on_past_one_with_no_face(portraits, tmp_path, monkeypatch, capsys, kit):
    monkeypatch.chdir(tmp_path)
    for folder, name in (("people", "female-12.jpg"), ("library", "female-21.jpg")):
        (tmp_path / folder).mkdir()
        shutil.copy(portraits / name, tmp_path / folder / "a.jpg")
    Image.new("RGB", (200, 200), "grey").save("people/wall.png")
    monkeypatch.setenv("SLOTPAINT_PORTRAITS", "library")

    def run(words):
        return main([*words.split(), "--model", "portraits", "--data-dir", "data"])

    assert run("replace people --target hair --with library/a.jpg -o swapped") == 1
    assert "wall.png: image: no face was found" in capsys.readouterr().err
    own = " ".join(f"people/a.jpg:{part}" for part in ("face", "clothes", "background"))
    assert run(f"complete {own} -o completed.png") == run("decompose people/a.jpg -o slots") == 0
    assert not kit.changed(Image.open("completed.png"), Image.open("swapped/a.png")).any()
    assert kit.changed(Image.open("people/a.jpg"), Image.open("swapped/a.png")).mean() > 0.05
    assert len(json.loads((tmp_path / "slots/a/slots.json").read_text())["slots"]) == 4


def test_a_point_chooses_the_person_and_a_bare_donor_gives_the_same_part(studio, me, portraits, tmp_path, kit):
    pair, donor = Image.new("RGB", (900, 448), "#9a9a9a"), portraits / "female-45.jpg"
    pair.paste(Image.open(portraits / "male-14.jpg"), (0, 0))
    pair.paste(me.resize((380, 380)), (520, 68))
    pair.save(source := tmp_path / "pair.png")
    options = ["--model", "portraits", "--data-dir", str(tmp_path), "-o", str(tmp_path / "out")]
    assert main(["decompose", str(source), "--at", "0.8,0.22", *options]) == 0
    assert Image.open(tmp_path / "out/pair/mask-2.png").getpixel((720, 98)) > 200
    assert main(["replace", str(source), "--target", "0.8,0.22", "--with", str(donor), *options]) == 0
    hers = studio.replace(pair, Selector(at=(0.8, 0.22)), FromPicture(Image.open(donor), "hair"))
    assert hers.warnings == [] and not kit.changed(Image.open(tmp_path / "out/pair.png"), hers.image).any()


def test_a_command_stops_at_a_network_that_it_cannot_have(portrait_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SLOTPAINT_DINOV2", str(tmp_path))
    options = ["--model", "portraits", "--data-dir", str(tmp_path), "-o", str(tmp_path / "out")]
    assert main(["decompose", str(portrait_folder), *options]) == 1
    assert capsys.readouterr().err.count("SLOTPAINT_DINOV2 names") == 1


def test_only_two_large_pictures_are_composed_at_once(studio, me, monkeypatch):
    monkeypatch.setattr("slotpaint.memory.LARGE_PIXELS", me.width * me.height - 1)
    inside, seen, compose = set(), [], PortraitModel.generate

    def slow(*arguments):
        inside.add(threading.get_ident())
        time.sleep(0.2)
        seen.append(len(inside))
        inside.remove(threading.get_ident())
        return compose(*arguments)

    slots = studio.decompose(me).slots
    monkeypatch.setattr(PortraitModel, "generate", slow)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(studio.compose, [slots] * 4))
    assert max(seen) <= 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("completer portraits", "needs no completer"),
        ("evaluate portraits", "keep their pixels"),
        ("decompose me.jpg --model portraits --at 2,0", "--at: give a point"),
        ("library portraits avatars", "needs a folder"),
        ("library portraits . --by grid", "are its parts"),
    ],
)
def test_what_a_model_for_photographs_cannot_do_is_refused(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*words.split(), "--data-dir", "data"]) == 1
    assert cause in capsys.readouterr().err


def test_drawings_are_not_taken_for_photographs(kit):
    drawings = [kit.avatar(**kit.random_options(seed)) for seed in range(8)]
    drawings += [kit.transparent_avatar(), Image.new("RGB", (1, 500), "tan")]
    assert not any(map(is_photograph, drawings))


def test_photographs_are_noticed(portraits):
    wall = Image.new("RGB", (2000, 1500), "grey")
    wall.paste(Image.open(portraits / "female-91.jpg").resize((260, 260)), (300, 200))
    assert is_photograph(wall)
    assert np.mean([is_photograph(Image.open(path)) for path in sorted(portraits.glob("*.jpg"))[::4]]) > 0.9


def mask_of(result, concept="hair"):
    return np.asarray(next(slot.mask for slot in result.slots if slot.concept == concept)) > 127


def test_placed_hair_is_nudged_resized_flipped_and_recoloured(studio, me, friend):
    own = [slot for slot in studio.open(me).slots if slot.concept != "hair"]

    def drawn(**how):
        return studio.compose([*own, Adjusted(FromPicture(friend, "hair"), **how)], base=me, masks=True)

    plain, nudged, smaller, flipped = map(
        mask_of, (drawn(), drawn(shift=(0.04, 0)), drawn(scale=0.8), drawn(flip=True))
    )
    x = [np.nonzero(mask)[1].mean() / me.width for mask in (plain, nudged, flipped, mask_of(studio.open(me), "face"))]
    assert x[1] - x[0] == pytest.approx(0.04, abs=0.012)
    assert smaller.sum() / plain.sum() == pytest.approx(0.64, abs=0.1)
    assert (x[0] - x[3]) * (x[2] - x[3]) < 0
    red = drawn(colour="red", shift=(0.04, 0))
    r, g, b = np.median(np.asarray(red.image)[nudged], 0)
    assert r > 1.8 * max(g, b) and studio.compose(red.slots).image == red.image
    assert studio.compose(red.slots, base=red.image, base_slots=red.slots).image == red.image


def test_strokes_correct_the_picture_a_kept_part_and_a_recipe(studio, me):
    corner = Stroke([(0.1, 0.1)], 0.05)
    target = Selector(concept="hair", strokes=[corner])
    blue = studio.replace(me, target, Adjusted(None, colour="blue"))
    red, _, blue_band = blue.image.getpixel((45, 45))
    assert blue_band > red and studio.adjust(me, "hair", colour="blue").image.getpixel((45, 45)) == me.getpixel(
        (45, 45)
    )

    exported = read_picture(studio.replace(me, target, Adjusted(None)).png())
    assert mask_of(studio.open(exported, read_recipe(exported)))[45, 45] and not mask_of(studio.open(exported))[45, 45]
    kept = [studio.keep(me, selector).id for selector in ("hair", target)]
    assert [mask_of(studio.locate(FromLibrary(id)))[45, 45] for id in kept] == [False, True]
    for id in kept:
        studio.library.kept.delete(id)
    assert "`preserve` had no effect" in studio.replace(me, "hair", Adjusted(None), preserve=False).warnings[0]


def test_a_wide_gamut_photograph_keeps_its_untouched_pixels(studio, me, friend, kit):
    file = kit.saved(me, icc_profile=DISPLAY_P3, dpi=(300, 300))
    result = studio.replace(file, "hair", FromPicture(friend, "hair"))
    written, untouched = Image.open(io.BytesIO(result.png())), ~kit.changed(result.image, read_picture(file))
    assert kit.changed(result.image, me)[untouched].any() and not kit.changed(written, me)[untouched].any()
    assert (written.info["icc_profile"], round(written.info["dpi"][0])) == (DISPLAY_P3, 300)
