"""The kinds of model that can be learned from an upload."""

from dataclasses import dataclass

from slotpaint.errors import InputError
from slotpaint.training.spec import DEFAULT_PRESET


@dataclass(frozen=True)
class Kind:
    preset: str
    title: str
    description: str
    minutes: float
    """How long its job may run, unless the user says otherwise."""
    timing: str
    """What the minutes are spent on."""
    takes_all_minutes: bool = False


KINDS = [
    Kind(
        "photo-parts",
        "Parts of one subject",
        "Each picture shows one thing of the same kind, such as a face, a bird or a shoe.",
        240,
        "It can be used after a minute or two. Then its library fills, until the pictures or the minutes run out.",
    ),
    Kind(
        "photo-objects",
        "Separate objects",
        "Scenes with several things in them, each of which can be moved, removed or borrowed.",
        5,
        "It gathers objects from one picture after another, until the pictures or the minutes run out.",
    ),
    Kind(
        DEFAULT_PRESET,
        "Flat drawings",
        "Cartoons in flat colours and one style, whose parts have usual places.",
        5,
        "It trains for all of these minutes. Five give a first look, and fifteen a sharper model.",
        takes_all_minutes=True,
    ),
]


def kind_of(preset: str) -> Kind:
    for kind in KINDS:
        if kind.preset == preset:
            return kind
    raise InputError("preset", f"there is no {preset!r}; choose from {', '.join(kind.preset for kind in KINDS)}")
