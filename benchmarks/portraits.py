"""Folders of cartoon portraits in DiceBear's styles, with exact hair masks to score against."""

import io
import json
import random
from functools import cache
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import resvg_py
from dicebear import Avatar, Style
from PIL import Image

from slotpaint.training.synthetic.avatars import BACKGROUNDS, SVG

HAIR = {"hair", "top", "frontHair", "rearHair", "sideburns"}
SIZE = 192


@cache
def _style(name):
    return Style(json.loads(files("dicebear_styles").joinpath(f"{name}.json").read_text("utf-8")))


def _svg(style, number):
    options = {"seed": f"portrait {number}", "backgroundColor": random.Random(number).choice(BACKGROUNDS)}
    return Avatar(_style(style), options).to_string()


def _rasterise(svg):
    png = resvg_py.svg_to_bytes(svg_string=svg, width=SIZE, height=SIZE, skip_system_fonts=True)
    return Image.open(io.BytesIO(bytes(png))).convert("RGB")


def hair_mask(style, number):
    """Where the picture changes as everything that the hair draws goes from black to white."""
    inked = []
    for ink in ("#000000", "#ffffff"):
        root = ElementTree.fromstring(_svg(style, number))
        for component in root.findall(f"{SVG}defs/{SVG}g"):
            if component.attrib["id"].split("-")[0] in HAIR:
                hidden = {shape for mask in component.iter(f"{SVG}mask") for shape in mask.iter()}
                for shape in set(component.iter()) - hidden:
                    shape.attrib |= {key: ink for key in ("fill", "stroke") if shape.get(key, "none") != "none"}
        inked.append(np.asarray(_rasterise(ElementTree.tostring(root, "unicode")).convert("L"), int))
    return inked[1] - inked[0] > 127


def write_folder(folder: Path, style, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if not (path := folder / f"{number}.png").exists():
            _rasterise(_svg(style, number)).save(path, compress_level=1)
