"""`evaluate --masks`, and its three measures."""

import json
from itertools import permutations

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score, jaccard_score

import slotpaint
from slotpaint.cli import main
from slotpaint.evaluation.masks.run import scores
from slotpaint.evaluation.masks.truths import IGNORED, true_masks
from slotpaint.folders import SHIPPED

# A background of four pixels, and objects of four and two.
TRUTH = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 2])


@pytest.mark.parametrize(
    ("owners", "expected"),
    [
        ([5, 5, 5, 5, 0, 0, 0, 0, 3, 3], (1, 1, 1)),
        ([0, 0, 0, 0, 1, 1, 1, 1, 1, 1], (0, (4 / 6 + 2 / 6) / 2, 4 / 6 / 2)),
        ([0, 0, 0, 0, 1, 1, 2, 2, 3, 3], (4 / 9, (1 / 2 + 1) / 2, (1 / 2 + 1) / 2)),
        ([0, 0, 0, 0, 1, 1, 1, 1, 0, 0], (1, (1 + 2 / 6) / 2, (1 + 2 / 6) / 2)),
    ],
    ids=["renumbered", "merged", "split", "lost in the background"],
)
def test_worked_cases(owners, expected):
    assert scores(np.array(owners), TRUTH) == pytest.approx(expected)
    assert scores(np.array([*owners, 1, 1]), np.array([*TRUTH, IGNORED, IGNORED])) == pytest.approx(expected)


@pytest.mark.parametrize(("parts", "slots", "side"), [(1, 1, 8), (1, 3, 8), (3, 5, 20), (4, 4, 400)])
def test_the_measures_are_those_of_scikit_learn(parts, slots, side):
    rng = np.random.default_rng(side)
    labels = rng.integers(parts + 1, size=side**2)
    owners = np.where(rng.random(side**2) < 0.7, labels % slots, rng.integers(slots, size=side**2))
    ious = np.array([[jaccard_score(labels == p + 1, owners == s) for s in range(slots)] for p in range(parts)])
    matched = max(ious[range(parts), order].mean() for order in permutations(range(slots), parts))
    ari = adjusted_rand_score(labels[labels > 0], owners[labels > 0])
    assert scores(owners, labels) == pytest.approx((ari, ious.max(1).mean(), matched))


@pytest.fixture
def labelled(tmp_path, studio):
    """Folders of three avatars, and of their masks as `avatars` sees them. The last has no object."""
    for name in ("pictures", "masks"):
        (tmp_path / name).mkdir()
    for number in (1, 2, 3):
        opened = studio.open(SHIPPED / "avatars" / "samples" / f"{number}.png")
        opened.image.save(tmp_path / "pictures" / f"{number}.png")
        slots = sorted(opened.slots, key=lambda slot: slot.concept != "background")
        labels = np.argmax([np.asarray(slot.mask) for slot in slots], 0) * (number < 3)
        Image.fromarray(labels.astype(np.uint8)).save(tmp_path / "masks" / f"{number}.png")
    return tmp_path


def test_models_are_scored_against_label_images(labelled, capsys):
    flags = {"images": "pictures", "masks": "masks", "out": "out", "data-dir": "data"}
    assert not main(
        ["evaluate", "avatars", "--against", "shapes", *(f"--{k}={labelled / v}" for k, v in flags.items())]
    )
    ours, other = (model["masks"] for model in json.loads((labelled / "out" / "report.json").read_text())["models"])
    assert ours == pytest.approx({"pictures": 2, "foreground_ari": 1, "mbo": 1, "miou": 1}) and other["miou"] < 0.5
    assert "1 pictures were left out" in capsys.readouterr().out
    assert "mBO" in (labelled / "out" / "report.html").read_text()


def test_a_model_that_keeps_pixels_is_scored_too(labelled):
    given = {"images": labelled / "pictures", "masks": labelled / "masks", "out": labelled, "data_dir": labelled}
    assert 0 < slotpaint.evaluate("portraits", samples=2, size=64, **given)["models"][0]["masks"]["mbo"] <= 1


def test_panoptic_things_are_objects_stuff_is_background_and_crowds_are_ignored(labelled):
    (labelled / "panoptic").mkdir()
    Image.fromarray(np.uint8([[[1, 2, 3], [7, 0, 0], [9, 0, 0], [0, 0, 0]]])).save(labelled / "panoptic" / "m.png")
    segments = [
        {"id": 1 + 2 * 256 + 3 * 256**2, "category_id": 1, "iscrowd": 0},
        {"id": 7, "category_id": 2, "iscrowd": 0},
        {"id": 9, "category_id": 1, "iscrowd": 1},
    ]
    coco = {
        "images": [{"id": 5, "file_name": "2.png"}],
        "annotations": [{"image_id": 5, "file_name": "m.png", "segments_info": segments}],
        "categories": [{"id": 1, "isthing": 1}, {"id": 2, "isthing": 0}],
    }
    (labelled / "panoptic.json").write_text(json.dumps(coco))
    [truth] = true_masks(labelled / "pictures", labelled / "panoptic.json")
    assert truth.picture.name == "2.png" and truth.labels().tolist() == [[1, 0, IGNORED, 0]]

    del coco["annotations"][0]["segments_info"]
    (labelled / "panoptic.json").write_text(json.dumps(coco))
    with pytest.raises(slotpaint.InputError, match=r"not in COCO's panoptic format .annotations.0.segments_info"):
        true_masks(labelled / "pictures", labelled / "panoptic.json")


def test_masks_need_their_pictures(labelled):
    with pytest.raises(slotpaint.InputError, match="name the folder"):
        true_masks(None, labelled / "masks")
    (labelled / "empty").mkdir()
    with pytest.raises(slotpaint.InputError, match="no mask for any picture"):
        true_masks(labelled / "pictures", labelled / "empty")
