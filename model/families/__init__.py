"""The registry of model families. Each package here defines one, and registers it when it is imported."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from slotpaint.errors import InputError
from slotpaint.model.interface import SlotModel
from slotpaint.model.settings import Settings


@dataclass(frozen=True)
class Family:
    """A kind of model. What it can do follows from the protocols that `model` implements."""

    name: str
    """The value of `family` in its settings."""
    settings: type[Settings]
    model: type[SlotModel]
    """The model's class, whose constructor takes the settings."""
    recipe: str | None = None
    """The `Recipe` that trains it, as `module:Class`. It is named and not imported, as only training needs it."""
    presets: tuple[str, ...] = ()
    """The values of `--preset` that can choose that recipe."""


_registered: dict[str, Family] = {}


def register(family: Family) -> None:
    """Add a family to the registry. Another family may not have its name."""
    if _registered.setdefault(family.name, family) != family:
        raise ValueError(f"there is already a family named {family.name!r}")


@cache
def _import_built_in() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")


def families() -> Mapping[str, Family]:
    """Return every family, in the order of their names."""
    _import_built_in()
    return dict(sorted(_registered.items()))


def family_named(name: str) -> Family:
    if name not in families():
        raise InputError("model", f"it is of the family {name!r}, which this Slotpaint does not know")
    return _registered[name]


def settings_from(stored: Mapping[str, Any]) -> Settings:
    """Check settings that were read from JSON, and give them their family's type."""
    return family_named(stored["family"]).settings(**stored)
