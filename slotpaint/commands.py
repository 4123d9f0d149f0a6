"""`slotpaint replace`, `compose`, `complete`, `decompose` and `cutout`: the routes' work, on files and folders."""

import dataclasses
import json
import random
import re
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

import slotpaint
from slotpaint.batch import FORMATS, Job, output_suffix, picture_jobs, run_jobs
from slotpaint.coordinates import Bounds, Point
from slotpaint.editing.adjustments import rgb_of
from slotpaint.editing.cutting import on_page
from slotpaint.editing.references import (
    Adjusted,
    Fill,
    FromConcept,
    FromLibrary,
    FromPicture,
    Placed,
    Reference,
    Selector,
    innermost,
)
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.errors import InputError, NotFound, within
from slotpaint.folders import DEFAULT_MODEL, PHOTOS
from slotpaint.imaging.exporting import check_quality, losses
from slotpaint.imaging.files import read_file
from slotpaint.imaging.inputs import Picture, with_frame
from slotpaint.imaging.pictures import png_bytes
from slotpaint.imaging.sheets import grid, labelled
from slotpaint.library.layers.file import SUBJECT
from slotpaint.model.pretrained.detr import CATEGORIES
from slotpaint.saving import write_whole

NUMBER = r"\s*(-?\d*\.?\d+)\s*"
MOST_COMPARED = 100
SHEET_SIDE = 256
FILL = "fill="
PLACE_FORM = "X,Y in fractions, with any of right=R, down=D, scale=S, flip, behind and colour=C after it or instead"


def _picture(path: Path, frame: Bounds | None) -> Picture:
    return with_frame(read_file(path), frame)


def _point(text: str) -> Point | None:
    point = re.fullmatch(f"{NUMBER},{NUMBER}", text)
    return (float(point[1]), float(point[2])) if point else None


def parse_selector(text: str) -> Selector:
    """Parse a slot's index, a point as `X,Y`, a box as `LEFT,TOP,RIGHT,BOTTOM`, a concept, or `PART,X,Y`."""
    if text.isdecimal():
        return Selector(index=int(text))
    if box := re.fullmatch(",".join([NUMBER] * 4), text):
        return Selector(box=(float(box[1]), float(box[2]), float(box[3]), float(box[4])))
    concept, _, rest = text.partition(",")
    if point := _point(rest):
        return Selector(concept=concept, at=point)
    return Selector(at=point) if (point := _point(text)) else Selector(concept=text)


def _placement(text: str) -> dict[str, Any]:
    """Parse `X,Y,right=R,down=D,scale=S,flip,behind,colour=C`, or any part of it. Any other text gives nothing."""
    words = [word.strip() for word in text.split(",")]
    how: dict[str, Any] = {}
    if point := _point(",".join(words[:2])):
        how["place"] = point
        del words[:2]
    for word in words:
        if number := re.fullmatch(f"(scale|right|down)={NUMBER}", word):
            how[number[1]] = float(number[2])
        elif colour := re.fullmatch("colou?r=(.+)", word):
            how["colour"] = colour[1]
        elif word in ("flip", "behind"):
            how[word] = True
        else:
            return {}
    return how


def _changed(reference: Reference | None, how: dict[str, Any]) -> Reference:
    """Apply what `_placement` parsed. With no reference, it applies to an edit's target."""
    placing = {name: how[name] for name in ("place", "scale", "flip", "behind") if name in how}
    if placing.keys() == how.keys():
        return Placed(reference, **placing)
    shift = (how.get("right", 0), how.get("down", 0)) if how.keys() & {"right", "down"} else None
    adjusted = Adjusted(reference, shift=shift, colour=how.get("colour"))
    return Placed(adjusted, **placing) if placing else adjusted


def _with_shadow(reference: Reference, shadow: bool | None) -> Reference:
    if isinstance(reference, Placed):
        return dataclasses.replace(reference, shadow=shadow)
    return reference if shadow is None else Placed(reference, shadow=shadow)


def _without_place(text: str) -> tuple[str, dict[str, Any]]:
    """Split `SLOT@PLACE` into the slot and its placement. Any other text has none."""
    slot, _, place = text.rpartition("@")
    return (slot, how) if slot and (how := _placement(place)) and not Path(text).exists() else (text, {})


def _at(reference: Reference, text: str) -> Reference:
    """Apply the `@PLACE` that ends `text`, if there is one."""
    return _changed(reference, how) if (how := _without_place(text)[1]) else reference


def _donor(text: str, target: Selector | None = None) -> tuple[Path, Selector] | None:
    """Parse `PATH:SELECTOR`, or a path alone if `target` can select from it. Return None for any other text."""
    text = _without_place(text)[0]
    path, _, selector = text.rpartition(":")
    if Path(text).is_file():
        if target is None:
            raise InputError(text, f"say which slot of this picture, as in {text}:CONCEPT or {text}:0.5,0.2")
        return Path(text), target
    return (Path(path), parse_selector(selector)) if path else None


def parse_slot(studio: Studio, text: str, target: Selector | None = None, frame: Bounds | None = None) -> Reference:
    """Parse a concept, a library id, `fill=COLOUR` or `PATH:SELECTOR`, any of which may end in `@PLACE`.

    `frame` is that of the picture at `PATH`.
    """
    return _at(_unplaced_slot(studio, _without_place(text)[0], target, frame), text)


def _unplaced_slot(studio: Studio, text: str, target: Selector | None, frame: Bounds | None) -> Reference:
    if studio.library.built_in.has_concept(text):
        return FromConcept(text)
    if donor := _donor(text, target):
        return FromPicture(_picture(donor[0], frame), donor[1])
    if text.startswith(FILL):
        return Fill(text.removeprefix(FILL))
    try:
        return FromLibrary(studio.library.slot(text).id or text)
    except NotFound as error:
        if Path(text).is_dir():
            raise InputError(text, f"this is a folder; compose and complete take one as {text}:CONCEPT") from error
        if "@" in text and studio.library.built_in.has_concept(text.partition("@")[0]):
            raise InputError(text, f"a place is @{PLACE_FORM}, such as @0.3,0.7") from error
        concepts = studio.library.built_in.describe_concepts()
        raise InputError(text, f"this is not a file, a library id or a concept ({concepts})") from error


def _load(args: Namespace) -> Studio:
    """With no model given, a target that only a photograph has means `photos`."""
    target = getattr(args, "target", None)
    of_photographs = target in (SUBJECT, *filter(None, CATEGORIES)) or (args.command == "cutout" and target is None)
    name = args.model or (PHOTOS if of_photographs else DEFAULT_MODEL)
    return slotpaint.load(name, data_dir=args.data_dir, device=args.device)


def _donor_files(texts: Sequence[str], target: Selector | None = None) -> list[Path]:
    return [donor[0] for text in texts if (donor := _donor(text, target))]


def _jobs(inputs: Sequence[Path], args: Namespace) -> list[Job]:
    check_quality(args.quality)
    return picture_jobs(inputs, args.out, output_suffix(args.out, args.format))


def _saved(result: Result, job: Job, args: Namespace, recipe: bool = True) -> list[str]:
    result.save(job.output, quality=args.quality, recipe=recipe)
    offered = [f"This style fits: --with {slot.id} --colour '{slot.colour}'" for slot in [result.alternative] if slot]
    return result.warnings + offered + losses(result.image, FORMATS[job.output.suffix[1:].lower()])


def _target(studio: Studio, text: str, args: Namespace) -> Selector:
    with within("--target"):
        target = dataclasses.replace(parse_selector(text), piece=args.piece, alone=args.alone)
        if target.concept not in (None, SUBJECT):
            studio.library.built_in.check_concept(str(target.concept))
    return target


def _compare(args: Namespace) -> int:
    """Try several of the library's slots on each picture: a numbered file for each, or one sheet."""
    if args.count not in range(1, MOST_COMPARED + 1):
        raise InputError("--count", f"say how many slots to compare, from 1 to {MOST_COMPARED}")
    studio = _load(args)
    target = _target(studio, args.target, args) if args.target else Selector(index=0)
    concept = target.concept
    if not concept or args.replacement not in (None, concept) or args.remove or args.move or args.fill:
        raise InputError("--count", "give a concept as the --target, such as hair; its library gives the new slots")
    library = studio.library.holding(concept)
    if not (listed := library.tiles(concept, tag=args.tag)):
        raise InputError("--count", library.notice() or "the library has no such slot")
    jobs = _jobs(args.inputs, args)
    numbered = {
        Job(job.source, job.output.with_stem(f"{job.output.stem}-{rank + 1}")): rank
        for job in jobs
        for rank in range(min(args.count, len(listed)))
    }

    def work(job: Job) -> list[str]:
        picture = _picture(job.source, args.frame)
        suiting = studio.suggest(picture, concept, None, at=target.at, tag=args.tag) if library.has_poses else []
        drawn = random.Random(args.seed).sample(listed, len(listed))
        ids = list(dict.fromkeys(tile.id for tile in (*suiting, *drawn)))[: args.count]
        slots = [Adjusted(FromLibrary(id), colour=args.colour) for id in ids]
        if not args.sheet:
            return _saved(studio.replace(picture, target, slots[numbered[job]], **_options(args)), job, args)
        results = studio.variations(picture, target, slots, preview=SHEET_SIDE, **_options(args))
        cards = [labelled(result.image, id) for result, id in zip(results, ids, strict=True)]
        sheet = grid(cards, size=cards[0].height)
        return _saved(dataclasses.replace(results[0], image=sheet), job, args, recipe=False)

    return run_jobs(jobs if args.sheet else list(numbered), work)


def _options(args: Namespace) -> dict[str, Any]:
    return {"preserve": not args.no_preserve, "seed": args.seed, "temperature": args.temperature}


def replace(args: Namespace) -> int:
    if args.count is not None or args.sheet or args.tag:
        return _compare(args)
    is_given = any(flag is not None for flag in (args.replacement, args.move, args.fill))
    if args.colour is not None:
        if args.remove or not (is_given or args.target):
            raise InputError("--colour", "give a --target to recolour, or a slot --with, and do not --remove it")
        rgb_of(args.colour)
    studio = _load(args)
    target = None if args.target is None else _target(studio, args.target, args)
    replacement = None if args.replacement is None else parse_slot(studio, args.replacement, target, args.donor_frame)
    if args.move is not None:
        if target is None or not (how := _placement(args.move)):
            raise InputError("--move", f"give a --target, and the point that it goes to as {PLACE_FORM}")
        with within("--move"):
            replacement = _changed(None, how)
    if args.fill is not None:
        replacement = Fill(args.fill)

    def work(job: Job) -> list[str]:
        picture = _picture(job.source, args.frame)
        new = replacement
        if isinstance(donor := innermost(new), FromPicture) and target is not None and donor.selector is target:
            new = _at(FromPicture(donor.image, studio.counterpart(picture, target)), args.replacement)
        if args.colour is not None:
            new = Adjusted(new, colour=args.colour)
        if new is not None:
            new = _with_shadow(new, args.shadow)
        return _saved(studio.replace(picture, target, new, **_options(args)), job, args)

    donors = _donor_files([args.replacement], target) if isinstance(innermost(replacement), FromPicture) else []
    return run_jobs(_jobs(args.inputs, args), work, donors)


def cutout(args: Namespace) -> int:
    studio = _load(args)
    target = _target(studio, SUBJECT if args.target is None else args.target, args)
    with_page = partial(on_page, size=args.size, margin=args.margin, colour=args.fill)
    with_page(Image.new("RGBA", (1, 1), "white"))

    def work(job: Job) -> list[str]:
        result = studio.cutout(_picture(job.source, args.frame), target)
        if args.size or args.fill:
            result = dataclasses.replace(result, image=with_page(result.image))
        return _saved(result, job, args, recipe=False)

    return run_jobs(_jobs(args.inputs, args), work)


def compose(args: Namespace) -> int:
    studio = _load(args)
    draw = studio.complete if args.command == "complete" else studio.compose
    folders = {text: donor for text in args.slots if (donor := _donor(text)) and donor[0].is_dir()}
    fixed = {text: parse_slot(studio, text, frame=args.donor_frame) for text in args.slots if text not in folders}
    inputs = list({folder for folder, _ in folders.values()})
    if args.count < 1:
        raise InputError("--count", "must be at least 1")
    if len(inputs) + (args.count > 1) > 1:
        raise InputError("slots", "give one folder or a --count, and not both or several folders")
    seeds = {Path(f"seed-{seed}"): seed for seed in range(args.seed, args.seed + args.count)}

    def work(job: Job) -> list[str]:
        slots = [
            fixed.get(text) or _at(FromPicture(_picture(job.source, args.donor_frame), folders[text][1]), text)
            for text in args.slots
        ]
        slots = [_with_shadow(slot, args.shadow) for slot in slots]
        result = draw(slots, seed=seeds.get(job.source, args.seed), temperature=args.temperature)
        return _saved(result, job, args)

    return run_jobs(_jobs(inputs or list(seeds), args), work, _donor_files(args.slots))


complete = compose


def decompose(args: Namespace) -> int:
    if args.at is not None and not ((point := _point(args.at)) and all(0 <= fraction <= 1 for fraction in point)):
        raise InputError("--at", "give a point as X,Y in fractions of the picture, from 0 to 1")
    studio = _load(args)

    def work(job: Job) -> list[str]:
        result = studio.decompose(_picture(job.source, args.frame), at=_point(args.at or ""), parts=args.parts)
        job.output.mkdir(exist_ok=True)
        files = {job.output / "reconstruction.png": result.png()}
        slots = []
        for index, slot in enumerate(result.slots):
            if slot.mask is not None:
                files[job.output / f"mask-{index}.png"] = png_bytes(slot.mask)
            fields = ("concept", "category", "area", "centre", "vector", "fingerprint")
            slots.append({"index": index} | {field: getattr(slot, field) for field in fields})
            if slot.parent:
                slots[-1]["parent"] = [each.id for each in result.slots].index(slot.parent)
        described = {name: getattr(result, name) for name in ("model", "fingerprint", "warnings", "frame")}
        content = {"version": 1, **described, "slots": slots}
        write_whole(files | {job.output / "slots.json": json.dumps(content).encode() + b"\n"})
        return result.warnings

    return run_jobs(picture_jobs(args.inputs, args.out, suffix=""), work)
