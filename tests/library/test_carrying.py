"""A library that takes another's place keeps every id working."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import slotpaint
from slotpaint import FromLibrary
from slotpaint.folders import SHIPPED
from slotpaint.library.build import LibraryPlan, build_library
from slotpaint.library.carrying import carry_drawings
from slotpaint.library.layers.file import PARTS
from slotpaint.library.layers.part_builder import PartBuilder


@pytest.mark.parametrize("model", ["avatars", "stacks"])
def test_a_smaller_library_gains_the_earlier_pictures(tmp_path, kit, model):
    """Of the two that it lacks, one is a training picture, and one was added by the user."""
    folder, draft = (shutil.copytree(SHIPPED / model, tmp_path / "models" / name) for name in ("earlier", "draft"))
    shipped = slotpaint.load(model, data_dir=tmp_path)
    samples = (Image.open(path).resize((96, 96), Image.Resampling.BOX) for path in sorted(folder.glob("samples/*")))
    images, keys = torch.from_numpy(np.stack(list(samples))), [f"a{number}" for number in range(8)]
    for home, count in ((folder, 8), (draft, 6)):
        library, _ = build_library(shipped.model, shipped.checkpoint.fingerprint, keys, images[:count], LibraryPlan())
        replace(library, images=None).save(home)

    carry_drawings(draft, folder, shipped.model, keys[:7], images)
    old, new = (slotpaint.load(name, data_dir=tmp_path) for name in ("earlier", "draft"))
    for key in ("a6", "a7"):
        prompt = [FromLibrary(entry.id) for entry in old.library.built_in.stored.entries if entry.id.startswith(key)]
        assert kit.psnr(new.compose(prompt).image, old.compose(prompt).image) > 30


def test_a_damaged_earlier_library_does_not_cost_the_new_one(tmp_path, studio):
    draft = shutil.copytree(SHIPPED / "avatars", tmp_path / "draft")
    (tmp_path / "library.npz").write_bytes(b"half")
    carry_drawings(draft, tmp_path, studio.model, [], torch.empty(0))
    assert (draft / "library.npz").read_bytes() == (SHIPPED / "avatars" / "library.npz").read_bytes()


@pytest.fixture
def photo_libraries(tmp_path):
    """A library of three photographs, and one of only the first."""
    shipped = PARTS.load(SHIPPED / "portraits")
    records = [replace(record, name=f"{record.key}.jpg") for record in shipped.records[:3]]
    for name, count in (("own", 3), ("smaller", 1)):
        (tmp_path / name / PARTS.pictures).mkdir(parents=True)
        replace(shipped, records=records[:count], address=None).save(tmp_path / name / PARTS.index)
        for record in records[:count]:
            (tmp_path / name / PARTS.pictures / record.name).touch()
    return tmp_path / "own", tmp_path / "smaller", [record.key for record in records]


def test_a_smaller_library_gains_the_earlier_photographs(photo_libraries):
    own, smaller, keys = photo_libraries
    PartBuilder(None, None, PARTS.load(own).fingerprint).carry(smaller, own, listed=True)
    assert [record.key for record in PARTS.load(smaller).records] == keys
    assert {path.stem for path in (smaller / PARTS.pictures).iterdir()} == set(keys)
