"""The cut-out model: SAM outlines objects, DINOv2 describes them, and small networks find shadows and fill holes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.cutouts import Clicks, Cutout, CutsOut, Point, Rendering, ScenePrompt, Segmenters, union
from slotpaint.model.families.cutouts import proposals
from slotpaint.model.families.cutouts.candidates import Candidate, View
from slotpaint.model.families.cutouts.inpainting_network import InpaintingNetwork
from slotpaint.model.families.cutouts.matting import cut_out, own_colours
from slotpaint.model.families.cutouts.placing import place
from slotpaint.model.families.cutouts.pointing import meant
from slotpaint.model.families.cutouts.removal import without
from slotpaint.model.families.cutouts.settings import CutoutSettings
from slotpaint.model.families.cutouts.shadow_network import ShadowNetwork
from slotpaint.model.filters import floats, levels, mix, resize
from slotpaint.model.interface import Decoder
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.pretrained.dinov2 import PATCH, WIDTH
from slotpaint.model.pretrained.downloads import DINOV2, SAM2, Pretrained
from slotpaint.model.pretrained.sam2 import Embedding, Outlines, Sam

# DINOv2 reads a picture as about this many patches.
PATCHES = 576
PLAIN_NUMBERS = 3
"""A slot's vector ends with its mean colour."""


@dataclass(frozen=True, eq=False)
class Embedded:
    picture: Pixels
    embedding: Embedding
    features: Tensor
    """DINOv2's, (WIDTH, rows, columns)."""

    @cached_property
    def view(self) -> View:
        return View(self.picture, self.features)


def _as_tensor(picture: Pixels, shape: tuple[int, int]) -> Tensor:
    method = cv2.INTER_AREA if min(picture.shape[:2]) > max(shape) else cv2.INTER_CUBIC
    return torch.from_numpy(floats(cv2.resize(picture, shape[::-1], interpolation=method))).permute(2, 0, 1)


def _ask(sam: Sam, embedded: Embedded, clicks: Clicks) -> list[Candidate]:
    corners = [] if clicks.box is None else [clicks.box[:2], clicks.box[2:]]
    points = torch.tensor([[*corners, *clicks.inside, *clicks.outside]], dtype=torch.float32)
    labels = torch.tensor([[2, 3][: len(corners)] + [1] * len(clicks.inside) + [0] * len(clicks.outside)])
    [logits], [quality] = sam.outline(embedded.embedding, points, labels)
    return [Candidate.of(replace(clicks, choice=n), logits[n].numpy(), float(quality[n])) for n in range(3)]


class CutoutModel(CutsOut):
    """Its code is a prompt with the picture from which the removed objects are gone."""

    settings: CutoutSettings
    projection: Tensor
    """From a mean DINOv2 feature to the start of a slot's vector. It is random, which about preserves distances."""

    def __init__(self, settings: CutoutSettings) -> None:
        super().__init__(settings)
        self.shadows = ShadowNetwork()
        self.inpainting = InpaintingNetwork()
        noise = torch.randn(WIDTH, settings.slot_width - PLAIN_NUMBERS, generator=torch.Generator().manual_seed(0))
        self.register_buffer("projection", torch.linalg.qr(noise).Q)

    @property
    def pretrained(self) -> tuple[Pretrained, Pretrained]:
        return SAM2, DINOV2

    def embed(self, networks: Segmenters, picture: Pixels) -> Embedded:
        height, width, _ = picture.shape
        rows = round(math.sqrt(PATCHES * min(max(height / width, 0.2), 5)))
        read = partial(networks.backbone, _as_tensor(picture, (PATCH * rows, PATCH * round(PATCHES / rows)))[None])
        features = networks.beside.submit(read).result if networks.beside else read
        embedding = networks.sam.embed(_as_tensor(picture, (networks.sam.side,) * 2))
        return Embedded(picture, embedding, features()[0].cpu())

    def select(self, networks: Segmenters, embedded: Embedded, clicks: Clicks) -> Cutout | None:
        chosen = meant(clicks, embedded.view, partial(_ask, networks.sam, embedded))
        return cut_out(embedded.picture, chosen.logits, chosen.mask) if chosen else None

    def encode(
        self, networks: Segmenters, embedded: Embedded, report: Callable[[float], None]
    ) -> list[tuple[Clicks, Cutout]]:
        def outline(points: Sequence[Point]) -> Outlines:
            labels = torch.ones(len(points), 1, dtype=torch.long)
            return networks.sam.outline(embedded.embedding, torch.tensor(points)[:, None], labels)

        candidates = proposals.search(outline, embedded.view, report)
        chosen = proposals.choose(
            candidates, embedded.view, partial(_ask, networks.sam, embedded), self.settings.slots - 1
        )
        # Each is outlined again alone, as a batch rounds differently, and an id must always give the same mask.
        found = ((candidate.clicks, self.select(networks, embedded, candidate.clicks)) for candidate in chosen)
        return [(clicks, cutout) for clicks, cutout in found if cutout]

    def describe(self, embedded: Embedded, cutout: Cutout | None) -> Floats:
        if cutout is None:
            # The picture's rim stands for its background, so that its objects need not be found first.
            rim = np.pad(np.zeros((6, 6), np.uint8), 1, constant_values=255)
            mask = resize(rim, embedded.picture.shape)
        else:
            mask = cutout.whole_mask()
        features = embedded.features
        weights = torch.from_numpy(resize(floats(mask), features.shape[1:])) ** 2 + 1e-6
        look = F.normalize((features * weights).sum((1, 2)) @ self.projection.cpu(), dim=0)
        colour = torch.tensor(cv2.mean(embedded.picture, (mask > 127).astype(np.uint8))[:3]) / 255
        return F.normalize(torch.cat([look, 0.8 * (colour - 0.4)]), dim=0).numpy()

    def generate(self, prompts: Sequence[ScenePrompt], decoder: Decoder) -> list[tuple[ScenePrompt, Pixels]]:
        plates: dict[tuple[object, ...], Pixels] = {}
        codes = []
        for prompt in prompts:
            staying = [layer.cutout for layer in prompt.layers if layer.bounds is None]
            removed = [cutout for cutout in prompt.objects if not any(cutout.is_same(kept) for kept in staying)]
            # What is removed from the face of a larger object, such as a shirt's print, is filled with that object.
            beside = [kept for kept in staying if not any(kept.holds(gone) > 0.5 for gone in removed)]
            key = (id(prompt.picture), *removed, None, *beside)
            if key not in plates:
                plates[key] = without(self.shadows, self.inpainting, prompt.picture, removed, beside)
            codes.append((prompt, plates[key]))
        return codes

    def render(self, code: tuple[ScenePrompt, Pixels]) -> Rendering:
        prompt, plate = code
        canvas = plate.copy()
        occupied = union(plate, (layer.cutout for layer in prompt.layers if layer.bounds is None))
        drawn: list[Cutout | None] = []
        for layer in prompt.layers:
            if layer.bounds is None:
                box = layer.cutout.rows, layer.cutout.columns
                canvas[box] = mix(canvas[box], plate[box], floats(layer.cutout.mask))
                drawn.append(layer.cutout)
            else:
                drawn.append(placed := place(self.shadows, canvas, occupied, layer, prompt))
                occupied = np.maximum(occupied, placed.whole_mask()) if placed else occupied
        return Rendering(canvas, drawn)

    def transparent(self, cutout: Cutout) -> Pixels:
        return np.dstack([levels(own_colours(cutout)), cutout.mask])
