"""`slotpaint figure`: the paper's three kinds of figure, for any model."""

import io
import os
import random
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.references import Slot
from slotpaint.editing.studio import Studio
from slotpaint.errors import InputError, within
from slotpaint.folders import DEFAULT_MODEL, data_folder
from slotpaint.imaging.inputs import Picture, as_picture
from slotpaint.imaging.masks import mask_area
from slotpaint.imaging.pictures import on_white, shrink
from slotpaint.saving import write_whole

KINDS = ("attention", "library", "compositions")
FORMATS = (".pdf", ".svg", ".png")
MOST_ROWS = 40
MOST_COLUMNS = 40
SIDE = 384
# A cell is an inch wide, and a PNG has this many pixels to the inch.
DPI = 300
# How much of a picture shows outside a slot's mask.
FAINT = 0.1


@dataclass(frozen=True)
class Cell:
    picture: Image.Image
    caption: str = ""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    label: str = ""


def _shown_by(picture: Image.Image, slot: Slot, labels: dict[str, str]) -> Cell:
    """Return the picture, faded wherever the slot's mask is not."""
    assert slot.mask
    mask = slot.mask.resize(picture.size, Image.Resampling.BILINEAR).point(lambda v: round(v + FAINT * (255 - v)))
    return Cell(Image.composite(picture, Image.new("RGB", picture.size, "#d8d8d8"), mask), _label(slot, labels))


def _label(slot: Slot, labels: dict[str, str]) -> str:
    return labels.get(slot.concept or "", slot.concept or "")


def _in_order(slots: Sequence[Slot], labels: dict[str, str], most: int) -> list[Slot]:
    """Return the `most` largest slots that have masks, in the order of the library's concepts."""
    shown = sorted((slot for slot in slots if slot.mask), key=lambda slot: -mask_area(slot.mask) if slot.mask else 0)
    order = {name: place for place, name in enumerate(labels)}
    return sorted(shown[:most], key=lambda slot: order.get(slot.concept or "", len(order)))


def _attention(studio: Studio, pictures: Sequence[Picture], labels: dict[str, str], columns: int) -> list[Row]:
    rows = []
    for number, given in enumerate(pictures):
        with within(f"pictures[{number}]"):
            result = studio.decompose(given)
            picture, drawn = (on_white(shrink(each, SIDE)) for each in (as_picture(given), result.image))
        slots = (_shown_by(picture, slot, labels) for slot in _in_order(result.slots, labels, columns))
        rows.append(Row([Cell(picture, "Input"), Cell(drawn, "Reconstruction"), *slots]))
    return rows


def _library(studio: Studio, labels: dict[str, str], count: int, columns: int, seed: int) -> list[Row]:
    tiles = {name: studio.library.tiles(name) for name in labels}
    largest = sorted(tiles, key=lambda name: -len(tiles[name]))[:count]
    rng = random.Random(seed)
    chosen = {name: rng.sample(own, min(columns, len(own))) for name, own in tiles.items() if own and name in largest}
    return [
        Row([Cell(studio.library.thumbnail(tile.id)) for tile in own], labels[name]) for name, own in chosen.items()
    ]


def _compositions(studio: Studio, labels: dict[str, str], count: int, columns: int, seed: int) -> list[Row]:
    rows = []
    for result in (studio.shuffle(seed=seed + number, masks=True) for number in range(count)):
        slots = _in_order(result.slots, labels, columns)
        prompt = [Cell(studio.library.thumbnail(slot.id), _label(slot, labels)) for slot in slots if slot.id]
        rows.append(Row([Cell(shrink(result.image, SIDE), "Composition"), *prompt]))
    return rows


def drawn_figure(rows: Sequence[Row], format: str) -> bytes:
    """Lay out rows of pictures with Matplotlib. Text stays text in a PDF or an SVG, so that it can be edited."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    columns = max(len(row.cells) for row in rows)
    captions = [[cell.caption for cell in row.cells] for row in rows]
    differ = any(each != captions[0] for each in captions)
    style: dict[Any, Any] = {
        "font.size": 8,
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
    }
    with rc_context(style):
        page = Figure((columns, len(rows) * (1.16 if differ else 1)))
        spacing = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.04, "hspace": 0.2 if differ else 0.04}
        places = page.add_gridspec(len(rows), columns, **spacing)
        for y, row in enumerate(rows):
            for x, cell in enumerate(row.cells):
                axes = page.add_subplot(places[y, x], xticks=[], yticks=[], ylabel="" if x else row.label)
                axes.imshow(on_white(cell.picture), interpolation="lanczos" if format == "png" else "none")
                axes.spines[:].set(color="0.75", linewidth=0.5)
                axes.set_title(cell.caption if differ or not y else "", size=8, pad=3)
        file = io.BytesIO()
        page.savefig(file, format=format, dpi=DPI, bbox_inches="tight", pad_inches=0.03)
    return file.getvalue()


def figure(
    kind: str,
    pictures: Sequence[Picture] = (),
    *,
    model: str = DEFAULT_MODEL,
    out: str | os.PathLike[str] | None = None,
    rows: int | None = None,
    columns: int = 8,
    seed: int = 0,
    data_dir: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Path:
    """Write one of `KINDS` of figure as a PDF, an SVG or a PNG, and return its path.

    The attention figure has a row for each of `pictures`, or the model's samples. A row has up to `columns` slots.
    """
    path = Path(out or f"{kind}.pdf").expanduser()
    if kind not in KINDS:
        raise InputError("kind", f"must be one of {', '.join(KINDS)}")
    if path.suffix.lower() not in FORMATS:
        raise InputError("out", f"must end in one of {', '.join(FORMATS)}")
    if pictures and kind != "attention":
        raise InputError("pictures", f"the {kind} figure is drawn from the library, and takes none")
    if any(isinstance(each, str | os.PathLike) and Path(each).resolve() == path.resolve() for each in pictures):
        raise InputError("out", f"{path} is one of the pictures")
    count = (len(pictures) or (8 if kind == "library" else 4)) if rows is None else rows
    for field, value, most in (("rows", count, MOST_ROWS), ("columns", columns, MOST_COLUMNS)):
        if not 1 <= value <= most:
            raise InputError(field, f"must be from 1 to {most}")
    if not find_spec("matplotlib"):
        raise InputError("figure", "it needs the extra `evaluate`: pip install '.[evaluate]'")
    catalogue = Catalogue(data_folder(data_dir), device)
    studio = catalogue.studio(model)
    labels = {concept.name: concept.label for concept in studio.library.concepts()}
    if kind == "attention":
        table = _attention(studio, (list(pictures) or catalogue.listing(model).samples)[:count], labels, columns)
    else:
        table = (_library if kind == "library" else _compositions)(studio, labels, count, columns, seed)
    if not table:
        raise InputError("pictures", f"{model!r} has nothing of its own to show; give some pictures")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole({path: drawn_figure(table, path.suffix.lower()[1:])})
    return path
