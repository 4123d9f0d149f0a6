"""The verdict on a new model, and the kind that is suggested for a folder."""

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint.folders import SHIPPED
from slotpaint.imaging.flatness import are_flat
from slotpaint.imaging.pictures import read_picture
from slotpaint.training.kinds import suggest_preset
from slotpaint.training.verdicts import of_drawings, of_objects, of_parts
from slotpaint.verdict import read_verdict


@pytest.mark.parametrize(
    ("verdict", "grade", "words"),
    [
        (of_parts(0.15, [1, 1, 1]), "failed", "photo-objects"),
        (of_parts(0.3, [1, 1, 1]), "weak", "look or pose"),
        (of_parts(0.6, [1, 0.5, 0.2]), "weak", "2 of the 3 parts"),
        (of_parts(0.6, [1, 1, 0.2]), "good", "one kind of subject"),
        (of_objects([0, 0, 0, 1], 40), "failed", "75%"),
        (of_objects([40, 40, 3], 40), "weak", "--slots"),
        (of_objects([0, 3, 4, 5], 40), "good", "3.0 in each"),
        (of_drawings(0.9, True, False, 1000), "failed", "photo-parts"),
        (of_drawings(-0.5, True, True, 1000), "failed", " 0%"),
        (of_drawings(0.4, False, False, 1000), "weak", "more minutes"),
        (of_drawings(0.1, True, True, 50), "failed", "too few to learn to draw from, however long it trains"),
        (of_drawings(0.9, True, True, 1000), "good", "90%"),
    ],
)
def test_a_verdict_says_why_and_what_to_try(verdict, grade, words):
    assert verdict.grade == grade and words in str(verdict)


def test_drawings_are_flat_even_as_jpegs_and_shaded_pictures_are_not(kit):
    drawings = [kit.saved(kit.avatar(128, **kit.random_options(seed)), "JPEG") for seed in range(5)]
    assert are_flat(np.asarray(read_picture(drawing)) for drawing in drawings)
    shaded = Image.new("RGB", (400, 400), "white")
    shaded.paste(Image.radial_gradient("L"), (70, 70))
    assert not are_flat([np.asarray(shaded)])


def test_photographs_of_people_are_suggested_as_parts(portraits):
    assert suggest_preset(sorted(portraits.glob("*.jpg"))[:12], "cpu").preset == "photo-parts"


def test_drawings_are_suggested_as_parts_unless_there_are_enough_to_learn_to_draw():
    files = sorted((SHIPPED / "cartoons" / "samples").glob("*.png"))
    assert suggest_preset(files, "cpu").preset == "photo-parts"
    assert suggest_preset(40 * files, "cpu").preset == "compact"


def test_a_compact_model_of_photographs_has_failed(portraits, tmp_path, capsys):
    folder = slotpaint.train(portraits, name="people", minutes=0.05, pictures=30, data_dir=tmp_path, threads=1)
    verdict = read_verdict(folder)
    assert verdict.grade == "failed" and "photographs" in verdict.why and "photo-parts" in verdict.advice
    assert str(verdict) in "".join(capsys.readouterr())
