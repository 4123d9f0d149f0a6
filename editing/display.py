"""How results, slots and concepts show themselves in a notebook. The template escapes every name and warning."""

import base64
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, SupportsIndex, TypeVar, overload

from jinja2 import Environment, FileSystemLoader
from PIL import Image, ImageChops

from slotpaint import templates
from slotpaint.imaging.pictures import png_bytes, shrink

LARGE = 384
SMALL = 96
MOST_LISTED = 48

Item = TypeVar("Item")


@dataclass(frozen=True)
class Card:
    """What a notebook shows of one thing."""

    title: str
    note: str = ""
    pictures: Sequence[Image.Image] = ()
    colour: tuple[int, int, int] | None = None
    """The colour that stands for it in an overlay."""
    warnings: Sequence[str] = ()
    parts: Sequence["Card"] = ()


def _data_url(picture: Image.Image) -> str:
    return "data:image/png;base64," + base64.b64encode(png_bytes(picture)).decode()


@cache
def _environment() -> Environment:
    environment = Environment(loader=FileSystemLoader(Path(templates.__file__).parent), autoescape=True)
    environment.filters["data_url"] = _data_url
    return environment


def rendered(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def cards_html(cards: Sequence[Card], more: int = 0) -> str:
    """Return cards side by side. `more` is how many were left out."""
    return rendered("cards.html", cards=cards, more=more)


def masked(picture: Image.Image, mask: Image.Image) -> list[Image.Image]:
    """Return one small copy of a picture, which is faint outside the mask."""
    small = shrink(picture, SMALL).convert("RGBA")
    opacity = mask.resize(small.size, Image.Resampling.BILINEAR).point(lambda level: 24 + level * 231 // 255)
    small.putalpha(ImageChops.multiply(opacity, small.getchannel("A")))
    return [small]


class Shown:
    """A value that shows itself in a notebook, with pictures that its maker can lend it.

    They are no part of the value: its fields, copies and pickles are without them.
    """

    __slots__ = ("_lent",)

    def _card(self) -> Card:
        raise NotImplementedError

    def _pictures(self) -> Sequence[Image.Image]:
        pictures: Callable[[], Sequence[Image.Image]] = getattr(self, "_lent", list)
        return pictures()

    def _repr_html_(self) -> str:
        return cards_html([self._card()])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__


def lend_pictures(value: Shown, pictures: Callable[[], Sequence[Image.Image]]) -> None:
    """Give a value a way to get its pictures, which is used only when it is shown."""
    object.__setattr__(value, "_lent", pictures)


def own_card(value: Any) -> Card:
    """Return the card of a `Shown`, or one with the text of anything else that was put in a gallery."""
    return value._card() if isinstance(value, Shown) else Card(repr(value))


class Gallery(list[Item], Generic[Item]):
    """A list that a notebook shows as a card for each item. Its slices do too, and its pickle is a plain list."""

    def __init__(self, items: Iterable[Item] = (), card: Callable[[Item], Card] = own_card) -> None:
        super().__init__(items)
        self._card = card

    @overload
    def __getitem__(self, index: SupportsIndex) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return Gallery(super().__getitem__(index), self._card)
        return super().__getitem__(index)

    def __reduce__(self) -> tuple[type, tuple[list[Item]]]:
        return list, (list(self),)

    def _repr_html_(self) -> str | None:
        cards = [self._card(item) for item in self[:MOST_LISTED]]
        return cards_html(cards, len(self) - len(cards)) if cards else None
