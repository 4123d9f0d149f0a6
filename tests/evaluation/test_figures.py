from xml.etree import ElementTree

import pytest
from PIL import Image

import slotpaint
from slotpaint.cli import main

PARTS = {"hair", "face", "clothes", "background"}


def texts(svg):
    return {node.text for node in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")}


@pytest.mark.parametrize(
    ("kind", "labels"),
    [("attention", {"Input", "Reconstruction"}), ("library", set()), ("compositions", {"Composition"})],
)
def test_a_figure_has_its_labels_as_text(kind, labels, tmp_path):
    slotpaint.load(data_dir=tmp_path).library.rename("hair", "$\\hair$ <b>")
    file = slotpaint.figure(kind, out=tmp_path / "figure.svg", rows=4, columns=4, data_dir=tmp_path)
    assert texts(file) == PARTS - {"hair"} | {"$\\hair$ <b>"} | labels


def test_the_command_writes_a_pdf_or_a_png(tmp_path):
    for name in ("a.pdf", "a.png"):
        flags = ["--model", "stacks", "--rows", "1", "-o", str(tmp_path / name), "--data-dir", str(tmp_path)]
        assert main(["figure", "compositions", *flags]) == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF") and Image.open(tmp_path / "a.png").width > 900


@pytest.mark.parametrize(
    ("options", "field"),
    [({"out": "a.gif"}, "out"), ({"rows": 0}, "rows"), ({"pictures": ["a.png"], "out": "a.png"}, "out")],
)
def test_bad_options_are_refused(options, field, tmp_path):
    with pytest.raises(slotpaint.InputError) as refused:
        slotpaint.figure("attention", data_dir=tmp_path, **options)
    assert refused.value.field == field
