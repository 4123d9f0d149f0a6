"""Measure `photos` on everyday photographs: python benchmarks/objects.py COMMAND --help"""

import json
import random
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage
from serving import subcommands
from transformers import ResNetModel

import slotpaint
from slotpaint import InputError, Selector
from slotpaint.evaluation.cutouts.scores import iou
from slotpaint.imaging.files import pictures_in, read_file
from slotpaint.model.families.cutouts.relations import WORN_OR_RIDDEN
from slotpaint.model.filters import box_around
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD

MAY_COME_ALONG = WORN_OR_RIDDEN | {"cell phone", "cup", "remote", "wine glass"}
WHOLE = 0.75
CASES, COLUMNS, TILE = 24, 8, 250


class Thing(NamedTuple):
    name: str
    mask: np.ndarray
    free: np.ndarray
    """What may be selected with it at no cost."""

    def iou(self, found):
        return (self.mask & found).sum() / (self.mask | (found & ~self.free)).sum()

    @property
    def counts(self):
        return 0.01 < self.mask.mean() < 0.4


def labelled(panoptic, pictures, count):
    """Yield each picture, its things from the largest down, and where any thing or crowd is."""
    stored = json.loads(panoptic.read_bytes())
    names = {kind["id"]: kind["name"] for kind in stored["categories"] if kind["isthing"]}
    for entry in sorted(stored["annotations"], key=lambda entry: entry["file_name"])[:count]:
        red, green, blue = np.moveaxis(np.array(Image.open(panoptic.with_suffix("") / entry["file_name"]), int), -1, 0)
        ids = red | green << 8 | blue << 16
        segments = {each["id"]: each for each in entry["segments_info"] if each["category_id"] in names}
        named = {id: names[each["category_id"]] for id, each in segments.items()}
        gear = np.isin(ids, [id for id in named if named[id] in MAY_COME_ALONG])
        things = [
            Thing(named[id], ids == id, gear & (named[id] == "person")) for id in named if not segments[id]["iscrowd"]
        ]
        picture = Image.open((pictures / entry["file_name"]).with_suffix(".jpg")).convert("RGB")
        yield picture, sorted(things, key=lambda thing: -thing.mask.sum()), np.isin(ids, list(named))


def mask_of(slot, picture):
    return np.asarray(slot.mask.resize(picture.size)) > 127


def score_slots(studio, picture, things, rng):
    slots = studio.open(picture).slots[1:]
    masks = [mask_of(slot, picture) for slot in slots]
    is_piece = [
        [thing.mask[mask].mean() > 0.8 and thing.iou(mask) < 0.5 for thing in things] for mask in masks if mask.any()
    ]
    yield "Fragments in a picture", sum(map(any, is_piece))
    counted = [thing for thing in things if thing.counts]
    for thing in counted:
        ious = [thing.iou(mask) for mask in masks]
        yield "mBO", (best := max(ious, default=0))
        yield "Named rightly", best > 0.5 and slots[ious.index(best)].category == thing.name
        depth = ndimage.distance_transform_edt(np.pad(thing.mask, 1))[1:-1, 1:-1]
        click = Selector(at=tuple((rng.choice(np.argwhere(2 * depth >= depth.max()))[::-1] + 0.5) / picture.size))
        [selected] = studio.select(picture, click).slots
        is_whole = thing.iou(mask_of(selected, picture)) > WHOLE
        yield from (
            (name, is_whole) for name in ["One click", "One click, on a person"][: 1 + (thing.name == "person")]
        )
        if thing is counted[0] and selected.concept == "background":
            yield "Gone", False
        elif thing is counted[0]:
            is_same = (np.asarray(studio.replace(picture, click, None)) == np.asarray(picture)).all(-1)
            yield "Gone", is_same[thing.mask].mean() < 0.1 and is_same[~thing.mask].mean() > 0.6
    if things and things[0].mask.mean() > 0.06:
        main, *others = things
        if 4 * sum((other.mask & ~main.free).sum() for other in others) < main.mask.sum():
            try:
                yield "The subject's IoU", main.iou(mask_of(studio.select(picture, "subject").slots[0], picture))
            except InputError:
                yield "The subject's IoU", 0


@torch.inference_mode()
def texture_distance(resnet, picture, truth, hole):
    """Compare the local strength of ResNet-50's features, over 32 px, in and around a hole."""
    box = box_around(hole, 48)
    pair = torch.from_numpy(np.stack([picture[box], truth[box]])).permute(0, 3, 1, 2) / 255
    stages = resnet((pair - IMAGENET_MEAN) / IMAGENET_STD, output_hidden_states=True).hidden_states
    total = 0
    for features, window in zip(stages[1:], (8, 4, 2), strict=False):
        pool = torch.nn.AvgPool2d(window, 1)
        filled, true = pool(features**2).sqrt()
        inside = torch.nn.functional.adaptive_avg_pool2d(torch.from_numpy(hole[box])[None].float(), features.shape[2:])
        total += np.average((filled - true).norm(dim=0) / true.norm(dim=0), weights=pool(inside)[0])
    return total


def score_fill(studio, resnet, picture, taken, sticker, rng):
    """Paste an RGBA thing where nothing stands, box it and remove it."""
    zoom = np.sqrt(rng.uniform(0.02, 0.05) * taken.size / np.count_nonzero(sticker[..., 3]))
    sticker = cv2.resize(sticker, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    solid = sticker[..., 3] > 127
    if (np.add(solid.shape, 20) >= taken.shape).any():
        return
    overlaps = cv2.matchTemplate(np.float32(ndimage.maximum_filter(taken, 21)), np.float32(solid), cv2.TM_CCORR)
    if not len(free := np.argwhere(overlaps[10:-10, 10:-10] < 0.5)):
        return
    top, left = rng.choice(free) + 10
    hole, truth, pasted = np.zeros_like(taken), np.array(picture), np.array(picture)
    hole[top : top + len(solid), left : left + solid.shape[1]] = solid
    pasted[hole] = sticker[solid, :3]
    box = np.divide([left, top, left + solid.shape[1], top + len(solid)], picture.size * 2)
    ours = np.asarray(studio.replace(pasted, Selector(box=tuple(box)), None))
    telea = cv2.inpaint(pasted, np.uint8(ndimage.maximum_filter(hole, 5)), 5, cv2.INPAINT_TELEA)
    yield "The fill's distance", texture_distance(resnet, ours, truth, hole)
    yield "Baseline, that of Telea's fill", texture_distance(resnet, telea, truth, hole)


def scores(panoptic: Path, pictures: Path, *, count=64):
    """Score the first pictures by name against COCO's panoptic masks, which are in the folder named as the JSON is."""
    studio, resnet = slotpaint.load("photos"), ResNetModel.from_pretrained("microsoft/resnet-50").eval()
    rng = np.random.default_rng(0)
    figures = defaultdict(list)
    sticker = None
    for picture, things, taken in labelled(panoptic, pictures, count):
        fills = () if sticker is None else score_fill(studio, resnet, picture, taken, sticker, rng)
        for name, value in (*score_slots(studio, picture, things, rng), *fills):
            figures[name].append(value)
        mask = next((thing.mask for thing in things if thing.counts), None)
        sticker = None if mask is None else np.dstack([picture, mask * np.uint8(255)])[box_around(mask)]
    for name, values in sorted(figures.items()):
        print(f"{name}: {np.mean(values):.3f}, of {len(values)}")


def heads(folder: Path, *, count=100, sheet: Path | None = None):
    """Score the largest person's slot in the first close portraits of a folder with `images/` and `masks/`."""
    studio, ious, overlays = slotpaint.load("photos"), [], []
    for file in pictures_in(folder / "images")[:count]:
        truth = np.asarray(Image.open(folder / "masks" / f"{file.stem}.png")) > 0
        opened = studio.open(file)
        people = [slot for slot in opened.slots if slot.category == "person"]
        found = mask_of(max(people, key=lambda slot: slot.area), opened.image) if people else np.zeros_like(truth)
        ious.append(iou(found, truth))
        overlays.append(opened.overlay())
    print(
        f"The person's IoU is {np.mean(ious):.3f}, and is above {WHOLE} in {np.greater(ious, WHOLE).sum()} of {count}."
    )
    if sheet:
        slotpaint.grid([overlays[number] for number in np.argsort(ious)[:CASES]], COLUMNS, TILE).save(sheet)


def removal(studio, picture):
    slots = studio.open(picture).slots
    people = [slot for slot in slots if slot.category == "person" and 0.01 < slot.area < 0.25]
    if not people:
        return None
    person = max(people, key=lambda slot: slot.area)
    result = studio.replace(picture, slotpaint.Selector(index=slots.index(person)), None).image
    box = ((np.array(person.bounds) + np.array([-1, -1, 1, 1]) / 5).clip(0, 1) * (picture.size * 2)).tolist()
    return picture.crop(box), result.crop(box)


def cutout(studio, picture):
    return picture, studio.replace(picture, None, slotpaint.Fill("white")).image


EDITS = {"removals": removal, "cutouts": cutout}


def sheet(kind: EDITS, seed: int, out: Path, *folders: Path):
    """Draw 24 edits, to count faults by eye. Each folder gives an equal share, in an order shuffled by the seed.

    `removals` takes out the largest person who takes between 1% and 25% of a picture, and `cutouts` puts the subject
    on white.
    """
    studio = slotpaint.load("photos")
    tiles = []
    for folder in folders:
        files = sorted(pictures_in(folder))
        random.Random(seed).shuffle(files)
        pairs = filter(None, (EDITS[kind](studio, read_file(file)) for file in files))
        tiles += [tile for pair in islice(pairs, CASES // len(folders)) for tile in pair]
    page = Image.new("RGB", (COLUMNS * TILE, 2 * CASES // COLUMNS * TILE))
    for number, tile in enumerate(tiles):
        page.paste(ImageOps.pad(tile, (TILE, TILE)), (number % COLUMNS * TILE, number // COLUMNS * TILE))
    page.save(out)


if __name__ == "__main__":
    subcommands(__doc__, scores, heads, sheet)
