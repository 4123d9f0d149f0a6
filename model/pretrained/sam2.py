"""Frozen SAM 2.1, which outlines whatever points and boxes point at."""

import json
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD
from slotpaint.model.pretrained.hiera import Hiera
from slotpaint.model.pretrained.kernels import Linear, fastest_dtype

Embedding = list[Tensor]
"""A picture's three feature maps, from which any number of prompts can be decoded."""


class Outlines(NamedTuple):
    logits: Tensor
    """(prompts, 3, side / 4, side / 4): for each prompt, three masks that it may mean."""
    quality: Tensor
    """(prompts, 3): the IoU that the network expects each mask to have."""


def load_network(folder: Path, side: int) -> Any:
    """Load the `transformers.Sam2Model` in `folder`, for squares of `side` pixels."""
    # It takes seconds to import.
    transformers = import_module("transformers")
    transformers.logging.disable_progress_bar()
    # The repository describes the video model, of which this is the part for still pictures.
    config = transformers.Sam2Config.from_dict(
        json.loads((folder / "config.json").read_bytes()) | {"model_type": "sam2"}
    )
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
    return transformers.Sam2Model.from_pretrained(folder, config=config).eval().requires_grad_(False)


class Sam:
    def __init__(self, folder: Path, device: torch.device, side: int = 512, dtype: torch.dtype | None = None) -> None:
        """It reads squares of `side` pixels. Its own 1,024 take about four times as long as 512.

        With no `dtype`, it computes in the one that is fastest on the device.
        """
        self.device = device
        self.side = side
        self._dtype = dtype or fastest_dtype(device)
        network = load_network(folder, side).to(device)
        self._positions = network.get_image_wide_positional_embeddings()
        self._encoder = Hiera(network, side, self._dtype)
        # The library's tensors are views of the file, all of which stays in memory while any of them does.
        self._prompt_encoder: Any = deepcopy(network.prompt_encoder)
        self._decoder: Any = deepcopy(network.mask_decoder)
        for name, layer in list(self._decoder.named_modules()):
            if isinstance(layer, nn.Linear):
                self._decoder.set_submodule(name, Linear(layer.weight, layer.bias, self._dtype))

    @torch.inference_mode()
    def embed(self, image: Tensor) -> Embedding:
        """Encode an image (3, side, side) in [0, 1]."""
        return self._encoder(((image - IMAGENET_MEAN) / IMAGENET_STD).to(self.device))

    @torch.inference_mode()
    def outline(self, embedding: Embedding, points: Tensor, labels: Tensor) -> Outlines:
        """Decode prompts of `points` (prompts, points, 2), as x and y in fractions of the picture.

        A point's label (prompts, points) is 1 inside the object, 0 outside it, and 2 or 3 for the first or last corner
        of a box around it.
        """
        # The prompts' Fourier features need more precision than bfloat16 has.
        pixels = (points * self.side - 0.5)[None].to(self.device)
        sparse, dense = self._prompt_encoder(pixels, labels[None].to(self.device), None, None)
        with torch.autocast(self.device.type, torch.bfloat16, self._dtype == torch.bfloat16):
            logits, quality = self._decode(embedding, sparse[0], dense)
        return Outlines(logits.float().cpu(), quality.float().cpu())

    def _decode(self, embedding: Embedding, sparse: Tensor, dense: Tensor) -> Outlines:
        """Run the mask decoder's layers on encoded prompts (prompts, points, width).

        Its own `forward` copies every map into a channels-first layout, which is slower on a CPU.
        """
        decoder = self._decoder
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
