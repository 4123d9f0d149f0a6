"""The commands with `photos`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slotpaint
from slotpaint.cli import main
from slotpaint.folders import SHIPPED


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
        ("cutout toys.png --size 90 --margin 0.6", "margin"),
        ("cutout toys.png --size 90000", "more than"),
        ("cutout toys.png --target 2 --piece 1", "piece"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, capsys, words, cause):
    assert run(words) == 1
    assert cause in capsys.readouterr().err and not Path("new.png").exists()


def test_a_folder_of_products_is_cropped_centred_and_padded(run, kit, tmp_path):
    Path("shop").mkdir()
    for name in ("ball", "egg"):
        kit.toys(name)[0].save(f"shop/{name}.png")
    assert main(["cutout", "shop", "--size", "200x300", "--margin", "0.1", "--fill", "white", "-o", "pages"]) == 0
    ball, egg = (Image.open(f"pages/{name}.png") for name in ("ball", "egg"))
    assert ball.size == egg.size == (200, 300) and ball.mode == "RGB" and ball.getpixel((0, 0)) == (255, 255, 255)
    assert kit.box_of(kit.showing("ball", ball)) == pytest.approx((0.1, 0.233, 0.9, 0.767), abs=0.02)
    assert kit.box_of(kit.showing("egg", egg))[1::2] == pytest.approx((0.1, 0.9), abs=0.04)


def test_people_are_removed_by_name(run, kit):
    sample = SHIPPED / "photos" / "samples" / "1.webp"
    assert main(["replace", str(sample), "--target", "person", "--remove", "-o", "new.png"]) == 0
    changed = kit.changed(Image.open("new.png"), Image.open(sample))
    assert changed[70:160, 190:250].mean() > 0.95 and not changed[100:250, 410:430].any()


def test_a_shadow_is_switched_on_and_off(run):
    pictures = []
    for flag in ("", "--no-shadow", "--shadow"):
        assert run(f"replace toys.png --fill white {flag}") == 0
        pictures.append(np.asarray(Image.open("new.png")).sum())
    assert pictures[0] == pictures[1] > pictures[2]
