"""Score a model of drawn heads on pictures that it never saw: its summed error, and its hair swaps.

python benchmarks/drawings.py cartoons FOLDER --sheet swaps.png

The swaps are judged by regions of flat colour, which no model of line drawings is trained on. A swap is right if it is
within 20 dB of the donor wherever either picture has hair, and of the source where both have face, and if in each it
is nearer to that picture than to the other. Below the middle of the face, hair may be a beard, and is left out.

A beard or a brow that takes the new hair's colour counts against the face. So the share is given a second time, without
the pixels of the face that are nearer to the old hair's colour than to the skin's.
"""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from einops import rearrange

from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.judging import LEAST_PSNR_IN_EDIT
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import at_side
from slotpaint.folders import data_folder
from slotpaint.imaging.pictures import to_image
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.folder import Folder
from slotpaint.training.data.sources import Wanted
from slotpaint.training.recipes.compact.parts import find_parts, label, steadiness
from slotpaint.training.recipes.compact.regions import find_regions

SIDE = 128

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("model")
parser.add_argument("folder", type=Path, help="if it has the model's held-out pictures, only those are used")
parser.add_argument("--data-dir")
parser.add_argument("--pictures", type=int, default=1200, help="the most files to read")
parser.add_argument("--swaps", type=int, default=240)
parser.add_argument("--sheet", type=Path, help="the first 48 swaps: the picture, the donor and the result")
args = parser.parse_args()

evaluated = EvaluatedModel(Catalogue(data_folder(args.data_dir), "cpu"), args.model)
examples = list(Folder(args.folder).examples(Wanted(3 * SIDE, args.pictures, Path())))
held_out = held_out_keys(evaluated.folder)
pictures = [each.picture for each in [each for each in examples if each.key in held_out] or examples]
real = at_side(pictures, SIDE) / 255
splits = evaluated.encode(at_side(pictures, evaluated.image_size))
errors = (evaluated.draw([split.vectors for split in splits], SIDE) / 255 - real).square().sum((1, 2, 3))
print(f"Summed error from slots alone, at {SIDE} px: {errors.mean():.1f} on {len(errors)} pictures")

regions = find_regions(real.permute(0, 3, 1, 2))
parts = find_parts(regions, 3, 3)
labels = label(regions, parts)
hair_part = 1 + int(steadiness(parts.places[1:]).argmin())
hair, face = labels == hair_part, labels == 3 - hair_part
usual_face = face.float().mean(0)
middle = (usual_face.sum(1) * torch.arange(SIDE)).sum() / usual_face.sum()
jaw = F.max_pool2d((usual_face > 0.3).float()[None], 13, 1, 6)[0].bool() & (torch.arange(SIDE) > middle)[:, None]
usual_hair = hair.float().mean(0) > 0.3


def is_hair(row):
    """Pick a picture's hair by its concept or, if the model has none, by the usual place of hair."""
    if "hair" in evaluated.library.concepts:
        return torch.tensor([evaluated.library.concept_of(vector) == "hair" for vector in splits[row].vectors])
    return splits[row].covering(usual_hair)


def follows(result, right, wrong, where):
    near, far = ((result - other)[where].square().mean().nan_to_num() for other in (right, wrong))
    return near <= 10 ** (-LEAST_PSNR_IN_EDIT / 10) and near <= far


pairs = [(n % len(real), (n + 1 + n // len(real)) % len(real)) for n in range(args.swaps)]
prompts = [torch.cat([splits[a].vectors[~is_hair(a)], splits[b].vectors[is_hair(b)]]) for a, b in pairs]
results = evaluated.draw(prompts, 2 * SIDE)
takes, keeps, keeps_rest = torch.zeros(3, len(pairs), dtype=torch.bool)
for n, (a, b) in enumerate(pairs):
    result = F.avg_pool2d(results[n].permute(2, 0, 1) / 255, 2).permute(1, 2, 0)
    takes[n] = follows(result, real[b], real[a], (hair[a] | hair[b]) & ~face[b] & ~jaw)
    keeps[n] = follows(result, real[a], real[b], face[a] & face[b])
    to_hair, to_skin = (
        (real[a] - real[a][part[a]].nanquantile(0.5, 0)).norm(dim=-1) if part[a].any() else 2 for part in (hair, face)
    )
    keeps_rest[n] = follows(result, real[a], real[b], face[a] & face[b] & (to_skin <= to_hair))
print(f"Of {len(pairs)} hair swaps, {takes.float().mean():.1%} take the hair.")
for kept, what in ((keeps, "the face"), (keeps_rest, "the face but for its beard and brows")):
    print(f"{(takes & kept).float().mean():.1%} do so and keep {what}.")
if args.sheet:
    large = at_side(pictures, 2 * SIDE)
    shown = torch.stack([large[list(rows)] for rows in zip(*pairs[:48], strict=True)] + [results[:48]])
    to_image(rearrange(shown / 255, "three (row n) y x c -> c (row three y) (n x)", n=12)).save(args.sheet)
