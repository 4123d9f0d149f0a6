"""Measure models of drawn heads: python benchmarks/cartoons.py COMMAND --help"""

import io
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from PIL import Image
from serving import subcommands

import slotpaint
from slotpaint import FromPicture
from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.figures import Cell, Row, drawn_figure
from slotpaint.evaluation.judging import LEAST_PSNR_IN_EDIT
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import at_side
from slotpaint.folders import SHIPPED, data_folder
from slotpaint.imaging.pictures import to_image
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.folder import Folder
from slotpaint.training.data.sources import Wanted
from slotpaint.training.recipes.compact.parts import find_parts, label, steadiness
from slotpaint.training.recipes.compact.regions import find_regions

JUDGED_SIDE = 128
PAIRS = [(7, 1), (8, 4), (2, 8), (4, 7), (5, 2), (1, 3)]


def follows(result, right, wrong, where):
    near, far = ((result - other)[where].square().mean().nan_to_num() for other in (right, wrong))
    return near <= 10 ** (-LEAST_PSNR_IN_EDIT / 10) and near <= far


def heads(model, folder: Path, *, data_dir=None, pictures=1200, swaps=240, sheet: Path | None = None):
    """Score a model of drawn heads: its summed error, and its hair swaps. Of a folder that has the model's held-out
    pictures, only those are used.

    The swaps are judged by regions of flat colour, which no model of line drawings is trained on. A swap is right if it
    is within 20 dB of the donor wherever either picture has hair, and of the source where both have face, and if in
    each it is nearer to that picture than to the other. Below the middle of the face, hair may be a beard, and is left
    out.

    A beard or a brow that takes the new hair's colour counts against the face. So the share is given a second time,
    without the pixels of the face that are nearer to the old hair's colour than to the skin's.
    """
    evaluated = EvaluatedModel(Catalogue(data_folder(data_dir), "cpu"), model)
    examples = list(Folder(folder).examples(Wanted(3 * JUDGED_SIDE, pictures, Path())))
    held_out = held_out_keys(evaluated.folder)
    chosen = [each.picture for each in [each for each in examples if each.key in held_out] or examples]
    real = at_side(chosen, JUDGED_SIDE) / 255
    splits = evaluated.encode(at_side(chosen, evaluated.image_size))
    errors = (evaluated.draw([split.vectors for split in splits], JUDGED_SIDE) / 255 - real).square().sum((1, 2, 3))
    print(f"Summed error from slots alone, at {JUDGED_SIDE} px: {errors.mean():.1f} on {len(errors)} pictures")

    regions = find_regions(real.permute(0, 3, 1, 2))
    parts = find_parts(regions, 3, 3)
    labels = label(regions, parts)
    hair_part = 1 + int(steadiness(parts.places[1:]).argmin())
    hair, face = labels == hair_part, labels == 3 - hair_part
    usual_face = face.float().mean(0)
    middle = (usual_face.sum(1) * torch.arange(JUDGED_SIDE)).sum() / usual_face.sum()
    jaw = (
        F.max_pool2d((usual_face > 0.3).float()[None], 13, 1, 6)[0].bool()
        & (torch.arange(JUDGED_SIDE) > middle)[:, None]
    )
    usual_hair = hair.float().mean(0) > 0.3

    def is_hair(row):
        """Pick a picture's hair by its concept or, if the model has none, by the usual place of hair."""
        if "hair" in evaluated.library.concepts:
            return torch.tensor([evaluated.library.concept_of(vector) == "hair" for vector in splits[row].vectors])
        return splits[row].covering(usual_hair)

    pairs = [(n % len(real), (n + 1 + n // len(real)) % len(real)) for n in range(swaps)]
    prompts = [torch.cat([splits[a].vectors[~is_hair(a)], splits[b].vectors[is_hair(b)]]) for a, b in pairs]
    results = evaluated.draw(prompts, 2 * JUDGED_SIDE)
    takes, keeps, keeps_rest = torch.zeros(3, len(pairs), dtype=torch.bool)
    for n, (a, b) in enumerate(pairs):
        result = F.avg_pool2d(results[n].permute(2, 0, 1) / 255, 2).permute(1, 2, 0)
        takes[n] = follows(result, real[b], real[a], (hair[a] | hair[b]) & ~face[b] & ~jaw)
        keeps[n] = follows(result, real[a], real[b], face[a] & face[b])
        to_hair, to_skin = (
            (real[a] - real[a][part[a]].nanquantile(0.5, 0)).norm(dim=-1) if part[a].any() else 2
            for part in (hair, face)
        )
        keeps_rest[n] = follows(result, real[a], real[b], face[a] & face[b] & (to_skin <= to_hair))
    print(f"Of {len(pairs)} hair swaps, {takes.float().mean():.1%} take the hair.")
    for kept, what in ((keeps, "the face"), (keeps_rest, "the face but for its beard and brows")):
        print(f"{(takes & kept).float().mean():.1%} do so and keep {what}.")
    if sheet:
        large = at_side(chosen, 2 * JUDGED_SIDE)
        shown = torch.stack([large[list(rows)] for rows in zip(*pairs[:48], strict=True)] + [results[:48]])
        to_image(rearrange(shown / 255, "three (row n) y x c -> c (row three y) (n x)", n=12)).save(sheet)


def following(mixture, out: Path, *, data_dir=None):
    """Draw what follows a hair swap in `cartoons`, beside a plain paste and a model of the preset mixture."""
    cartoons = slotpaint.load("cartoons", data_dir=data_dir)
    baseline = EvaluatedModel(Catalogue(data_folder(data_dir), "cpu"), mixture)

    def column(numbers):
        own, donor = pictures = [Image.open(SHIPPED / "cartoons" / "samples" / f"{n}.png") for n in numbers]
        hairs = [cartoons.select(each, "hair").slots[0].mask.resize(each.size) for each in pictures]
        pasted = Image.composite(donor, Image.composite(Image.new("RGB", own.size, "white"), own, hairs[0]), hairs[1])
        splits = baseline.encode(at_side(pictures, baseline.image_size))
        is_hair = [
            split.covering(torch.from_numpy(np.array(hair) > 127)) for split, hair in zip(splits, hairs, strict=True)
        ]
        [mixed] = baseline.draw([torch.cat([splits[0].vectors[~is_hair[0]], splits[1].vectors[is_hair[1]]])], 384)
        drawn = cartoons.replace(own, "hair", FromPicture(donor, "hair"), preserve=False).image
        return [
            Cell(each.crop((42, 42, 342, 342))) for each in (own, donor, pasted, Image.fromarray(mixed.numpy()), drawn)
        ]

    labels = ("Picture", "Donor of hair", "Plain paste", "Mixture", "cartoons")
    rows = [Row(cells, label) for label, *cells in zip(labels, *map(column, PAIRS), strict=True)]
    figure = Image.open(io.BytesIO(drawn_figure(rows, "png"))).convert("RGB")
    figure.thumbnail((1300, 1300), Image.Resampling.LANCZOS)
    figure.save(out, quality=85)


if __name__ == "__main__":
    subcommands(__doc__, heads, following)
