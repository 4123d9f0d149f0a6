"""Frozen SAM 2.1, which outlines whatever points and boxes point at."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.devices import has_bfloat16
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD

Embedding = list[Tensor]
"""A picture's three feature maps, from which any number of prompts can be decoded."""


class Outlines(NamedTuple):
    logits: Tensor
    """(prompts, 3, side / 4, side / 4): for each prompt, three masks that it may mean."""
    quality: Tensor
    """(prompts, 3): the IoU that the network expects each mask to have."""


class Sam:
    def __init__(self, folder: Path, device: torch.device, side: int = 512) -> None:
        """It reads squares of `side` pixels. Its own 1,024 take about four times as long as 512."""
        # It takes seconds to import.
        transformers = import_module("transformers")
        transformers.logging.disable_progress_bar()
        # The repository describes the video model, of which this is the part for still pictures.
        config = transformers.Sam2Config.from_dict(
            json.loads((folder / "config.json").read_bytes()) | {"model_type": "sam2"}
        )
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
        self._network: Any = transformers.Sam2Model.from_pretrained(folder, config=config).to(device).eval()
        self.device = device
        self.side = side
        self._halved = has_bfloat16(device)
        self._positions = self._network.get_image_wide_positional_embeddings().detach()
        for layer in self._network.modules():
            if self._halved and isinstance(layer, nn.Linear):
                layer.bfloat16()

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._halved)

    @torch.inference_mode()
    def embed(self, image: Tensor) -> Embedding:
        """Encode an image (3, side, side) in [0, 1]."""
        with self._precision():
            maps = self._network.get_image_embeddings(((image - IMAGENET_MEAN) / IMAGENET_STD)[None].to(self.device))
        return [each.contiguous(memory_format=torch.channels_last) for each in maps]

    @torch.inference_mode()
    def outline(self, embedding: Embedding, points: Tensor, labels: Tensor) -> Outlines:
        """Decode prompts of `points` (prompts, points, 2), as x and y in fractions of the picture.

        A point's label (prompts, points) is 1 inside the object, 0 outside it, and 2 or 3 for the first or last corner
        of a box around it.
        """
        # The prompts' Fourier features need more precision than bfloat16 has.
        pixels = (points * self.side - 0.5)[None].to(self.device)
        sparse, dense = self._network.prompt_encoder(pixels, labels[None].to(self.device), None, None)
        with self._precision():
            logits, quality = self._decode(embedding, sparse[0], dense)
        return Outlines(logits.float().cpu(), quality.float().cpu())

    def _decode(self, embedding: Embedding, sparse: Tensor, dense: Tensor) -> Outlines:
        """Run the mask decoder's layers on encoded prompts (prompts, points, width).

        Its own `forward` copies every map into a channels-first layout, which is slower on a CPU.
        """
        decoder = self._network.mask_decoder
        fine, middle, coarse = embedding
        outputs = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        tokens = torch.cat([outputs.expand(len(sparse), -1, -1), sparse], 1)
        maps = (coarse + dense).expand(len(sparse), -1, -1, -1)
        tokens, cells = decoder.transformer(tokens[:, None], maps, self._positions, None)
        maps = rearrange(cells, "prompt 1 (y x) c -> prompt c y x", x=coarse.shape[-1])
        maps = decoder.activation(decoder.upscale_layer_norm(decoder.upscale_conv1(maps) + middle))
        maps = decoder.activation(decoder.upscale_conv2(maps) + fine)
        _, quality_token, *mask_tokens = tokens[:, 0, : len(outputs)].unbind(1)
        weights = [mlp(token) for mlp, token in zip(decoder.output_hypernetworks_mlps, mask_tokens, strict=True)]
        # The first mask is the single answer to a prompt that is not ambiguous.
        logits = torch.einsum("pmc,pcyx->pmyx", torch.stack(weights[1:], 1), maps)
        return Outlines(logits, decoder.iou_prediction_head(quality_token)[:, 1:])
