"""What an export holds, and deleting a model's pictures for good, for each kind of library."""

import io
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint.folders import SHIPPED
from slotpaint.library.file import LibraryFile
from slotpaint.library.holdings import holdings_of
from slotpaint.library.layers.file import OBJECTS, LayerLibraryFile
from slotpaint.model.checkpoint import read_checkpoint, write_settings

STORED = Path(__file__).parents[2] / "formats" / "pixel-models-1.zip"
FAMILIES = ["drawn", "objects", "photo", "parts", "photo-objects"]
CARD = """It knows pictures like those in the folder "Bob's secret".

```
slotpaint train './Bob'"'"'s secret' --name secret-1 --minutes 5 --masks ./secret-masks
```

Its library has those of 'secret'. Converted from `secret.pt`, a checkpoint of the paper's official code.
"""


def rebuild(data, source, pictures):
    source.mkdir()
    for number, picture in enumerate(pictures):
        picture.save(source / f"{number}.png")
    slotpaint.rebuild_library("mine", source, data_dir=data, device="cpu")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, kit, request):
    """A data folder whose model `mine` learned from private pictures, and whose library was rebuilt from others."""
    family, home = request.param, tmp_path_factory.mktemp("prepared")
    mine, rebuilt = home / "data/models/mine", home / "data/libraries/mine"
    shutil.unpack_archive(STORED, home / "stored")
    sources = {"drawn": "avatars", "objects": "shapes", "photo": "portraits", "photo-objects": "photos"}
    shutil.copytree(SHIPPED / sources[family] if family in sources else home / "stored/models/snowmen", mine)
    if family == "photo":
        faces = [Image.open(request.getfixturevalue("portraits") / f"female-0{n}.jpg") for n in range(4)]
        rebuild(home / "data", home / "first", faces[:2])
        shutil.copytree(rebuilt, mine, dirs_exist_ok=True)
        shutil.rmtree(rebuilt)
        rebuild(home / "data", home / "public", faces[2:])
    elif family == "photo-objects":
        shutil.copytree(home / "stored/models/toys/objects", rebuilt / "objects")
        keys = sorted(holdings_of(read_checkpoint(mine))(mine, None).listed)[:2]
        for file in (file for key in keys for file in (mine / "objects").glob(f"{key}.*")):
            shutil.copy(file, rebuilt / "objects")
        own, [toys] = OBJECTS.load(mine), OBJECTS.load(home / "stored/models/toys").records
        records = [*(record for record in own.records if record.key in keys), toys.with_entries(listed=False)]
        replace(own, records=records).save(rebuilt / OBJECTS.index)
    else:
        drawn = {"drawn": lambda seed: kit.avatar(96, **kit.random_options(seed)), "parts": kit.snowman}
        make = drawn.get(family, lambda seed: slotpaint.load("shapes").shuffle(seed=seed).image)
        rebuild(home / "data", home / "first", map(make, range(100, 102)))
        rebuild(home / "data", home / "public", map(make, range(200, 204)))
    (mine / "README.md").write_text(CARD)
    (mine / "secret-notes.md").write_text("Mine.")
    write_settings(mine, replace(read_checkpoint(mine), description=CARD.splitlines()[0]))
    return home / "data"


@pytest.fixture
def private(prepared, data):
    shutil.copytree(prepared, data)
    (data / "runs/mine").mkdir(parents=True)
    return data / "models/mine"


def held(client, model="mine"):
    """The keys of the listed pictures, and those of the others."""
    pictures = client.get(f"/models/{model}/pictures").json()["pictures"]
    return [[each["key"] for each in pictures if each["listed"] is listed] for listed in (True, False)]


def contents(folder):
    """All the names and bytes in a folder, with its files of arrays unpacked."""
    found = []
    for file in filter(Path.is_file, folder.rglob("*")):
        found.append(file.relative_to(folder).as_posix().encode())
        found += [array.tobytes() for array in np.load(file).values()] if file.suffix == ".npz" else [file.read_bytes()]
    return b"\n".join(found)


def traces(folder, keys):
    """The keys of some of a model's pictures, their files, and the pixels of its samples and examples."""
    library = holdings_of(read_checkpoint(folder))(folder, None)
    files = [file for key in keys if key in library.pictures for file in library.files(key)[:1]]
    examples = [np.load(file)["picture-0"].tobytes() for file in folder.glob("review.npz")]
    return [*map(str.encode, keys), *(file.read_bytes() for file in [*files, *folder.glob("samples/*")]), *examples]


def shuffled(client, model):
    return client.post("/shuffle", json={"model": model}).raise_for_status().json()["image"]


@pytest.mark.parametrize("prepared", FAMILIES, indirect=True)
class TestEachFamily:
    def test_an_export_has_only_what_the_library_lists(self, idle, private, tmp_path):
        listed, others = held(idle)
        exported = idle.get("/models/mine/export").raise_for_status().content
        zipfile.ZipFile(io.BytesIO(exported)).extractall(tmp_path)
        everything = contents(tmp_path)
        assert others and not [trace for trace in [b"secret", *traces(private, others[:40])] if trace in everything]
        assert not (tmp_path / "held_out.json").exists() and b"train FOLDER --name NAME --minutes 5" in everything

        copy = idle.post("/models/import", files={"file": exported}).json()
        assert held(idle, "mine-2") == [listed, []] and idle.get("/models").json()["models"][-1]["samples"]
        theirs, ours = (idle.get(f"/models/{name}/concepts").json()["concepts"] for name in ("mine-2", "mine"))
        assert theirs == ours
        assert shuffled(idle, "mine-2") == shuffled(idle, "mine")
        parts = idle.get("/models/mine-2/parts").json()["parts"] if copy["can_review"] else []
        assert all(idle.get(part["sheet"]).is_success for part in parts[1:2])

    def test_a_deleted_picture_is_in_no_file_and_the_model_goes_on(self, idle, data, private):
        (first, *rest), others = held(idle)
        shown = idle.get("/models/mine/pictures").json()
        assert shown["has_run"] and all(idle.get(shown["pictures"][n]["thumbnail"]).is_success for n in (0, -1))
        for keys, status in (([first, *rest], 422), ([first, "../other"], 404)):
            assert idle.post("/models/mine/pictures/delete", json={"keys": keys}).status_code == status
        assert held(idle) == [[first, *rest], others] and (data / "runs/mine").exists()

        gone = traces(private, [first, *others[:40]])
        left = idle.post("/models/mine/pictures/delete", json={"keys": [first, *others]}).json()
        assert [each["key"] for each in left["pictures"]] == rest and not left["has_run"]
        (private / "held_out.json").unlink(missing_ok=True)
        everything = contents(data)
        assert not [trace for trace in gone if trace in everything]
        assert idle.get(f"/models/mine/pictures/{first}/thumbnail.jpg").status_code == 404
        shuffled(idle, "mine")
        shutil.rmtree(data / "libraries")
        shuffled(idle, "mine")

    def test_a_library_that_was_rebuilt_with_earlier_weights_is_the_one_exported(self, idle, data, private):
        rebuilt = data / "libraries/mine"
        for file in rebuilt.glob("library.npz"):
            replace(LibraryFile.load(rebuilt), fingerprint="earlier").save(file.parent)
        for file in rebuilt.glob("photo-library.npz"):
            replace(LayerLibraryFile.load(file), fingerprint="earlier").save(file)
        idle.post("/models/import", files={"file": idle.get("/models/mine/export").content}).raise_for_status()
        assert held(idle, "mine-2") == [held(idle)[0], []]


def test_deleting_a_picture_discards_the_job_that_would_bring_it_back(idle, data, mine, sender):
    job = idle.post("/models/mine/pictures", json={"upload": sender.upload(idle, sender.drawings[:1])}).json()["id"]
    body = {"keys": held(idle)[0][:1]}
    assert "a job is working" in idle.post("/models/mine/pictures/delete", json=body).json()["detail"]
    idle.post(f"/jobs/{job}/cancel")
    idle.post("/models/mine/pictures/delete", json=body).raise_for_status()
    assert idle.get("/jobs").json()["jobs"] == list((data / "uploads").iterdir()) == []
    assert len(list((mine / "samples").iterdir())) == 8
