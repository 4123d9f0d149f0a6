import shutil

import numpy as np
import pytest
import torch

import slotpaint
from slotpaint import FromConcept, FromLibrary, FromPicture, InputError, NotFound
from slotpaint.editing.catalogue import Catalogue
from slotpaint.folders import SHIPPED
from slotpaint.identity import new_id, write_ids
from slotpaint.imaging.colours import SWATCHES, colour_name
from slotpaint.imaging.pictures import read_picture
from slotpaint.library.build import DUPLICATE_COSINE
from slotpaint.library.file import LibraryFile
from slotpaint.library.index import SlotIndex, appearance
from slotpaint.model.checkpoint import save_checkpoint

RED_AFRO = {"topVariant": "fro", "hairColor": "#c93305"}


def test_the_library_has_every_concept_and_enough_slots(studio):
    sizes = {concept.name: concept.size for concept in studio.library.concepts()}
    assert set(sizes) == {"hair", "face", "clothes", "background"}
    assert sum(sizes.values()) >= 1500
    assert sizes["hair"] >= 200


def test_every_slot_is_in_its_own_parts_concept(studio):
    stored = studio.library.built_in.stored
    assert all(entry.concept == stored.concepts[entry.slot] for entry in stored.entries)


def test_near_duplicates_are_left_out(studio):
    slots = [studio.library.slot(tile.id) for tile in studio.library.tiles("hair", "red")]
    directions = appearance(torch.tensor([slot.vector for slot in slots]), studio.model.settings.slot_width)
    assert (directions @ directions.T).triu(1).max() <= DUPLICATE_COSINE + 1e-3


def test_a_thumbnail_shows_its_part_alone(studio):
    thumbnail = np.asarray(studio.library.thumbnail(studio.library.tiles("hair", "red")[0].id))
    solid = thumbnail[..., 3] > 250
    assert 0.01 < solid.mean() < 0.9
    assert colour_name(*np.median(thumbnail[solid, :3], 0) / 255) == "red"


def test_swatches_have_their_own_names():
    for name, code in SWATCHES.items():
        assert colour_name(*(value / 255 for value in bytes.fromhex(code[1:]))) == name


def test_similar_finds_the_same_hair_in_other_pictures(studio, kit):
    tiles = studio.similar(FromPicture(kit.avatar(**RED_AFRO), "hair"), 5)
    assert [tile.score for tile in tiles] == sorted((tile.score for tile in tiles), reverse=True)
    assert {tile.concept for tile in tiles} == {"hair"}
    worn = studio.replace(kit.avatar(), "hair", FromLibrary(tiles[0].id)).image
    assert kit.psnr(worn, kit.avatar(**RED_AFRO)) > 28


def test_an_id_with_another_point_of_the_same_part_finds_the_same_slot(studio):
    tile = studio.library.tiles("face")[0]
    key, x, y = tile.id.split("-")
    assert studio.library.slot(f"{key}-{int(x) + 2}-{int(y) - 2}").vector == studio.library.slot(tile.id).vector


def test_a_kept_slot_is_found_at_once_and_by_another_process(kit, tmp_path):
    ours, theirs = (slotpaint.load(data_dir=tmp_path) for _ in range(2))
    picture, prompt = kit.avatar(**RED_AFRO), [FromConcept("hair"), FromConcept("face")]
    drawn_before = [slot.id for slot in theirs.compose(prompt, seed=3).slots]
    tile = ours.keep(picture, "hair")
    assert ours.keep(picture, "hair") == tile
    for studio in (ours, theirs, slotpaint.load(data_dir=tmp_path)):
        assert studio.similar(FromPicture(picture, "hair"), 1)[0].id == tile.id
        assert [found for found in studio.library.tiles("hair") if found.kept] == [tile]
        assert [slot.id for slot in studio.compose(prompt, seed=3).slots] == drawn_before
    theirs.library.kept.delete(tile.id)
    with pytest.raises(NotFound):
        ours.compose([FromLibrary(tile.id)])


def test_the_models_own_slots_cannot_be_deleted(studio):
    with pytest.raises(InputError, match="only slots that you kept"):
        studio.library.kept.delete(studio.library.tiles("hair")[0].id)


def give_other_weights(folder, studio):
    """Weights that draw the same pictures from other vectors: the slots' numbers are read in reverse."""
    model, width = studio.model, studio.model.settings.slot_width
    order = torch.cat([torch.arange(width).flip(0), torch.arange(width, width + 4)])
    attention = model.encoder.attention
    for parameter in (model.encoder.start, attention.query[1].weight, attention.gru.weight_hh, attention.mlp.up.weight):
        parameter.copy_(parameter.flip(1))
    norms = [*attention.query[0].parameters(), *attention.mlp.norm.parameters()]
    for parameter in (*norms, *attention.mlp.down.parameters(), *attention.gru.parameters()):
        parameter.copy_(parameter.unflatten(0, (-1, width)).flip(1).flatten(0, 1))
    for table in (model.field.code[0].weight, model.part_weights, model.blanks):
        table.copy_(table[:, order])
    fingerprint = save_checkpoint(folder, model, "Avatars.", studio.checkpoint.misfit_limit).fingerprint
    stored = LibraryFile.load(folder)
    LibraryFile(**vars(stored) | {"fingerprint": fingerprint, "vectors": stored.vectors[:, order]}).save(folder)


def test_users_work_survives_a_change_of_weights(kit, tmp_path):
    folder = shutil.copytree(SHIPPED / "avatars", tmp_path / "models" / "mine")
    write_ids(folder, {"mine": new_id()})
    catalogue = Catalogue(tmp_path, "cpu")
    old = catalogue.studio("mine")
    tile = old.keep(kit.avatar(**RED_AFRO), "hair")
    old.library.rename("hair", "Cheveux")
    export = old.replace(kit.avatar(), "hair", FromLibrary(tile.id))

    give_other_weights(folder, old)
    new = catalogue.studio("mine")
    assert new.checkpoint.fingerprint != export.fingerprint
    stale = [slotpaint.Slot(slot.vector) for slot in export.slots]
    assert kit.psnr(new.compose(stale).image, export.image) < 20

    assert kit.psnr(new.replace(kit.avatar(), "hair", FromLibrary(tile.id)).image, export.image) > 35
    assert new.similar(FromPicture(kit.avatar(**RED_AFRO), "hair"), 1)[0].id == tile.id
    assert {concept.name: concept.label for concept in new.library.concepts()}["hair"] == "Cheveux"
    opened, restored = catalogue.open(read_picture(export.png()), "avatars")
    assert (restored, opened.model) == (False, "mine")
    assert ["model has changed" in warning for warning in opened.warnings] == [True]
    assert kit.psnr(new.compose(opened.slots).image, export.image) > 31


def test_a_filtered_search_of_a_partitioned_index_reaches_every_cell(monkeypatch):
    monkeypatch.setattr("slotpaint.library.index.LARGEST_EXACT", 100)
    vectors = torch.randn(2500, 8, generator=torch.Generator().manual_seed(0))
    far = (appearance(vectors, 8) @ vectors[0]).argsort()[:5].tolist()
    found = SlotIndex(vectors, 8).search(vectors[0], 12, [row in far for row in range(len(vectors))])
    assert [row for row, _ in found] == far[::-1]
