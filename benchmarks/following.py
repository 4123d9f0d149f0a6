"""Draw what follows a hair swap without being asked, beside a plain paste and the mixture baseline.

python benchmarks/following.py MIXTURE docs/images/following.webp
"""

import argparse
import io

import numpy as np
import torch
from PIL import Image

from slotpaint import FromPicture, load
from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.figures import Cell, Row, drawn_figure
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import at_side
from slotpaint.folders import SHIPPED, data_folder

PAIRS = [(7, 1), (8, 4), (2, 8), (4, 7), (5, 2), (1, 3)]
SIDE = 384
BOX = (42, 42, 342, 342)

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("mixture", help="a model of the preset mixture, trained on the same pictures")
parser.add_argument("out")
parser.add_argument("--data-dir")
args = parser.parse_args()

cartoons = load("cartoons", data_dir=args.data_dir)
mixture = EvaluatedModel(Catalogue(data_folder(args.data_dir), "cpu"), args.mixture)


def column(numbers):
    own, donor = pictures = [Image.open(SHIPPED / "cartoons" / "samples" / f"{n}.png") for n in numbers]
    hairs = [cartoons.select(each, "hair").slots[0].mask.resize(each.size) for each in pictures]
    pasted = Image.composite(donor, Image.composite(Image.new("RGB", own.size, "white"), own, hairs[0]), hairs[1])
    splits = mixture.encode(at_side(pictures, mixture.image_size))
    is_hair = [
        split.covering(torch.from_numpy(np.array(hair) > 127)) for split, hair in zip(splits, hairs, strict=True)
    ]
    [mixed] = mixture.draw([torch.cat([splits[0].vectors[~is_hair[0]], splits[1].vectors[is_hair[1]]])], SIDE)
    drawn = cartoons.replace(own, "hair", FromPicture(donor, "hair"), preserve=False).image
    return [Cell(each.crop(BOX)) for each in (own, donor, pasted, Image.fromarray(mixed.numpy()), drawn)]


labels = ("Picture", "Donor of hair", "Plain paste", "Mixture", "cartoons")
rows = [Row(cells, label) for label, *cells in zip(labels, *map(column, PAIRS), strict=True)]
figure = Image.open(io.BytesIO(drawn_figure(rows, "png"))).convert("RGB")
figure.thumbnail((1300, 1300), Image.Resampling.LANCZOS)
figure.save(args.out, quality=85)
