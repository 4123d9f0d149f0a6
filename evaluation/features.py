"""Networks that turn pictures into features, and the Fréchet distance between two sets of those."""

import warnings
from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.errors import InputError
from slotpaint.evaluation.pictures import digest
from slotpaint.model.devices import has_bfloat16
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder

AT_ONCE = 16


def check_installed() -> None:
    if not all(map(find_spec, ("dicebear", "torchmetrics"))):
        raise InputError("", "evaluating needs the extra `evaluate`: pip install '.[evaluate]'")


class Features(ABC):
    """A frozen network that turns each picture into one vector."""

    about: dict[str, str | int]
    """Everything that the features depend on. Distances are comparable only where all of it is the same."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @abstractmethod
    def _of(self, pictures: Tensor) -> Tensor:
        """Return the features (pictures, features) of one batch of bytes (pictures, 3, side, side)."""

    @torch.inference_mode()
    def __call__(self, pictures: Tensor) -> Tensor:
        """Return the features (pictures, features) of any number of pictures, (pictures, side, side, 3) bytes."""
        batches = torch.split(pictures.permute(0, 3, 1, 2), AT_ONCE)
        return torch.cat([self._of(batch).float().cpu() for batch in batches])


class Dinov2(Features):
    """DINOv2's class token for the whole picture, uncropped."""

    def __init__(self, size: int, device: torch.device) -> None:
        super().__init__(device)
        self._size = size
        self._backbone = Backbone(backbone_folder(DINOV2), device)
        precision = "bfloat16" if has_bfloat16(device) else "float32"
        self.about = {"name": "DINOv2", "weights": DINOV2.repository, "size": size, "precision": precision}

    def _of(self, pictures: Tensor) -> Tensor:
        resized = F.interpolate(pictures / 255, self._size, mode="bicubic", antialias=True).clamp(0, 1)
        return self._backbone.tokens(resized)[0][:, 0]


class Inception(Features):
    """The TorchScript file `inception-2015-12-05.pt`, which takes bytes and resizes them itself."""

    def __init__(self, file: Path, device: torch.device) -> None:
        super().__init__(device)
        try:
            weights = f"{file.name} ({digest(file.read_bytes())[:12]})"
            with warnings.catch_warnings(action="ignore"):
                self._network = torch.jit.load(file, device).eval()  # type: ignore[no-untyped-call]
            if self(torch.zeros(1, 32, 32, 3, dtype=torch.uint8)).ndim != 2:
                raise ValueError("it does not give one vector a picture")
        except (OSError, RuntimeError, ValueError, AttributeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError("inception", f"{file} is not TorchScript like inception-2015-12-05.pt: {cause}") from error
        self.about = {"name": "Inception", "weights": weights, "size": 299, "precision": "float32"}

    def _of(self, pictures: Tensor) -> Tensor:
        features: Tensor = self._network(pictures.to(self.device).contiguous(), return_features=True)
        return features


class _AsGiven(nn.Identity):
    """Lets torchmetrics take features that are already computed."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features


def frechet_distance(real: Tensor, other: Tensor) -> float:
    """Return the distance between Gaussians fitted to two sets of features (pictures, features)."""
    from torchmetrics.image.fid import FrechetInceptionDistance

    distance = FrechetInceptionDistance(_AsGiven(real.shape[1]))
    distance.update(real, real=True)
    distance.update(other, real=False)
    return max(float(distance.compute()), 0.0)
