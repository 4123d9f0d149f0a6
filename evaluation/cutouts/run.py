"""`slotpaint evaluate` for a model that cuts objects out: its measures on real pictures, and its report."""

import csv
import json
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from slotpaint.editing.references import Placed, Selector
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.errors import InputError
from slotpaint.evaluation.cutouts import scores
from slotpaint.evaluation.cutouts.scores import Mask
from slotpaint.evaluation.evaluator import Figures
from slotpaint.evaluation.report import about, write_pages
from slotpaint.evaluation.synthetic.fresh import random_solid
from slotpaint.events import track
from slotpaint.imaging.files import pictures_in, read_file
from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.stored import reporting_damage

SHOWN = 8
PHOTO_SIDE = 640
# A pasted object's longer side, as a share of the photograph's shorter one.
PASTED_SIZES = (0.2, 0.45)
TELEA_RADIUS = 3
# What a removal changes further than this many of the object's sides from its box does not concern it.
CONCERNED = 1.5
USUAL_PICTURES = 70
Folder = str | os.PathLike[str] | None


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


def _annotated(field: str, folder: Path, cases: Iterable[tuple[Path, Any]], count: int) -> dict[Path, Any]:
    """Return the truth of the last `count` pictures of a data set. The first ones are for tuning."""
    with reporting_damage(field, folder, "; it must be laid out as `slotpaint evaluate --help` says"):
        if not (listed := list(cases)):
            raise ValueError("it has no pictures")
    return dict(listed[-count:])


def _clevr_centres(folder: Path) -> Iterator[tuple[Path, Any]]:
    for scene in (json.loads(file.read_bytes()) for file in sorted(folder.glob("scenes/*.json"))):
        yield folder / "images" / scene["image_filename"], [each["pixel_coords"][:2] for each in scene["objects"]]


def _tower_heights(folder: Path) -> Iterator[tuple[Path, Any]]:
    for row in csv.DictReader((folder / "train.csv").read_text("utf-8-sig").splitlines()):
        yield folder / "train" / f"{row['id']}.jpg", int(row["total_height"])


def measure_clevr(studio: Studio, folder: Path, count: int, rng: random.Random) -> Measured:
    centres = _annotated("clevr", folder, _clevr_centres(folder), count)
    pictures = [studio.open(read_file(file)) for file in track(centres, "CLEVR")]
    own, stray = np.sum(list(map(scores.match_centres, map(_object_masks, pictures), centres.values())), 0).tolist()
    figures = {"own_slot": own / sum(map(len, centres.values())), "stray_slots": stray / len(pictures)}
    return Measured({"pictures": len(pictures)} | figures, _edits(studio, pictures[:SHOWN], rng, stacked=False))


def measure_shapestacks(studio: Studio, folder: Path, count: int, rng: random.Random) -> Measured:
    heights = _annotated("shapestacks", folder, _tower_heights(folder), count)
    pictures = [studio.open(read_file(file)) for file in track(heights, "ShapeStacks")]
    right = np.equal([scores.tower_height(_object_masks(opened)) for opened in pictures], list(heights.values()))
    figures = {"pictures": len(pictures), "counted_rightly": float(right.mean())}
    return Measured(figures, _edits(studio, pictures[:SHOWN], rng, stacked=True))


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


def _pictures(field: str, folder: Folder) -> list[Path]:
    if not (files := pictures_in(Path(folder or "").expanduser())):
        raise InputError(field, f"{folder} is not a folder with pictures in it")
    return sorted(files, key=lambda file: file.name)


def evaluate_cutouts(
    studio: Studio,
    out: Path,
    count: int | None,
    seed: int,
    *,
    images: Folder,
    objects: Folder,
    clevr: Folder,
    shapestacks: Folder,
) -> Figures:
    """Take each measure whose data is given, on its last `count` pictures."""
    if images is None and clevr is None and shapestacks is None:
        raise InputError("images", "name a folder of photographs to paste objects into, or --clevr or --shapestacks")
    start = time.monotonic()
    count = count or USUAL_PICTURES
    photographs = _pictures("images", images)[-count:] if images else []
    stickers = _pictures("objects", objects) if objects else []
    measured: dict[str, Measured] = {}
    for key, folder, measure in (("clevr", clevr, measure_clevr), ("shapestacks", shapestacks, measure_shapestacks)):
        if folder:
            measured[key] = measure(studio, Path(folder).expanduser(), count, random.Random(seed))
    if photographs:
        measured["pasted"] = measure_pasted(studio, photographs, stickers, random.Random(seed))
    shuffled = [studio.shuffle(seed=seed + number).image for number in range(SHOWN)]
    model = about(studio) | {name: each.figures for name, each in measured.items()}
    report = {"seed": seed, "models": [model], "notes": [], "seconds": round(time.monotonic() - start, 1)}
    return write_pages(out, report, "cutouts/report.html", measured=measured, shuffled=shuffled)
