"""Frozen DINOv2, which turns a picture into a grid of features.

Its forward pass is written out here, as that is short, and `transformers` takes seconds to import.
"""

import json
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from slotpaint.model.pretrained.kernels import Linear, attend, fastest_dtype
from slotpaint.model.pretrained.weights import Weights

PATCH = 14
WIDTH = 384
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class _Block:
    def __init__(self, weights: Weights, heads: int, epsilon: float, dtype: torch.dtype) -> None:
        self._heads = heads
        self._norms = [(*weights.layer(name), epsilon) for name in ("norm1", "norm2")]
        gains = {"query": (WIDTH / heads) ** -0.5, "key": 1.0, "value": 1.0}
        matrices, biases = zip(*(weights.layer(f"attention.attention.{n}", g) for n, g in gains.items()), strict=True)
        self._project = Linear(torch.cat(matrices), torch.cat(biases), dtype)
        self._merge = Linear(*weights.layer("attention.output.dense", weights["layer_scale1.lambda1"]), dtype)
        self._widen = Linear(*weights.layer("mlp.fc1"), dtype, gelu=True)
        self._narrow = Linear(*weights.layer("mlp.fc2", weights["layer_scale2.lambda1"]), dtype)

    def update(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Add the block's result to float32 tokens (batch, tokens, WIDTH), in place. Return its queries and keys."""
        projected = self._project(F.layer_norm(tokens, (WIDTH,), *self._norms[0]))
        queries, keys, values = rearrange(projected, "b t (role head c) -> role b head t c", role=3, head=self._heads)
        attended = attend(queries, keys, values)
        tokens += self._merge(rearrange(attended, "b head t c -> b t (head c)"))
        tokens += self._narrow(self._widen(F.layer_norm(tokens, (WIDTH,), *self._norms[1])))
        return queries, keys


class Backbone:
    """The frozen feature extractor."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype | None = None) -> None:
        """Load it from `folder`, which holds the repository's `config.json` and `model.safetensors`.

        With no `dtype`, it computes in the one that is fastest on the device.
        """
        self.device = device
        dtype = dtype or fastest_dtype(device)
        config = json.loads((folder / "config.json").read_bytes())
        weights = Weights.load(folder, device)
        heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._blocks = [
            _Block(weights.under(f"encoder.layer.{number}"), heads, epsilon, dtype)
            for number in range(config["num_hidden_layers"])
        ]
        self._norm = (*weights.layer("layernorm"), epsilon)
        matrix, bias = weights.layer("embeddings.patch_embeddings.projection")
        self._embed = Linear(matrix.flatten(1), bias, torch.float32)
        positions = weights["embeddings.position_embeddings"]
        self._class_token = weights["embeddings.cls_token"] + positions[:, :1]
        grid = rearrange(positions[:, 1:], "1 (y x) c -> 1 c y x", y=config["image_size"] // PATCH)
        self._positions = lru_cache(4)(lambda *shape: F.interpolate(grid, shape, mode="bicubic").flatten(2).mT)

    def __call__(self, images: Tensor) -> Tensor:
        """Map images (batch, 3, height, width) in [0, 1] to features (batch, WIDTH, height / PATCH, width / PATCH)."""
        return self.with_attention(images)[0]

    @torch.no_grad()
    def with_attention(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features, and the class token's last attention (batch, heads, rows, columns) to each patch."""
        rows, columns = (side // PATCH for side in images.shape[2:])
        pixels = ((images[..., : rows * PATCH, : columns * PATCH] - IMAGENET_MEAN) / IMAGENET_STD).to(self.device)
        patches = self._embed(rearrange(pixels, "b c (y h) (x w) -> b (y x) (c h w)", h=PATCH, w=PATCH))
        tokens = torch.cat([self._class_token.expand(len(images), -1, -1), patches + self._positions(rows, columns)], 1)
        for block in self._blocks:
            queries, keys = block.update(tokens)
        attention = (queries[:, :, :1].float() @ keys[:, :, 1:].float().mT).softmax(-1)
        features = rearrange(F.layer_norm(tokens[:, 1:], (WIDTH,), *self._norm), "b (y x) c -> b c y x", y=rows)
        return features, attention.view(len(images), -1, rows, columns)
