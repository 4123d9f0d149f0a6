"""Measure a studio on real pictures, and draw contact sheets of its edits."""

import csv
import json
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from slotpaint.editing.references import Placed, Selector
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.evaluation.cutouts import scores
from slotpaint.evaluation.cutouts.scores import Mask
from slotpaint.evaluation.synthetic.solids import random_solid
from slotpaint.events import track
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.stored import reporting_damage

SHOWN = 8
PHOTO_SIDE = 640
# A pasted object's longer side, as a share of the photograph's shorter one.
PASTED_SIZES = (0.2, 0.45)
TELEA_RADIUS = 3
# What a removal changes further than this many of the object's sides from its box does not concern it.
CONCERNED = 1.5


class Measured(NamedTuple):
    figures: dict[str, float]
    rows: dict[str, list[Image.Image]]
    """A contact sheet of the first cases, by each row's title."""


def _object_masks(opened: Result) -> list[Mask]:
    size = opened.image.size
    return [
        np.asarray(slot.mask.resize(size, Image.Resampling.BILINEAR)) > 127
        for slot in opened.slots
        if slot.centre and slot.mask
    ]


def _outlined(opened: Result) -> Image.Image:
    pixels = np.array(on_white(opened.image))
    for mask in _object_masks(opened):
        pixels[mask & ~ndimage.binary_erosion(mask)] = 255
    return Image.fromarray(pixels)


def _edits(
    studio: Studio, pictures: Sequence[Result], rng: random.Random, stacked: bool
) -> dict[str, list[Image.Image]]:
    """Edit each picture's largest object, and rebuild its scene or tower from the other pictures' objects."""
    pool = [slot for opened in pictures for slot in opened.slots if slot.centre]
    rows = defaultdict[str, list[Image.Image]](list)
    for opened in [opened for opened in pictures if len(opened.slots) > 1][:SHOWN]:
        background, *objects = opened.slots
        target = Selector(index=opened.slots.index(largest := max(objects, key=lambda slot: slot.area or 0)))
        x, y = largest.centre or (0, 0)
        donors = [slot for slot in pool if slot.image is not background.image] or pool
        rebuilt = [Placed(rng.choice(donors), fit=slot.bounds) for slot in (objects[::-1] if stacked else objects)]
        results = {
            "The largest removed": studio.replace(opened.image, target, None),
            "Moved": studio.move(opened.image, target, (x + (0.25 if x < 0.5 else -0.25), max(y, 0.7))),
            "Replaced": studio.replace(opened.image, target, rng.choice(donors)),
            "Built from other pictures' objects": studio.compose([background, *rebuilt]),
        }
        rows["Its slots"].append(_outlined(opened))
        for title, result in results.items():
            rows[title].append(result.image)
    return rows


def _annotated(
    field: str, folder: Path, read: Callable[[], list[tuple[Path, Any]]], count: int
) -> list[tuple[Path, Any]]:
    """Return the last `count` pictures of a data set, each with its truth. The first ones are for tuning."""
    with reporting_damage(field, folder, "; it must be laid out as `slotpaint evaluate --help` says"):
        if not (cases := read()):
            raise ValueError("it has no pictures")
    return cases[-count:]


def measure_clevr(studio: Studio, folder: Path, count: int, rng: random.Random) -> Measured:
    def read() -> list[tuple[Path, Any]]:
        scenes = (json.loads(file.read_bytes()) for file in sorted(folder.glob("scenes/*.json")))
        return [
            (
                folder / "images" / scene["image_filename"],
                [tuple(each["pixel_coords"][:2]) for each in scene["objects"]],
            )
            for scene in scenes
        ]

    cases = _annotated("clevr", folder, read, count)
    pictures = [studio.open(read_file(file)) for file, _ in track(cases, "CLEVR")]
    matches = (
        scores.match_centres(_object_masks(opened), centres)
        for opened, (_, centres) in zip(pictures, cases, strict=True)
    )
    own, stray = map(sum, zip(*matches, strict=True))
    figures = {
        "pictures": len(cases),
        "own_slot": own / sum(len(centres) for _, centres in cases),
        "stray_slots": stray / len(cases),
    }
    return Measured(figures, _edits(studio, pictures[:SHOWN], rng, stacked=False))


def measure_shapestacks(studio: Studio, folder: Path, count: int, rng: random.Random) -> Measured:
    def read() -> list[tuple[Path, Any]]:
        rows = csv.DictReader((folder / "train.csv").read_text("utf-8-sig").splitlines())
        return [(folder / "train" / f"{row['id']}.jpg", int(row["total_height"])) for row in rows]

    cases = _annotated("shapestacks", folder, read, count)
    pictures = [studio.open(read_file(file)) for file, _ in track(cases, "ShapeStacks")]
    right = [
        scores.tower_height(_object_masks(opened)) == height
        for opened, (_, height) in zip(pictures, cases, strict=True)
    ]
    return Measured(
        {"pictures": len(cases), "counted_rightly": float(np.mean(right))},
        _edits(studio, pictures[:SHOWN], rng, stacked=True),
    )


def pasted(photograph: Image.Image, sticker: Image.Image, rng: random.Random) -> tuple[Image.Image, Mask]:
    """Paste an RGBA object at a random size and place. Return the picture, and the object's mask."""
    side = max(round(min(photograph.size) * rng.uniform(*PASTED_SIZES)), 1)
    sticker = ImageOps.contain(sticker.crop(sticker.getbbox()), (side, side), Image.Resampling.LANCZOS)
    layer = Image.new("RGBA", photograph.size)
    layer.paste(
        sticker, (rng.randint(0, photograph.width - sticker.width), rng.randint(0, photograph.height - sticker.height))
    )
    return Image.composite(layer.convert("RGB"), photograph, layer), np.asarray(layer.getchannel("A")) > 127


def measure_pasted(studio: Studio, files: Sequence[Path], stickers: Sequence[Path], rng: random.Random) -> Measured:
    """Click once on an object that is pasted into each photograph, and then remove it."""
    found = defaultdict[str, list[float]](list)
    rows = defaultdict[str, list[Image.Image]](list)
    for file in track(files, "Pasted objects"):
        photograph = shrink(on_white(read_file(file)), PHOTO_SIDE)
        sticker = read_file(rng.choice(stickers)).convert("RGBA") if stickers else random_solid(rng)
        picture, mask = pasted(photograph, sticker, rng)
        row, column = divmod(int(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax()), picture.width)
        click = Selector(at=((column + 0.5) / picture.width, (row + 0.5) / picture.height))
        cut = studio.cutout(picture, click).image
        removed = np.asarray(on_white(studio.replace(picture, click, None).image))
        truth = np.asarray(photograph)
        # Telea's fill is given the true outline, with the rim that is mixed with the object.
        hole = ndimage.binary_dilation(mask, iterations=2).astype(np.uint8)
        telea = cv2.inpaint(np.asarray(picture), hole, TELEA_RADIUS, cv2.INPAINT_TELEA)
        far = ndimage.distance_transform_edt(~mask) > CONCERNED * max(np.ptp(np.argwhere(mask), axis=0))
        found["iou"].append(scores.iou(np.asarray(cut.getchannel("A")) > 127, mask))
        found["untouched"].append(np.array_equal(removed[far], truth[far]))
        for name, filled in {"removal": removed, "telea": telea, "truth": truth}.items():
            found[f"{name}_sharpness"].append(scores.sharpness(filled, mask))
            found[f"{name}_psnr"].append(scores.psnr_inside(filled, truth, mask))
        if len(found["iou"]) <= SHOWN:
            shown = {
                "Pasted": picture,
                "One click": on_white(cut),
                "Removed": Image.fromarray(removed),
                "Telea": Image.fromarray(telea),
                "The truth": photograph,
            }
            for title, image in shown.items():
                rows[title].append(image)
    del found["truth_psnr"]
    figures = {name: float(np.median(values) if "sharp" in name else np.mean(values)) for name, values in found.items()}
    return Measured({"pictures": len(files)} | figures, rows)
