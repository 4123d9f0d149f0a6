"""The cut-out model: DETR finds objects, SAM outlines them, and DINOv2 describes them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from slotpaint.folders import SHIPPED
from slotpaint.model.cutouts import Cutout, CutsOut, Reading, Segmenters
from slotpaint.model.families.cutouts.outliner import Outliner
from slotpaint.model.families.cutouts.proposals import propose
from slotpaint.model.families.cutouts.reading import PictureReading
from slotpaint.model.families.cutouts.removal import Eraser, erase
from slotpaint.model.families.cutouts.settings import CutoutSettings
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.families.cutouts.wholeness import WholenessNetwork
from slotpaint.model.filters import Box
from slotpaint.model.inpainting.inpainter import load_inpainter
from slotpaint.model.portraits import Pixels
from slotpaint.model.pretrained.dinov2 import WIDTH
from slotpaint.model.pretrained.downloads import DETR, DINOV2, SAM2, Pretrained

PLAIN_NUMBERS = 3
"""A slot's vector ends with its mean colour."""
NETWORKS_SHARE = 0.5
"""Of a reading's time."""
WHOLENESS = SHIPPED / "photos" / "wholeness.safetensors"
"""Every model of the family shares these weights, as it does the frozen networks."""


@cache
def _judge(device: torch.device) -> WholenessNetwork:
    network = WholenessNetwork()
    network.load_state_dict(safetensors.torch.load_file(WHOLENESS))
    return network.to(device).eval().requires_grad_(False)


class CutoutModel(CutsOut):
    settings: CutoutSettings
    projection: Tensor
    """From a mean DINOv2 feature to the start of a slot's vector. It is random, which about preserves distances."""

    def __init__(self, settings: CutoutSettings) -> None:
        super().__init__(settings)
        self.shadows = ShadowNetwork()
        noise = torch.randn(WIDTH, settings.slot_width - PLAIN_NUMBERS, generator=torch.Generator().manual_seed(0))
        self.register_buffer("projection", torch.linalg.qr(noise).Q)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """Stored weights may also hold a network that filled holes, which is not used."""
        used = {name: tensor for name, tensor in state_dict.items() if not name.startswith("inpainting.")}
        return super().load_state_dict(used, strict, assign)

    @property
    def pretrained(self) -> tuple[Pretrained, Pretrained, Pretrained]:
        return SAM2, DINOV2, DETR

    def read(
        self, networks: Segmenters, picture: Pixels, alpha: Pixels | None, report: Callable[[float], None]
    ) -> Reading:
        most = self.settings.slots - 1
        outliner = Outliner(networks, _judge(self.device), picture)
        proposals = propose(outliner, most, lambda share: report(NETWORKS_SHARE + share * (1 - NETWORKS_SHARE)))
        return PictureReading(outliner, proposals, self.projection.cpu(), alpha, most)

    def erase(self, pixels: Pixels, removed: Sequence[Cutout], staying: Sequence[Cutout], seed: int) -> Box:
        # What is removed from the face of a larger object, such as a shirt's print, is filled with that object.
        beside = [kept for kept in staying if not any(kept.holds(gone) > 0.5 for gone in removed)]
        return erase(Eraser(pixels, load_inpainter(self.device), seed), self.shadows, removed, beside)
