"""The commands with `photos`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, kit, photos):
    monkeypatch.chdir(tmp_path)
    # Commands share one studio here, so that the picture is read only once.
    monkeypatch.setattr(slotpaint, "load", lambda *_, **__: photos)
    kit.toys("ball", "block", "egg")[0].save("toys.png")
    return lambda words: main([*words.split(), "--model", "photos", "-o", "new.png"])


@pytest.mark.parametrize("target", ["0.19,0.62", "0.08,0.48,0.3,0.76", "2"])
def test_cutout_writes_a_transparent_png(run, kit, target):
    assert run(f"cutout toys.png --target {target}") == 0
    opaque = np.asarray(Image.open("new.png").getchannel("A")) > 127
    assert kit.box_of(opaque) == pytest.approx((0.1, 0.5, 0.28, 0.74), abs=0.02)


@pytest.mark.parametrize(
    ("words", "box"),
    [
        ("replace toys.png --target 0.19,0.62 --move 0.2,0.2,scale=0.5,flip", (0.155, 0.14, 0.245, 0.26)),
        ("replace toys.png --with toys.png:0.19,0.62@0.8,0.2", (0.1, 0.08, 0.89, 0.74)),
        ("compose fill=white toys.png:0.19,0.62@0.5,0.5", (0.41, 0.38, 0.59, 0.62)),
    ],
)
def test_an_object_is_placed(run, kit, words, box):
    assert run(words) == 0
    assert kit.box_of(kit.showing("ball", Image.open("new.png"))) == pytest.approx(box, abs=0.02)


def test_fill_changes_the_background(run, kit):
    assert run("replace toys.png --fill #ffeedd") == 0
    assert Image.open("new.png").getpixel((0, 0)) == (255, 238, 221) and kit.showing("egg", Image.open("new.png")).any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("replace toys.png --target 2 --move sideways", "--move"),
        ("replace toys.png --target 2 --move scale=99", "scale"),
        ("replace toys.png --fill blurple", "not a colour"),
        ("cutout toys.png --target 0.6,0,0.5,1", "--target"),
        ("cutout toys.png --target 9", "numbered 0 to 3"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, capsys, words, cause):
    assert run(words) == 1
    assert cause in capsys.readouterr().err and not Path("new.png").exists()
