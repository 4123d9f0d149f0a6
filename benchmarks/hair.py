"""Measure hair swaps in photographs: python benchmarks/hair.py COMMAND --help

A FOLDER has `images/` and `masks/` as CelebAMask-HQ has, at 512 px.
"""

import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from scipy import ndimage
from serving import subcommands

import slotpaint
from slotpaint import FromLibrary, FromPicture
from slotpaint.folders import SHIPPED
from slotpaint.imaging.pictures import to_tensor
from slotpaint.imaging.sheets import labelled
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.families.portraits.layout import to_tokens
from slotpaint.model.families.portraits.settings import CELLS
from slotpaint.model.filters import fill
from slotpaint.model.portraits import HAIR, PartsPrompt
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD, Backbone
from slotpaint.model.pretrained.downloads import backbone_folder

SIDE = 512
RESNET = "microsoft/resnet-50"
LABELS = {"wall": (0,), "hair": (13, 14), "eyes": (4, 5), "nose": (2,), "mouth": (10, 11, 12)}
WALL, SKIN, GLASSES, HAIR_LABEL, HAT = 0, 1, 3, 13, 14
KEPT_DECIBELS = 35
# The labels of the glasses, and of each eye, brow and ear. One is judged if it has so many pixels.
FEATURES, FEATURE_PIXELS, FEATURE_DECIBELS = range(3, 10), 60, 30
# A region with less of the picture than this is not judged.
LEAST_AREA = 0.01
ABLATION_CASES, LEAST_PIXELS = 96, 2000
FIRST_SUGGESTIONS = 3
PREVIEW_SIDE = 192


def masks_of(file):
    labels = np.asarray(Image.open(file.parents[1] / "masks" / f"{file.stem}.png"))
    return {part: np.isin(labels, numbers) for part, numbers in LABELS.items()}


def gaze(file):
    """The nose's mean column, which tells where an aligned face looks."""
    columns = masks_of(file)["nose"].nonzero()[1]
    return columns.mean() if columns.size else SIDE / 2


def core(mask, pixels):
    return ndimage.minimum_filter(mask, 2 * pixels + 1)


def as_floats(image):
    return np.asarray(image.convert("RGB"), np.float32) / 255


def face_kept(result, before, own, new_hair):
    uncovered = core(~own["hair"], 8) & core(~new_hair, 24)
    features = [own[part] & uncovered for part in ("eyes", "nose", "mouth")]
    return all(np.square(result - before)[at].mean() < 10 ** (-KEPT_DECIBELS / 10) for at in features if at.any())


def features_kept(result, before, file, new_hair):
    """Whether each feature that shows is the picture's own, right up to the old hair."""
    labels, errors = np.asarray(Image.open(file.parents[1] / "masks" / f"{file.stem}.png")), np.square(result - before)
    shown = [core(labels == label, 2) & core(~new_hair, 24) for label in FEATURES]
    return all(errors[at].mean() < 10 ** (-FEATURE_DECIBELS / 10) for at in shown if at.sum() > FEATURE_PIXELS)


def hair_taken(result, before, donor, new_hair):
    """Whether, where the two differ, the colours of the new hair are far nearer to the donor's than to the old."""
    result, before, donor = (ndimage.gaussian_filter(image, (8, 8, 0)) for image in (result, before, donor))
    judged = core(new_hair, 12) & (np.abs(before - donor).mean(-1) > 0.1)
    if judged.mean() < LEAST_AREA:
        return True
    return np.abs(result - donor)[judged].mean() < 0.6 * np.abs(result - before)[judged].mean()


def old_hair_gone(result, before, old_hair, new_hair):
    bared = core(old_hair, 4) & core(~new_hair, 16)
    return bared.mean() < LEAST_AREA or (np.abs(result - before).max(-1) < 0.008)[bared].mean() < 0.2


class Wall:
    """Tilts a photograph and puts it off-centre on a plain wall, and takes a picture of that wall back."""

    def __init__(self, rng):
        self.size = tuple(rng.randint(700, 1100) for _ in range(2))
        self.corner = tuple(rng.randint(90, side - SIDE - 90) for side in self.size)
        self.turn = {"resample": Image.Resampling.BICUBIC, "center": [at + SIDE // 2 for at in self.corner]}
        self.degrees = rng.uniform(-20, 20)

    def hang(self, photograph, its_wall):
        shown = np.asarray(photograph)[its_wall]
        colour = tuple(np.median(shown, 0).astype(int).tolist()) if len(shown) else (128, 128, 128)
        wall = Image.new("RGB", self.size, colour)
        wall.paste(photograph, self.corner)
        return wall.rotate(self.degrees, fillcolor=colour, **self.turn)

    def take_down(self, picture):
        left, top = self.corner
        return picture.resize(self.size).rotate(-self.degrees, **self.turn).crop((left, top, left + SIDE, top + SIDE))


def plain_paste(file, donor_file):
    """Fill the old hair with the nearest other pixel, and lay the donor's over it, both by their true masks."""
    picture, donor = (np.asarray(Image.open(each).convert("RGB")) for each in (file, donor_file))
    nearest = ndimage.distance_transform_edt(masks_of(file)["hair"], return_distances=False, return_indices=True)
    return Image.fromarray(np.where(masks_of(donor_file)["hair"][..., None], donor, picture[tuple(nearest)]))


@torch.inference_mode()
def realism(results, pasted, real):
    """The kernel distance of the results' ResNet-50 features from the real ones', over that of the plain pastes."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network = transformers.ResNetModel.from_pretrained(RESNET)

    def features(picture):
        small = to_tensor(picture.convert("RGB").resize((224, 224), Image.Resampling.LANCZOS))
        return network(((small - IMAGENET_MEAN) / IMAGENET_STD)[None]).pooler_output.flatten().double()

    def mean_kernel(a, b):
        kernel = (a @ b.T / a.shape[1] + 1) ** 3
        return float(kernel[~torch.eye(len(a), dtype=bool)].mean() if a is b else kernel.mean())

    *fakes, real = (torch.stack([features(picture) for picture in each]) for each in (results, pasted, real))
    ours, plain = (mean_kernel(fake, fake) + mean_kernel(real, real) - 2 * mean_kernel(fake, real) for fake in fakes)
    return ours / plain


def judge(studio, file, donor_file, rng=None):
    """Return the swap's scores, and its picture. With `rng`, both photographs are loosely framed."""
    picture, donor = (Image.open(each).convert("RGB") for each in (file, donor_file))
    own, theirs = masks_of(file), masks_of(donor_file)
    new_hair = theirs["hair"]
    wall = Wall(rng) if rng else None
    upload, given = (
        (wall.hang(picture, own["wall"]), Wall(rng).hang(donor, theirs["wall"])) if wall else (picture, donor)
    )

    def aligned(image):
        return as_floats(wall.take_down(image) if wall else image.resize((SIDE, SIDE)))

    result = aligned(studio.replace(upload, "hair", slotpaint.FromPicture(given, "hair")).image)
    before = aligned(upload)
    scores = {
        "face kept": face_kept(result, before, own, new_hair),
        "hair taken": hair_taken(result, before, as_floats(donor), new_hair),
        "old hair gone": old_hair_gone(result, before, own["hair"], new_hair),
    }
    masks = [aligned(slot.mask)[..., 0] for slot in studio.decompose(upload).slots if slot.concept == "hair"]
    found = sum(masks, np.zeros((SIDE, SIDE))) > 0.5
    iou = (found & own["hair"]).sum() / (found | own["hair"]).sum() if own["hair"].mean() >= LEAST_AREA else np.nan
    scores |= {"right": all(scores.values()), "hair IoU": iou}
    scores["features kept"] = features_kept(result, before, file, new_hair)
    return scores, Image.fromarray((255 * result).round().astype(np.uint8))


def alike_pairs(folder, count, rng):
    """Return pairs of files that look the same way, and as many others."""
    files = sorted((folder / "images").iterdir())[: 3 * count]
    pairs = list(zip(sorted(files[0::3], key=gaze), sorted(files[1::3], key=gaze), strict=False))
    return rng.sample(pairs, len(pairs)), files[2::3]


def means(scores):
    return {name: np.nanmean([each[name] for each in scores]) for name in scores[0]}


def swaps(folder: Path, *, model="portraits", cases=150, loose=False):
    """Score swaps between real photographs, by their true masks.

    The faces are aligned, so between two people who look the same way, the donor's true mask says where the new hair
    belongs. Each case takes three photographs, in name order: a picture, a donor, and a real one to measure realism
    against. With --loose, the photographs are tilted and put off-centre on a wall.
    """
    if cases < 2:
        sys.exit("Realism needs at least two cases.")
    rng = random.Random(0)
    pairs, others = alike_pairs(folder, cases, rng)
    studio = slotpaint.load(model, device="cpu")
    scores, results = zip(*(judge(studio, *pair, rng if loose else None) for pair in pairs), strict=True)
    pasted = (plain_paste(*pair) for pair in pairs)
    figures = means(scores) | {"realism": realism(results, pasted, map(Image.open, others))}
    print(f"{len(scores)} cases", *(f"{name} {value:.3f}" for name, value in figures.items()), sep=", ")


def skin_tone(lightness, yellow):
    """By the individual typology angle, with its six usual bands merged in pairs."""
    angle = np.degrees(np.arctan2(lightness - 50, yellow))
    return "light" if angle > 41 else "medium" if angle > 10 else "dark"


def hair_colour(lightness, red, yellow):
    if lightness < 15:
        return "black"
    if lightness > 30 and np.hypot(red, yellow) < 9:
        return "grey"
    return "red" if red > 14 and red > 0.8 * yellow else "blond" if lightness > 42 else "brown"


def groups(picture, labels):
    lab = cv2.cvtColor(np.asarray(picture, np.float32) / 255, cv2.COLOR_RGB2LAB)
    colour = {part: np.median(lab[labels == part], 0) for part in (WALL, SKIN, HAIR_LABEL) if (labels == part).any()}
    yield f"Skin: {skin_tone(*colour[SKIN][::2])}"
    if HAIR_LABEL in colour:
        yield f"Hair: {hair_colour(*colour[HAIR_LABEL])}"
        if WALL in colour and max(colour[WALL][0], colour[HAIR_LABEL][0]) < 20:
            yield "With dark hair on a dark wall"
    yield from (f"With {name}" for name, part in (("a hat", HAT), ("glasses", GLASSES)) if (labels == part).any())


def masks(folder: Path):
    """Give the hair's IoU by skin tone, hair colour and hard case, on the first 500 photographs.

    The groups are computed from the true masks and the pixels, so they follow the light as well as the person.
    """
    studio = slotpaint.load("portraits")
    overlaps = defaultdict(list)
    bald = []
    faceless = 0
    for path in sorted((folder / "images").iterdir())[:500]:
        picture = Image.open(path)
        labels = np.asarray(Image.open(folder / "masks" / f"{path.stem}.png"))
        truth = np.isin(labels, (HAIR_LABEL, HAT))
        found = np.zeros(labels.shape, bool)
        try:
            for slot in studio.decompose(picture).slots:
                found |= (np.asarray(slot.mask.resize(picture.size)) > 127) & (slot.concept == "hair")
        except slotpaint.InputError:
            faceless += 1
        if truth.mean() < LEAST_AREA:
            bald.append(found.mean())
            continue
        for group in ("All", *groups(picture, labels)):
            overlaps[group].append((found & truth).sum() / (found | truth).sum())
    for group, values in sorted(overlaps.items()):
        print(f"{group}: {np.mean(values):.3f} on {len(values)}")
    print(f"Share of the picture called hair, on {len(bald)} bald heads:", np.sort(bald).round(3))
    print(f"No face was found in {faceless}, which score 0.")


def sheet(out: Path, *pictures: Path, model="portraits", any_donor=False):
    """Draw 48 swaps in seed order: the picture, the donor and the result. Print the seeds that are warned of.

    The donor is one of the library's first suggestions, or with --any-donor any of the other pictures.
    """
    studio, cells = slotpaint.load(model), []
    paths = random.Random(0).sample(sorted(pictures), len(pictures))
    for seed in range(48):
        path, rng = paths[seed % len(paths)], random.Random(seed)
        cells.append(cell := Image.new("RGB", (384, 256)))
        try:
            if any_donor:
                new = FromPicture(donor := Image.open(rng.choice([each for each in paths if each != path])), "hair")
            else:
                new = FromLibrary(rng.choice(studio.suggest(path, "hair", FIRST_SUGGESTIONS)).id)
                donor = studio.library.thumbnail(new.id)
            result = studio.replace(path, "hair", new)
        except slotpaint.InputError as error:
            print(f"Seed {seed} is left black: {error}")
            continue
        if result.warnings:
            print(seed, *result.warnings)
        shown = (Image.open(path), 128, (0, 0)), (donor, 128, (0, 128)), (result.image, 256, (128, 0))
        for image, side, corner in shown:
            cell.paste(ImageOps.pad(image.convert("RGB"), (side, side)), corner)
    Image.fromarray(np.vstack([np.hstack(cells[start : start + 4]) for start in range(0, 48, 4)])).save(out)


def sketch_alone(model, prompts):
    return condition_on(model, prompts).bias.argmax(-1)


def nearest_part(model, prompts):
    """With no decoder, each hidden cell goes to the parts that show around it."""
    maps = prompts[0].slots[: model.settings.slots, 1:].T.reshape(CELLS, CELLS, -1).numpy().copy()
    hair = maps[..., HAIR] > 0.5
    maps[..., HAIR] = 0
    return to_tokens(torch.from_numpy(np.where(hair, HAIR, fill(maps, maps.sum(-1) > 0.5).argmax(-1)))[None])


def unpainted(swap):
    return swap.drafted


def ablation(*paths: Path):
    """Measure what the layout decoder and the painter add to the same pipeline without them.

    Each picture is given another's longer hair. The result is read afresh, and given the first hair back, so the
    picture itself is the truth. Scores are over what the longer hair covered and the picture's own did not.
    """
    folder = SHIPPED / "portraits"
    device = torch.device("cpu")
    rng = random.Random(0)
    model = load_parts_model(folder, read_checkpoint(folder), device)
    backbone = Backbone(backbone_folder(model.pretrained), device)
    variants = {
        "All of it": (decode, model.paint),
        "No transformer, only its sketch": (sketch_alone, model.paint),
        "No layout decoder": (nearest_part, model.paint),
        "No painter": (decode, unpainted),
        "Neither": (nearest_part, unpainted),
    }

    def read(pixels):
        return model.encode(backbone, pixels, model.detect(backbone, pixels))

    def swap(base, donor, decoder=decode):
        prompt = [donor if part == HAIR else base for part in range(model.settings.slots)]
        [code] = model.generate([PartsPrompt(base, prompt)], decoder)
        return model.render(code)

    people = [read(np.array(Image.open(path).convert("RGB").resize((SIDE, SIDE)))) for path in sorted(paths)]
    people.sort(key=lambda person: person.masks[..., HAIR].sum() / person.subject_crop.size**2)
    third = len(people) // 3
    scores = []
    pairs = [(short, long) for short in people[: 2 * third] for long in people[-third:]]
    for short, long in rng.sample(pairs, len(pairs)):
        covered = swap(short, long)
        scored = (covered.masks[..., HAIR] > 127) & (short.masks[..., HAIR] < 25)
        if scored.sum() < LEAST_PIXELS:
            continue
        base = read(covered.pixels)
        row = []
        for decoder, paint in variants.values():
            with patch.object(model, "paint", paint):
                back = swap(base, short, decoder)
            error = np.square((back.pixels[scored].astype(float) - short.pixels[scored]) / 255).mean()
            row.append((100 * (back.masks.argmax(-1) == short.masks.argmax(-1))[scored].mean(), -10 * np.log10(error)))
        scores.append(row)
        if len(scores) == ABLATION_CASES:
            break
    scores = np.array(scores)
    spreads = (scores - scores[:, :1]).std(0) / np.sqrt(len(scores))
    print(f"{len(scores)} cases. After ± is the standard error of the difference from the first row.")
    for name, (right, psnr), (a, b) in zip(variants, scores.mean(0), spreads, strict=True):
        print(f"{name}: {right:.1f}% ± {a:.1f} of pixels in the right part, {psnr:.2f} ± {b:.2f} dB")


def previews(studio, picture, tiles):
    return studio.variations(picture, "hair", [FromLibrary(tile.id) for tile in tiles], preview=PREVIEW_SIDE)


def dozens(studio, pictures):
    """The head has been read when the clock starts, and the donors have not."""
    figures = []
    for picture in pictures:
        tiles = studio.suggest(picture)
        start = np.array([time.perf_counter(), time.process_time()])
        drawn = previews(studio, picture, tiles)
        kinds = [{tile.tags[0] for tile in tiles}, {tile.colour for tile in tiles}, {(t.tags, t.colour) for t in tiles}]
        figures.append([*([time.perf_counter(), time.process_time()] - start), *map(len, kinds)])
        yield from (labelled(r.image, " ".join([t.colour, *t.tags])) for r, t in zip(drawn, tiles, strict=True))
    print("Medians of seconds, CPU seconds, lengths, colours and different styles:", np.median(figures, 0).round(2))


def library(studio, pictures):
    tiles = studio.library.tiles("hair")
    for tile in tiles:
        yield from (labelled(previews(studio, picture, [tile])[0].image, tile.id) for picture in pictures)


def warnings(studio, pictures):
    for seed in range(48):
        picture, donor = random.Random(seed).sample(sorted(pictures), 2)
        result = studio.replace(picture, "hair", FromPicture(donor, "hair"))
        print(seed, *result.warnings)
        yield labelled(result.image.resize((PREVIEW_SIDE, PREVIEW_SIDE)), f"{seed}{' warned' * bool(result.warnings)}")


STYLE_SHEETS = {kind.__name__: kind for kind in (dozens, library, warnings)}


def styles(kind: STYLE_SHEETS, out: Path, *pictures: Path):
    """Draw previews: each head's first dozen suggestions with their time, the whole library, or swaps with warnings."""
    cards = list(STYLE_SHEETS[kind](slotpaint.load("portraits"), pictures))
    slotpaint.grid(cards, 8 if kind == "warnings" else 12, cards[0].height).save(out)


if __name__ == "__main__":
    subcommands(__doc__, swaps, masks, sheet, ablation, styles)
