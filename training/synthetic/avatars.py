"""Avatars in DiceBear's `avataaars` style (artwork by Pablo Stanley), with exact masks of their parts.

Avatars come in groups of four. Each part has two versions in a group, and two members wear each, so
every picture is also the true result of swapping parts between its relatives.
"""

import hashlib
import io
import json
import random
import re
from functools import cache
from importlib.resources import files
from typing import Any
from xml.etree import ElementTree

import numpy as np
import resvg_py
from dicebear import Avatar, Style
from numpy.typing import NDArray
from PIL import Image

from slotpaint.training.data.dataset import Example

Options = dict[str, Any]

PARTS = ("background", "hair", "clothes", "face")
GROUP_SIZE = 4
WHITE = "#ffffff"
BACKGROUNDS = (WHITE, "#b6e3f4", "#c0aede", "#ffd5dc", "#c8ecc9", "#7f9bb3")
# No training picture pairs these hairstyles with facial hair.
WITHHELD_WITH_BEARDS = ("bob", "bun", "curvy", "straight01")

FEATURES = ("eyes", "eyebrows", "mouth", "nose")
EXTRAS = ("accessories", "facialHair")
# What is drawn when a prompt has no slot for a part. With no face, it is a blank mannequin.
ABSENT: dict[str, Options] = {
    "background": {"backgroundColor": WHITE},
    "hair": {"topProbability": 0},
    "clothes": {"clothesProbability": 0},
    "face": {"skinColor": "#cfcfd4"} | {f"{name}Probability": 0 for name in FEATURES + EXTRAS},
}
ABSENT_SHARE = {"background": 0.0, "hair": 0.06, "clothes": 0.04, "face": 0.04}
SVG = "{http://www.w3.org/2000/svg}"


@cache
def _style() -> tuple[Options, Style]:
    definition = json.loads(files("dicebear_styles").joinpath("avataaars.json").read_text("utf-8"))
    return definition, Style(definition)


def draw_part(part: str, rng: random.Random) -> Options:
    """Draw the options of one part. Prints, glasses and beards are commoner than in DiceBear's own mix."""
    definition = _style()[0]

    def pick(variants: tuple[str, ...], colours: tuple[str, ...]) -> Options:
        shapes = {f"{v}Variant": rng.choice(sorted(definition["components"][v]["variants"])) for v in variants}
        return shapes | {f"{c}Color": rng.choice(definition["colors"][c]["values"]) for c in colours}

    if rng.random() < ABSENT_SHARE[part]:
        return ABSENT[part]
    if part == "background":
        any_colour = "#" + bytes(round(255 * rng.random() ** 0.6) for _ in range(3)).hex()
        return {"backgroundColor": any_colour if rng.random() < 0.3 else rng.choice(BACKGROUNDS)}
    if part == "hair":
        return pick(("top",), ("hair", "hat"))
    if part == "clothes":
        printed = {"clothesVariant": "graphicShirt"} if rng.random() < 0.2 else {}
        return pick(("clothes", "clothesGraphic"), ("clothes",)) | printed
    worn = {f"{name}Probability": 100 * (rng.random() < 0.18) for name in EXTRAS}
    return pick(FEATURES + EXTRAS, ("skin", *EXTRAS)) | worn


def is_withheld(options: Options) -> bool:
    """Return whether an avatar pairs a hairstyle and a beard that no training picture does."""
    return options.get("topVariant") in WITHHELD_WITH_BEARDS and options["facialHairProbability"] > 0


def _svg(options: Options) -> str:
    svg: str = Avatar(_style()[1], {"seed": "fixed"} | options).to_string()
    # The clip is the whole canvas, and costs the rasteriser a second layer.
    return re.sub(r' clip-path="url\(#clip-[0-9a-f]+\)"', "", svg)


def _rasterise(svg: str, size: int) -> Image.Image:
    png = resvg_py.svg_to_bytes(svg_string=svg, width=size, height=size, skip_system_fonts=True)
    return Image.open(io.BytesIO(bytes(png))).convert("RGB")


def render(options: Options, size: int) -> Image.Image:
    return _rasterise(_svg(options), size)


def render_labels(options: Options, size: int) -> NDArray[np.uint8]:
    """Return each pixel's index into `PARTS`, (size, size). Shadows belong to the part that they fall on."""
    root = ElementTree.fromstring(_svg(options | {"backgroundColor": "#000000", "skinColor": "#0000ff"}))
    inks = {"top": "#ff0000", "clothes": "#00ff00", "clothesGraphic": "#00ff00"}
    for component in root.findall(f"{SVG}defs/{SVG}g"):
        for shape in component.iter():
            if "fill" in shape.attrib or "style" in shape.attrib:
                shape.attrib.pop("style", None)
                shape.set("fill", inks.get(component.attrib["id"].split("-")[0], "#0000ff"))
    for shape in root.iter():
        if float(shape.get("fill-opacity", 1)) * float(shape.get("opacity", 1)) < 0.5:
            shape.set("display", "none")
    inked = _rasterise(ElementTree.tostring(root, "unicode"), size)
    red, green, blue = (np.asarray(band, np.int16) for band in inked.split())
    labels: NDArray[np.uint8] = np.dstack([255 - red - green - blue, red, green, blue]).argmax(-1)
    return labels.astype(np.uint8)


def render_group(number: int, size: int, masks: bool = True) -> list[Example]:
    """Render one group. The same number always gives the same four avatars.

    Without `masks`, the examples say nothing of their parts.
    """
    rng = random.Random(f"slotpaint avatars {number}")
    while True:
        # Members m and m ^ pairing share a part; the three foreground parts each pair them differently.
        pairings = [rng.randint(1, 3), *rng.sample([1, 2, 3], 3)]
        versions = [(draw_part(part, rng), draw_part(part, rng)) for part in PARTS]
        worn = [
            [pair[member not in (0, pairing)] for pair, pairing in zip(versions, pairings, strict=True)]
            for member in range(GROUP_SIZE)
        ]
        members = [{key: value for part in parts for key, value in part.items()} for parts in worn]
        if not any(map(is_withheld, members)):
            break
    examples = []
    for member, options in enumerate(members):
        key = hashlib.sha256(json.dumps(options, sort_keys=True).encode()).hexdigest()[:10]
        relatives = [(member ^ pairing) - member for pairing in pairings]
        absent = [version == ABSENT[part] for part, version in zip(PARTS, worn[member], strict=True)]
        known = (render_labels(options, size), relatives, absent) if masks else ()
        examples.append(Example(key, f"family {number}, member {member}", render(options, size), *known))
    return examples
