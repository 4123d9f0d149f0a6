"""Clicks as text. An object's id holds the clicks that outline it, so any server can outline it again."""

import re
from collections.abc import Iterable, Sequence

from slotpaint.editing.references import Selector
from slotpaint.errors import NotFound
from slotpaint.imaging.framing import Point
from slotpaint.model.cutouts import CLICK_STEPS, Clicks

# A coordinate is a whole number of steps, in three hexadecimal digits.
POINT = "[0-9a-f]{6}"
PATTERN = re.compile(rf"at((?:{POINT})*)(?:not((?:{POINT})+))?(?:in({POINT}{POINT}))?(?:x([0-2]))?")


def _text(points: Iterable[Sequence[float]]) -> str:
    return "".join(f"{round(fraction * CLICK_STEPS):03x}" for point in points for fraction in point)


def _points(text: str | None) -> tuple[Point, ...]:
    numbers = [int(digits, 16) / CLICK_STEPS for digits in re.findall("...", text or "")]
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def clicks_text(clicks: Clicks) -> str:
    outside = f"not{_text(clicks.outside)}" if clicks.outside else ""
    box = f"in{_text([clicks.box])}" if clicks.box else ""
    return f"at{_text(clicks.inside)}{outside}{box}" + ("" if clicks.choice is None else f"x{clicks.choice}")


def parse_clicks(text: str) -> Clicks:
    if not (match := PATTERN.fullmatch(text)) or not (match[1] or match[3]):
        raise NotFound("id", f"{text!r} names no object of a picture")
    corners = _points(match[3])
    box = (*corners[0], *corners[1]) if corners else None
    return Clicks(_points(match[1]), _points(match[2]), box, None if match[4] is None else int(match[4]))


def clicks_of(selector: Selector) -> Clicks:
    inside = (*([] if selector.at is None else [selector.at]), *selector.include)
    return Clicks(inside, tuple(selector.exclude), selector.box)
