"""A model's weights and settings in its folder, and the device that they load onto."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError

from slotpaint.errors import InputError, check_version
from slotpaint.model.compact import CompactSlate
from slotpaint.model.families.photo.settings import PhotoSettings
from slotpaint.model.mixture import Mixture
from slotpaint.model.objects import ObjectSlate
from slotpaint.model.paper import PaperSlate
from slotpaint.model.settings import CompactSettings, MixtureSettings, ObjectSettings, PaperSettings, Settings
from slotpaint.model.slate import Slate, SlotDecoder

if TYPE_CHECKING:
    from slotpaint.model.families.photo.network import PhotoSlate

Model = TypeVar("Model", bound=SlotDecoder)


def _photo_model(settings: PhotoSettings) -> "PhotoSlate":
    """Imported late, so that the drawn models start without OpenCV."""
    from slotpaint.model.families.photo.network import PhotoSlate

    return PhotoSlate(settings)


VERSION = 1
WEIGHTS, SETTINGS = "weights.safetensors", "settings.json"
FAMILIES: dict[str, tuple[type[Settings], Callable[..., SlotDecoder]]] = {
    "compact": (CompactSettings, CompactSlate),
    "mixture": (MixtureSettings, Mixture),
    "objects": (ObjectSettings, ObjectSlate),
    "paper": (PaperSettings, PaperSlate),
    "photo-parts": (PhotoSettings, _photo_model),
}


@dataclass(frozen=True)
class Checkpoint:
    """What `settings.json` holds. Reading it does not load the weights."""

    settings: Settings
    fingerprint: str
    """Of the weights. Slot vectors hold for one fingerprint only."""
    description: str
    """What kind of picture the model knows."""
    misfit_limit: float
    """A picture whose `Decomposition.misfit` is above this is unlike the training data."""


def pick_device(name: str = "auto") -> torch.device:
    available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available.get(name):
        raise InputError("device", f"{name!r} is not available to this build of torch on this machine")
    return torch.device(name)


def new_model(settings: Settings) -> Slate:
    model = FAMILIES[settings.family][1](settings)
    if not isinstance(model, Slate):
        raise InputError("model", f"this needs a model that draws every pixel, and not one of {settings.family}")
    return model


def _weights(model: SlotDecoder) -> bytes:
    """Half precision keeps a compact model small. The paper's is stored exactly, as an import must be."""
    dtype = torch.float32 if isinstance(model, PaperSlate) else torch.float16
    return safetensors.torch.save({k: v.to("cpu", dtype).contiguous() for k, v in model.state_dict().items()})


def _fingerprint(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()[:16]


def save_checkpoint(folder: Path, model: SlotDecoder, description: str, misfit_limit: float) -> Checkpoint:
    weights = _weights(model)
    checkpoint = Checkpoint(model.settings, _fingerprint(weights), description, misfit_limit)
    (folder / WEIGHTS).write_bytes(weights)
    (folder / SETTINGS).write_text(json.dumps({"version": VERSION} | asdict(checkpoint), indent=2) + "\n", "utf-8")
    return checkpoint


def read_checkpoint(folder: Path) -> Checkpoint:
    path = folder / SETTINGS
    try:
        stored = json.loads(path.read_bytes())
        check_version("model", str(path), stored.pop("version"), VERSION)
        if (family := stored["settings"]["family"]) not in FAMILIES:
            raise InputError("model", f"{folder} is of the family {family!r}, which this Slotpaint does not know")
        settings = FAMILIES[family][0](**stored["settings"])
        if problem := settings.problem():
            raise ValueError(problem)
        return Checkpoint(**stored | {"settings": settings})
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError("model", f"{path} is damaged: {error}") from error


def load_model(folder: Path, checkpoint: Checkpoint, device: torch.device) -> Slate:
    """The model in float32, ready for inference."""
    return _loaded(new_model(checkpoint.settings), folder, checkpoint, device)


def load_photo_model(folder: Path, checkpoint: Checkpoint, device: torch.device) -> "PhotoSlate":
    """The same for the photo family. Its frozen network is not part of it."""
    if not isinstance(checkpoint.settings, PhotoSettings):
        raise InputError("model", f"{folder.name} is not a model for photographs")
    return _loaded(_photo_model(checkpoint.settings), folder, checkpoint, device)


def _loaded(model: Model, folder: Path, checkpoint: Checkpoint, device: torch.device) -> Model:
    path = folder / WEIGHTS
    try:
        weights = path.read_bytes()
        if _fingerprint(weights) != checkpoint.fingerprint:
            raise InputError("model", f"{path} is damaged: it does not match the fingerprint in {SETTINGS}")
        model.load_state_dict(safetensors.torch.load(weights))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError("model", f"{path} cannot be loaded: {error}") from error
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            # A processor multiplies a few rows by a matrix faster when that is stored by columns.
            layer.weight.data = layer.weight.data.T.contiguous().T
    return model.to(device).eval().requires_grad_(False)
