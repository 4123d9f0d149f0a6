"""A model's weights and settings in its folder, and the device that they load onto."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from slotpaint.errors import InputError, check_version
from slotpaint.model.settings import Settings
from slotpaint.model.slate import FAMILIES, Slate

VERSION = 1
WEIGHTS, SETTINGS = "weights.safetensors", "settings.json"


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


def _half_weights(model: Slate) -> bytes:
    return safetensors.torch.save({k: v.to("cpu", torch.float16) for k, v in model.state_dict().items()})


def _fingerprint(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()[:16]


def save_checkpoint(folder: Path, model: Slate, description: str, misfit_limit: float) -> Checkpoint:
    weights = _half_weights(model)
    checkpoint = Checkpoint(model.settings, _fingerprint(weights), description, misfit_limit)
    (folder / WEIGHTS).write_bytes(weights)
    (folder / SETTINGS).write_text(json.dumps({"version": VERSION} | asdict(checkpoint), indent=2) + "\n", "utf-8")
    return checkpoint


def read_checkpoint(folder: Path) -> Checkpoint:
    path = folder / SETTINGS
    try:
        stored = json.loads(path.read_bytes())
        check_version("model", str(path), stored.pop("version"), VERSION)
        return Checkpoint(**stored | {"settings": Settings(**stored["settings"])})
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError("model", f"{path} is damaged: {error}") from error


def load_model(folder: Path, checkpoint: Checkpoint, device: torch.device) -> Slate:
    """The model in float32, ready for inference."""
    path, family = folder / WEIGHTS, checkpoint.settings.family
    if family not in FAMILIES:
        raise InputError("model", f"{folder} is of the family {family!r}, which this Slotpaint does not know")
    try:
        weights = path.read_bytes()
        if _fingerprint(weights) != checkpoint.fingerprint:
            raise InputError("model", f"{path} is damaged: it does not match the fingerprint in {SETTINGS}")
        model = FAMILIES[family](checkpoint.settings)
        model.load_state_dict(safetensors.torch.load(weights))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError("model", f"{path} cannot be loaded: {error}") from error
    return model.to(device).eval().requires_grad_(False)
