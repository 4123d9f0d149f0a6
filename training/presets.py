"""`--preset` and `--set`: the model to train, and its schedule."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from slotpaint.errors import InputError
from slotpaint.model.families.photo.settings import PhotoSettings
from slotpaint.model.settings import CompactSettings, MixtureSettings, ObjectSettings, PaperSettings

COMPACT, MIXTURE, PHOTO_PARTS = "compact", "mixture", "photo-parts"
# Of the baseline, for a ground and up to six objects.
SCATTERED_SLOTS = 7


@dataclass(frozen=True)
class Schedule:
    """How the paper's model trains. The defaults are the paper's."""

    rate: float = 3e-4
    """The peak learning rate of all but the dVAE."""
    dvae_rate: float = 3e-4
    warm_up_steps: int = 30_000
    tau_start: float = 1.0
    tau_end: float = 0.1
    tau_steps: int = 30_000
    batch: int = 50
    """Over all processes."""
    micro_batch: int = 0
    """A process accumulates gradients over pieces of this size. 0 is its whole share on CUDA, and else 2."""
    patience: int = 8
    """The rate halves after this many epochs with no better validation loss. The official code waits 4."""
    clip: float = 1.0

    def tau(self, step: int) -> float:
        fall = (1 + math.cos(math.pi * min(1, step / self.tau_steps))) / 2
        return self.tau_end + (self.tau_start - self.tau_end) * fall

    def problem(self) -> str | None:
        for name, value in vars(self).items():
            if not (0 < value < math.inf or (name, value) == ("micro_batch", 0)):
                return f"{name} must be a number above 0"
        return None


def _column(
    rate: float, vocabulary: int, size: int, layers: int, slots: int, iterations: int, slot_heads: int, cnn: bool
) -> tuple[PaperSettings, Schedule]:
    sizes = PaperSettings(image_size=size, output_size=size, levels=vocabulary, depth=layers, heads=layers)
    return replace(sizes, slots=slots, iterations=iterations, slot_heads=slot_heads, token_cnn=cnn), Schedule(rate)


# The columns of the paper's Tables 7 and 8.
PAPER_PRESETS = {
    "3dshapes": _column(1e-4, 1024, 64, 4, 3, 3, 1, False),
    "clevr": _column(3e-4, 4096, 128, 8, 12, 7, 1, False),
    "shapestacks": _column(3e-4, 4096, 96, 8, 12, 7, 1, False),
    "bitmoji": _column(1e-4, 4096, 128, 8, 8, 3, 4, False),
    "textured-mnist": _column(3e-4, 4096, 64, 4, 4, 3, 1, True),
    "celeba": _column(3e-4, 4096, 128, 8, 4, 3, 1, True),
    "clevrtex": _column(3e-4, 4096, 128, 8, 12, 3, 1, True),
}

Table = TypeVar("Table", CompactSettings, MixtureSettings, ObjectSettings, PaperSettings, PhotoSettings, Schedule)


def _changed(table: Table, changes: Mapping[str, Any]) -> Table:
    for name in {field.name for field in fields(table)} & set(changes):
        kind, value = type(getattr(table, name)), changes[name]
        if not (type(value) is kind or (kind is float and type(value) is int)):
            wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
            raise InputError(name, f"must be {wanted}, not {value!r}")
        table = replace(table, **{name: kind(value)})
    if problem := table.problem():
        raise InputError("settings", problem)
    return table


def _check_names(changes: Mapping[str, Any], *tables: type[Any]) -> None:
    known = sorted({field.name for table in tables for field in fields(table)} - {"family"})
    if unknown := sorted(set(changes) - set(known)):
        raise InputError("settings", f"this preset has no {unknown[0]!r}; it has {', '.join(known)}")


def paper_plan(preset: str, changes: Mapping[str, Any]) -> tuple[PaperSettings, Schedule]:
    if preset not in PAPER_PRESETS:
        known = ", ".join([COMPACT, MIXTURE, PHOTO_PARTS, *PAPER_PRESETS])
        raise InputError("preset", f"there is no {preset!r}; choose from {known}")
    _check_names(changes, PaperSettings, Schedule)
    settings, schedule = PAPER_PRESETS[preset]
    sizes = {"output_size": changes["image_size"]} if "image_size" in changes else {}
    return _changed(settings, sizes | dict(changes)), _changed(schedule, changes)


def photo_plan(changes: Mapping[str, Any]) -> PhotoSettings:
    """A cell of the layout has one level for each part."""
    _check_names(changes, PhotoSettings)
    return _changed(PhotoSettings(), dict(changes) | ({"levels": changes["slots"]} if "slots" in changes else {}))


def object_plan(usual: Mapping[str, Any], changes: Mapping[str, Any]) -> ObjectSettings:
    _check_names(changes, ObjectSettings)
    return _changed(ObjectSettings(**usual), changes)


def mixture_plan(usual_side: int, objects: Mapping[str, Any] | None, changes: Mapping[str, Any]) -> MixtureSettings:
    """It reads and paints at the sizes of the compact model that it is compared with."""
    _check_names(changes, MixtureSettings)
    rival = compact_plan(usual_side, {}) if objects is None else ObjectSettings(**objects)
    scattered = isinstance(rival, ObjectSettings) and rival.arrangement != "single"
    usual = MixtureSettings(image_size=rival.image_size, output_size=rival.output_size, scattered=scattered)
    pixels = {"digits": 3 * changes["patch"] ** 2} if type(changes.get("patch")) is int else {}
    return _changed(replace(usual, slots=SCATTERED_SLOTS if scattered else rival.slots), pixels | dict(changes))


def compact_plan(usual_side: int, changes: Mapping[str, Any]) -> CompactSettings:
    """It paints at the multiple of its reading size that is nearest to the pictures' own, up to three."""
    _check_names(changes, CompactSettings)
    roomy = _changed(CompactSettings(image_size=64 if usual_side <= 64 else 96, colours=32), changes)
    if roomy.slots < 2:
        raise InputError("slots", "must be at least 2")
    output_size = roomy.image_size * min(max(round(usual_side / roomy.image_size), 1), 3)
    return _changed(replace(roomy, output_size=output_size, colours=max(14, 2 * roomy.slots)), changes)
