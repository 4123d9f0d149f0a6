"""Sheets of point clouds and of boxes, with a labelled row for each method."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from slotpaint.saving import whole_file

CELL = 96
LABEL_WIDTH = 150
MARGIN = 8
# Pillow does not smooth edges, so cells are drawn larger and shrunk.
ZOOM = 3


def cloud(points: Tensor) -> Image.Image:
    """Draw points (points, 2), given as x and y in [0, 1], with their number in the corner."""
    cell = Image.new("RGB", (CELL * ZOOM,) * 2, "white")
    pen = ImageDraw.Draw(cell)
    radius = ZOOM * (1.6 if len(points) < 400 else 0.7)
    for x, y in (ZOOM * (MARGIN + points.nan_to_num(-1).clamp(-1, 2) * (CELL - 2 * MARGIN))).tolist():
        pen.circle((x, y), radius, "#1b3a6b")
    pen.text((ZOOM, ZOOM), str(len(points)), "#b3261e", ImageFont.load_default(10 * ZOOM))
    return cell.reduce(ZOOM)


def boxed(picture: Tensor, boxes: Tensor) -> Image.Image:
    """Draw boxes (boxes, 4), given in fractions, on a picture, (3, side, side) in uint8."""
    cell = Image.fromarray(picture.permute(1, 2, 0).numpy()).resize((CELL * ZOOM,) * 2, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(cell)
    for left, top, right, bottom in (boxes.nan_to_num(-1).clamp(-1, 2) * CELL * ZOOM).tolist():
        pen.rectangle((min(left, right), min(top, bottom), max(left, right), max(top, bottom)), None, "black", ZOOM)
    return cell.reduce(ZOOM)


def write_sheet(path: Path, rows: Mapping[str, Sequence[Image.Image]]) -> None:
    pitch = CELL + 2
    sheet = Image.new("RGB", (LABEL_WIDTH + pitch * max(map(len, rows.values())), pitch * len(rows)), "white")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(14)
    for row, (label, cells) in enumerate(rows.items()):
        pen.text((MARGIN, row * pitch + CELL // 2), label, "black", font, "lm")
        for column, cell in enumerate(cells):
            sheet.paste(cell, (LABEL_WIDTH + column * pitch, row * pitch))
    with whole_file(path) as file:
        sheet.save(file, "PNG", optimize=True)
