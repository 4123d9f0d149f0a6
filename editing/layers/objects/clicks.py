"""Clicks as text. An object's id holds the clicks that outline it, so any server can outline it again."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from slotpaint.coordinates import Point
from slotpaint.editing.references import Selector, UploadId
from slotpaint.errors import NotFound
from slotpaint.model.cutouts import CLICK_STEPS, Clicks

# A coordinate is a whole number of steps, in three hexadecimal digits.
POINT = "[0-9a-f]{6}"
PATTERN = re.compile(
    rf"at(?P<inside>(?:{POINT})*)(?:not(?P<outside>(?:{POINT})+))?(?:in(?P<box>{POINT}{POINT}))?"
    r"(?:(?P<reading>[xy])(?P<choice>[0-3]))?(?:p(?P<piece>[1-9]))?(?P<carrying>with)?"
)


def _text(points: Iterable[Sequence[float]]) -> str:
    return "".join(f"{round(fraction * CLICK_STEPS):03x}" for point in points for fraction in point)


def _points(text: str | None) -> tuple[Point, ...]:
    numbers = [int(digits, 16) / CLICK_STEPS for digits in re.findall("...", text or "")]
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def clicks_text(clicks: Clicks) -> str:
    outside = f"not{_text(clicks.outside)}" if clicks.outside else ""
    box = f"in{_text([clicks.box])}" if clicks.box else ""
    choice = "" if clicks.choice is None else f"{'x' if clicks.coarse else 'y'}{clicks.choice}"
    piece = f"p{clicks.piece}" if clicks.piece else ""
    return f"at{_text(clicks.inside)}{outside}{box}{choice}{piece}{'with' * clicks.carrying}"


def parse_clicks(text: str) -> Clicks:
    match = PATTERN.fullmatch(text)
    if not match or ((match["choice"] or match["outside"]) and not (match["inside"] or match["box"])):
        raise NotFound("id", f"{text!r} names no object of a picture")
    corners = _points(match["box"])
    return Clicks(
        _points(match["inside"]),
        _points(match["outside"]),
        (*corners[0], *corners[1]) if corners else None,
        int(match["choice"]) if match["choice"] else None,
        match["reading"] == "x",
        int(match["piece"] or 0),
        bool(match["carrying"]),
    )


def clicks_of(selector: Selector) -> Clicks:
    inside = (*([] if selector.at is None else [selector.at]), *selector.include)
    return Clicks(inside, tuple(selector.exclude), selector.box, piece=selector.piece, carrying=not selector.alone)


def without_carried(id: str | None) -> str | None:
    """Return the id of an object alone, from that of the object with what it carries."""
    if (named := UploadId.of(id)) and PATTERN.fullmatch(named.locator):
        return str(replace(named, locator=clicks_text(replace(parse_clicks(named.locator), carrying=False))))
    return id
