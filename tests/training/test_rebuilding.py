import pytest

import slotpaint
from slotpaint import FromLibrary
from slotpaint.cli import main
from slotpaint.editing.catalogue import Catalogue
from slotpaint.folders import SHIPPED
from slotpaint.training.synthetic.avatars import PARTS


@pytest.fixture(scope="module")
def folders(tmp_path_factory, kit):
    made = [tmp_path_factory.mktemp("avatars") for _ in range(2)]
    for number in range(100):
        kit.avatar(96, **kit.random_options(number)).save(made[number % 5 == 0] / f"{number}.png")
    return made


def names(studio):
    return {concept.name for concept in studio.library.concepts()}


@pytest.mark.parametrize("by", [None, "appearance", "region"])
def test_clusters_are_the_parts_and_keep_their_names(folders, tmp_path, by):
    said = slotpaint.rebuild_library("avatars", folders[0], by=by, data_dir=tmp_path)
    assert f"4 concepts, grouped by {by or ''}" in said
    studio = slotpaint.load(data_dir=tmp_path)
    assert names(studio) == set(PARTS)
    assert all(e.concept == PARTS[e.slot] for e in studio.library.built_in.stored.entries if e.listed)


def test_a_grid_and_a_rename_from_the_command_line(folders, tmp_path, capsys):
    flags = ["--by", "grid", "--concepts", "9", "--rename", "row-3-column-2=shirts", "--data-dir", str(tmp_path)]
    assert main(["library", "avatars", str(folders[0]), *flags]) == 0
    assert "grouped by grid" in capsys.readouterr().out
    assert {"shirts", "row-2-column-2"} <= names(slotpaint.load(data_dir=tmp_path))


def test_ids_kept_slots_and_prompts_survive_rebuilds_with_no_restart(folders, tmp_path, kit):
    catalogue = Catalogue(tmp_path, "cpu")
    studio = catalogue.studio("avatars")
    ids = [studio.keep(kit.avatar(), "hair").id, studio.compose([slotpaint.FromConcept("face")]).slots[0].id]
    slotpaint.rebuild_library("avatars", folders[0], data_dir=tmp_path)
    ids.append(catalogue.studio("avatars").compose([slotpaint.FromConcept("clothes")]).slots[0].id)
    before = catalogue.studio("avatars").compose([*map(FromLibrary, ids)])

    slotpaint.rebuild_library("avatars", folders[1], by="grid", data_dir=tmp_path)
    studio = catalogue.studio("avatars")
    assert "hair" not in names(studio)
    assert studio.compose([*map(FromLibrary, ids)]).image == before.image
    assert studio.similar(FromLibrary(ids[0]), 1)[0].id == ids[0]
    opened, restored = catalogue.open(slotpaint.imaging.pictures.read_picture(before.png()), "avatars")
    assert restored and [slot.id for slot in opened.slots] == ids


def test_renamed_backgrounds_and_objects_keep_their_names(tmp_path):
    samples = SHIPPED / "shapes" / "samples"
    slotpaint.rebuild_library("shapes", samples, rename={"wall": "back", "object": "toy"}, data_dir=tmp_path)
    assert slotpaint.rebuild_library("shapes", samples, data_dir=tmp_path).endswith("They are toy, back, floor.")


@pytest.mark.parametrize(
    ("name", "rename", "message"),
    [
        ("shapes", {"wall": "floor"}, "a background needs a concept of its own"),
        ("scenes", {"background": "object"}, "word for all its objects"),
        ("scenes", {"row-4-column-2": "object"}, "word for all its objects"),
    ],
)
def test_a_rename_cannot_mix_the_kinds_of_slot(tmp_path, name, rename, message):
    with pytest.raises(slotpaint.InputError, match=message):
        slotpaint.rebuild_library(name, SHIPPED / name / "samples", rename=rename, data_dir=tmp_path)
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nobody", {}, "there is no model"),
        ("avatars", {"by": "grid", "concepts": 5}, "square number"),
        ("avatars", {"rename": {"tail": "hair"}}, "there is no concept 'tail'"),
        ("avatars", {"rename": {"hair": "a/b"}}, "letters, digits"),
    ],
)
def test_a_bad_plan_changes_nothing(folders, tmp_path, name, options, message):
    with pytest.raises(slotpaint.InputError, match=message):
        slotpaint.rebuild_library(name, folders[0], data_dir=tmp_path, **options)
    assert not list(tmp_path.rglob("*.npz"))
