"""A model's weights and settings in its folder."""

import hashlib
from dataclasses import asdict, dataclass, field
from numbers import Real
from pathlib import Path
from typing import TypeVar

import safetensors.torch
import torch

from slotpaint.errors import InputError
from slotpaint.model.families import Family, families, family_named, settings_from
from slotpaint.model.interface import DrawingModel, SlotModel
from slotpaint.model.portraits import KeepsPixels
from slotpaint.model.settings import Settings
from slotpaint.stored import reporting_damage, stored_json, write_json

VERSION = 1
WEIGHTS = "weights.safetensors"
SETTINGS = "settings.json"
FORMER_FAMILIES = {"photo-parts": "portraits", "photo-objects": "cutouts"}
"""The present names of families, by those that earlier releases stored."""
Model = TypeVar("Model", bound=SlotModel)


@dataclass(frozen=True)
class Checkpoint:
    """What `settings.json` holds. Reading it does not load the weights."""

    settings: Settings
    fingerprint: str
    """A hash of the weights. Slot vectors are valid for one fingerprint only."""
    description: str
    """What kind of picture the model knows."""
    misfit_limit: float
    """A picture whose `Decomposition.misfit` is above this is unlike the training data."""
    model_id: str | None = None
    """The id of the model, once a studio has loaded it. It is stored apart from the rest."""
    names: dict[str, str] = field(default_factory=dict)
    """What a review has called the concepts of a drawn model, by the names that training gave them."""

    def __post_init__(self) -> None:
        for name, kind in (("fingerprint", str), ("description", str), ("misfit_limit", Real)):
            if not isinstance(value := getattr(self, name), kind):
                raise ValueError(f"{name} must be {'a text' if kind is str else 'a number'}, and is {value!r:.40}")
        if not (isinstance(self.names, dict) and all(isinstance(name, str) for name in self.names.values())):
            raise ValueError("names must map texts to texts")

    @property
    def is_drawn(self) -> bool:
        return self.can(DrawingModel)

    @property
    def family(self) -> Family:
        return family_named(self.settings.family)

    def can(self, protocol: type[SlotModel]) -> bool:
        """Return whether the model implements a protocol, such as `Movable`."""
        return issubclass(self.family.model, protocol)


def _fingerprint(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()[:16]


def write_settings(folder: Path, checkpoint: Checkpoint) -> None:
    stored = asdict(checkpoint)
    del stored["model_id"]
    if not checkpoint.names:
        del stored["names"]
    write_json(folder / SETTINGS, VERSION, stored)


def save_checkpoint(folder: Path, model: SlotModel, description: str, misfit_limit: float) -> Checkpoint:
    """Write a model's weights and settings into `folder`."""
    tensors = {name: tensor.to("cpu", model.stored_dtype).contiguous() for name, tensor in model.state_dict().items()}
    weights = safetensors.torch.save(tensors)
    checkpoint = Checkpoint(model.settings, _fingerprint(weights), description, misfit_limit)
    (folder / WEIGHTS).write_bytes(weights)
    write_settings(folder, checkpoint)
    return checkpoint


def read_checkpoint(folder: Path) -> Checkpoint:
    """Read and check a folder's settings, without loading its weights."""
    with stored_json("model", folder / SETTINGS, VERSION) as stored:
        family = stored["settings"]["family"]
        family = stored["settings"]["family"] = FORMER_FAMILIES.get(family, family)
        if family not in families():
            raise InputError("model", f"{folder} is of the family {family!r}, which this Slotpaint does not know")
        return Checkpoint(settings_from(stored.pop("settings")), **stored)


def read_weights(folder: Path, fingerprint: str) -> bytes:
    with reporting_damage("model", folder / WEIGHTS):
        if _fingerprint(weights := (folder / WEIGHTS).read_bytes()) != fingerprint:
            raise ValueError(f"it does not match the fingerprint in {SETTINGS}")
    return weights


def load_as(protocol: type[Model], folder: Path, checkpoint: Checkpoint, device: torch.device) -> Model:
    """Load a model that must implement `protocol`, in float32 and ready for inference."""
    with reporting_damage("model", folder / SETTINGS):
        model = checkpoint.family.model(checkpoint.settings)
    if not isinstance(model, protocol):
        raise InputError("model", f"this needs a {protocol.__name__} model, and {folder.name} is not one")
    with reporting_damage("model", folder / WEIGHTS):
        model.load_state_dict(safetensors.torch.load(read_weights(folder, checkpoint.fingerprint)))
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            # A processor multiplies a few rows by a matrix faster when that is stored by columns.
            layer.weight.data = layer.weight.data.T.contiguous().T
    return model.to(device).eval().requires_grad_(False)


def load_model(folder: Path, checkpoint: Checkpoint, device: torch.device) -> DrawingModel:
    """Load a model that draws from its slots' vectors."""
    return load_as(DrawingModel, folder, checkpoint, device)


def load_parts_model(folder: Path, checkpoint: Checkpoint, device: torch.device) -> KeepsPixels:
    """Load a model whose slots keep their pixels."""
    return load_as(KeepsPixels, folder, checkpoint, device)
