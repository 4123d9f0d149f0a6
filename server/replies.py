"""The bodies of replies."""

import base64
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, Self
from urllib.parse import quote

from PIL import Image
from pydantic import BaseModel, ConfigDict

from slotpaint.coordinates import Bounds, Point
from slotpaint.editing.adjustments import Stroke
from slotpaint.editing.catalogue import Ability, Listing, SetAside, revision_of
from slotpaint.editing.placement import Placement
from slotpaint.editing.references import Slot
from slotpaint.editing.results import Concept, Person
from slotpaint.editing.studio import Studio
from slotpaint.editing.work import SavedPrompt
from slotpaint.imaging.colours import COLOURS
from slotpaint.imaging.pictures import png_bytes
from slotpaint.library.concepts import Tile
from slotpaint.server.cards import card_html
from slotpaint.server.paths import public


def encoded(picture: Image.Image | bytes) -> str:
    """Return a picture as a base64 PNG, or a file's bytes as base64."""
    return base64.b64encode(picture if isinstance(picture, bytes) else png_bytes(picture)).decode()


def _model_url(name: str) -> str:
    return public(f"/models/{quote(name, safe='')}")


class Documented(BaseModel):
    """The docstrings of its fields, and of its dataclasses' fields, are their descriptions in `/docs`."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Reply(Documented):
    @classmethod
    def of(cls, source: object, /, **fields: Any) -> Self:
        """Make it from the attributes of `source` that have its fields' names, and from the `fields` that differ."""
        return cls.model_validate(vars(source) | fields, from_attributes=True)


class Problem(BaseModel):
    """An error. `detail` names the field at fault, and the cause."""

    detail: str


class Health(BaseModel):
    status: str
    device: str


class ModelInfo(Documented):
    """A model. It reads at `image_size` and paints at `output_size`, and `fingerprint` identifies its weights."""

    name: str
    id: str
    """Renaming and retraining keep it, and another model that takes the name has another."""
    revision: str
    """It changes whenever the meaning of the model's slots does: with its weights, or in a review of its parts."""
    fingerprint: str
    image_size: int
    output_size: int
    max_slots: int
    description: str
    card: str
    card_html: str
    """The card as HTML that is safe to put in a page."""
    samples: list[str]
    abilities: list[Ability]
    featured_concept: str
    """The concept that an editor should open on, if the library has it."""
    arrangement: str | None
    """How a model of objects arranges them: scattered, tower or single."""
    object_concept: str | None
    """The concept that has all its objects."""
    backgrounds: list[str]
    """The concepts of what lies behind its objects."""

    @classmethod
    def of(cls, listing: Listing) -> Self:
        checkpoint = listing.checkpoint
        settings = checkpoint.settings
        arrangement, backgrounds, object_concept = settings.scene or (None, [], None)
        return cls(
            name=listing.name,
            id=listing.id,
            revision=revision_of(checkpoint),
            fingerprint=checkpoint.fingerprint,
            image_size=settings.image_size,
            output_size=settings.output_size,
            max_slots=settings.max_slots,
            description=checkpoint.description.encode(errors="replace").decode(),
            card=listing.card,
            card_html=card_html(listing.card),
            samples=[f"{_model_url(listing.name)}/samples/{quote(path.stem)}.png" for path in listing.samples],
            abilities=listing.abilities,
            featured_concept=settings.featured_concept,
            arrangement=arrangement,
            object_concept=object_concept,
            backgrounds=backgrounds,
        )


class Models(Documented):
    models: list[ModelInfo]
    set_aside: list[SetAside]
    shared: bool = False
    """Whether other people can reach this server, and so see what is kept and saved on it."""


class Colour(BaseModel):
    """A colour, and how many of a concept's slots have it."""

    name: str
    hex: str
    size: int


class Tag(BaseModel):
    """A tag, and how many of a concept's slots have it."""

    name: str
    size: int


class ConceptInfo(BaseModel):
    """A group of similar slots. Requests use its `name`, and `label` is for display."""

    name: str
    label: str
    size: int
    colours: list[Colour]
    tags: list[Tag]
    cell: tuple[int, int] | None

    @classmethod
    def of(cls, concept: Concept) -> Self:
        colours = [Colour(name=name, hex=COLOURS[name], size=size) for name, size in concept.colours.items()]
        tags = [Tag(name=name, size=size) for name, size in concept.tags.items()]
        return cls.model_validate(vars(concept) | {"colours": colours, "tags": tags})


class Concepts(Documented):
    """A library's concepts, and the layout of its objects."""

    concepts: list[ConceptInfo]
    grid: int
    """The side of the grid whose cells are concepts, or 0."""
    backgrounds: list[str]
    """The concepts of the backgrounds in a model of objects, by their current names in the library."""
    layouts: list[list[Point]]
    """Where the objects stand in some of the library's pictures, each from the bottom up."""
    placement: Placement | None
    notice: str | None
    """Why the library is empty or incomplete, and how to fill it."""


class TileInfo(Documented):
    """A library slot. `thumbnail` is a URL, and a search gives each slot a `score`, where higher is better."""

    id: str
    concept: str
    thumbnail: str
    colour: str
    tags: list[str]
    """Of the hair of a photograph: its length, and any of curly, fringe, tied, bald and headwear. A model gave them."""
    kept: bool
    score: float | None = None

    @classmethod
    def of(cls, tile: Tile, studio: Studio) -> Self:
        # The revision in the address lets browsers cache a thumbnail until the slot changes.
        address = f"{_model_url(studio.name)}/slots/{tile.id}/thumbnail.png?v={revision_of(studio.checkpoint)}"
        return cls(**vars(tile), thumbnail=address)


class Tiles(BaseModel):
    slots: list[TileInfo]


class Similar(Tiles):
    warnings: list[str]


class Page(Tiles):
    """One page of slots, out of `total`. `notice` explains a library that is empty or incomplete."""

    total: int
    notice: str | None


class SlotInfo(Reply):
    """A slot of a picture or a prompt, which can be sent back as it is. `mask` is a greyscale PNG in base64."""

    index: int
    concept: str | None
    id: str | None
    vector: list[float]
    fingerprint: str | None = None
    area: float | None = None
    centre: Point | None = None
    mask: str | None = None
    image: str | None = None
    """The upload that holds this slot's pixels, as it was sent. Only the first slot of each upload has it."""
    canvas: bool = False
    place: Point | None = None
    """Where an object that keeps its pixels has been placed."""
    scale: float | None = None
    flip: bool = False
    bounds: Bounds | None = None
    """Left, top, right and bottom of such an object, as fractions of the picture."""
    shift: Point | None = None
    """With `scale`, `flip`, `colour` and `strokes`, how the slot has been adjusted."""
    colour: str | None = None
    strokes: list[Stroke] = []
    category: str | None = None
    """What an object of a photograph is, in COCO's words, if that is sure."""
    carries: list[str] = []
    """The ids of the slots that it wears, holds or stands on, which a selector takes along."""
    shadow: bool | None = None
    seed: int = 0
    """Of a background that keeps its pixels: the seed that filled its holes."""
    parent: str | None = None
    """Of a part of a person: that person's id."""
    parts: bool = False
    """Of a person: whether their parts are listed, so that one which is left out is removed."""


def slot_infos(slots: Sequence[Slot], images: Sequence[str | None] = ()) -> list[SlotInfo]:
    return [
        SlotInfo.of(slot, index=index, mask=slot.mask and encoded(slot.mask), image=image)
        for index, (slot, image) in enumerate(zip_longest(slots, images))
    ]


class Progressed(BaseModel):
    """What a request is doing, and the share of that which is done. Both are null unless it is doing something slow."""

    stage: str | None = None
    share: float | None = None


class Alternative(Documented):
    """For hair that cannot look right, the library's nearest style that fits. Send it as it is, as a reference."""

    id: str
    colour: str
    parent: str | None
    """In photos, the id of the person whom it goes on."""


class InFrame(Reply):
    frame: Bounds | None
    """The square of the request's picture that a drawn model read: left, top, right and bottom, as fractions."""
    warnings: list[str]


class Selected(InFrame):
    """The slots that a target picked, with their masks."""

    slots: list[SlotInfo]


class CutOut(Selected):
    """A PNG in which only the target is opaque, and the slots that the target picked."""

    image: str


class Drawn(CutOut):
    """A picture as a base64 PNG, and the slots that it shows."""

    seed: int
    alternative: Alternative | None


class Variations(InFrame):
    """For each replacement, in order, a picture as a base64 PNG and the slots that it shows."""

    images: list[str]
    seed: int
    slots: list[list[SlotInfo]]
    alternatives: list[Alternative | None]


class Located(Reply):
    """The picture that a slot's pixels come from, as a base64 PNG, and the slot with its mask there."""

    image: str
    slot: SlotInfo
    warnings: list[str]


class Read(Selected):
    people: list[Person]
    suggested_model: str | None
    unfamiliar: bool
    """Whether the picture is unlike a drawn model's training pictures. `suggested_model` may then name a better."""


class Decomposed(Read):
    """A picture's slots, and its `reconstruction` from them as a base64 PNG."""

    reconstruction: str


class Opened(Read):
    """An opened picture and its slots.

    `picture` is a small copy as a base64 PNG, and `width` and `height` are the full size. `restored` says whether the
    slots came from a recipe, which needs the same weights and frame. `model` is the one that opened it.
    """

    model: str
    model_id: str
    revision: str
    fingerprint: str
    picture: str
    width: int
    height: int
    seed: int
    temperature: float
    restored: bool


class PromptInfo(Documented):
    """A saved prompt. `image` and `thumbnail` are URLs."""

    id: str
    name: str
    model: str
    model_id: str | None
    """It is null if the model is gone."""
    image: str
    thumbnail: str

    @classmethod
    def of(cls, saved: SavedPrompt, model_ids: Mapping[str, str]) -> Self:
        address = public(f"/prompts/{saved.id}")
        pictures = {name: f"{address}/{name}.png" for name in ("image", "thumbnail")}
        return cls(**vars(saved), model_id=model_ids.get(saved.model), **pictures)


class Prompts(BaseModel):
    prompts: list[PromptInfo]
