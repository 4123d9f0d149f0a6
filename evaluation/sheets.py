"""The report's pictures."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from slotpaint.evaluation.judging import SCORED_SIZE, SHOWN, EditScore
from slotpaint.evaluation.models import EvaluatedModel, PictureSlots

COLUMNS = 10
GAP = 2
MOST_CONCEPTS = 10
THUMBNAIL = 96


def images_of(pictures: Tensor) -> list[Image.Image]:
    return [Image.fromarray(picture.numpy()) for picture in pictures]


def sheet(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Lay out squares of one size on a transparent background. Small ones are enlarged, with sharp pixels."""
    side = rows[0][0].width * -(-THUMBNAIL // rows[0][0].width)
    step = side + GAP
    whole = Image.new("RGBA", (step * max(map(len, rows)) - GAP, step * len(rows) - GAP))
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            whole.paste(picture.resize((side, side), Image.Resampling.NEAREST), (x * step, y * step))
    return whole


def strip(pictures: Tensor) -> Image.Image:
    """Return a row of the first pictures, which are never chosen by their looks."""
    return sheet([images_of(pictures[:COLUMNS])])


def edit_sheet(score: EditScore) -> Image.Image:
    """Return the score's sheet at the size that the edits were judged at."""
    side = score.sheet.width // min(score.cases, SHOWN)
    across = range(0, score.sheet.width, side)
    down = range(0, score.sheet.height, side)
    size = (SCORED_SIZE, SCORED_SIZE)
    box = Image.Resampling.BOX
    return sheet([[score.sheet.resize(size, box, (x, y, x + side, y + side)) for x in across] for y in down])


def mask_sheet(pictures: Tensor, splits: Sequence[PictureSlots]) -> Image.Image:
    """Return a sheet with a row for each picture: the picture, and then what each of its slots shows of it."""
    rows = []
    for picture, split in zip(pictures, splits, strict=True):
        masks = torch.cat([torch.ones(1, *picture.shape[:2]), split.masks_at(len(picture))])
        alphas = (20 + 235 * masks.clamp(0, 1)).byte()[..., None]
        rows.append(images_of(torch.cat([picture.expand(len(masks), -1, -1, -1), alphas], -1)))
    return sheet(rows)


def concept_sheets(evaluated: EvaluatedModel) -> dict[str, Image.Image]:
    """Return a row of thumbnails for each of the largest concepts, spread evenly over its slots."""
    library = evaluated.studio.library
    sheets = {}
    tiles = {name: library.built_in.tiles(name) for name in library.built_in.concepts}
    largest = sorted(tiles, key=lambda name: -len(tiles[name]))[:MOST_CONCEPTS]
    for name, listed in tiles.items():
        if name in largest and listed:
            shown = listed[:: max(1, len(listed) // COLUMNS)][:COLUMNS]
            sheets[name] = sheet([[library.thumbnail(tile.id).resize((THUMBNAIL, THUMBNAIL)) for tile in shown]])
    return sheets
