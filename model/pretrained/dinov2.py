"""Frozen DINOv2, which turns a picture into a grid of features.

Its forward pass is written out here, as that is short, and `transformers` takes seconds to import.
"""

from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from slotpaint.model.pretrained.kernels import Linear, attend
from slotpaint.model.pretrained.weights import Weights

PATCH = 14
WIDTH = 384
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class _Block:
    def __init__(self, weights: Weights) -> None:
        self._heads = weights.config["num_attention_heads"]
        self._norms = [weights.norm(name, weights.config["layer_norm_eps"]) for name in ("norm1", "norm2")]
        gains = {"query": (WIDTH / self._heads) ** -0.5, "key": 1.0, "value": 1.0}
        matrices, biases = zip(*(weights.layer(f"attention.attention.{n}", g) for n, g in gains.items()), strict=True)
        self._project = Linear(torch.cat(matrices), torch.cat(biases), weights.dtype)
        self._merge = weights.linear("attention.output.dense", weights["layer_scale1.lambda1"])
        self._widen = weights.linear("mlp.fc1", gelu=True)
        self._narrow = weights.linear("mlp.fc2", weights["layer_scale2.lambda1"])

    def update(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Add the block's result to float32 tokens (batch, tokens, WIDTH), in place. Return its queries and keys."""
        projected = self._project(self._norms[0](tokens))
        queries, keys, values = rearrange(projected, "b t (role head c) -> role b head t c", role=3, head=self._heads)
        tokens += self._merge(rearrange(attend(queries, keys, values), "b head t c -> b t (head c)"))
        tokens += self._narrow(self._widen(self._norms[1](tokens)))
        return queries, keys


class Backbone:
    """The frozen feature extractor."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype | None = None) -> None:
        self.device = device
        weights = Weights(folder, device, dtype)
        self._blocks = [_Block(weights.under(f"encoder.layer.{n}")) for n in range(weights.config["num_hidden_layers"])]
        self._norm = weights.norm("layernorm", weights.config["layer_norm_eps"])
        matrix, bias = weights.layer("embeddings.patch_embeddings.projection")
        self._embed = Linear(matrix.flatten(1), bias, torch.float32)
        positions = weights["embeddings.position_embeddings"]
        self._class_token = weights["embeddings.cls_token"] + positions[:, :1]
        grid = rearrange(positions[:, 1:], "1 (y x) c -> 1 c y x", y=weights.config["image_size"] // PATCH)
        self._positions = lru_cache(4)(lambda *shape: F.interpolate(grid, shape, mode="bicubic").flatten(2).mT)

    def __call__(self, images: Tensor) -> Tensor:
        """Map images (batch, 3, height, width) in [0, 1] to features (batch, WIDTH, height / PATCH, width / PATCH)."""
        return self.with_attention(images)[0]

    @torch.no_grad()
    def tokens(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the tokens (batch, 1 + patches, WIDTH), and the last attention of the first, which is the class's."""
        rows, columns = (side // PATCH for side in images.shape[2:])
        pixels = ((images[..., : rows * PATCH, : columns * PATCH] - IMAGENET_MEAN) / IMAGENET_STD).to(self.device)
        patches = self._embed(rearrange(pixels, "b c (y h) (x w) -> b (y x) (c h w)", h=PATCH, w=PATCH))
        tokens = torch.cat([self._class_token.expand(len(images), -1, -1), patches + self._positions(rows, columns)], 1)
        for block in self._blocks:
            queries, keys = block.update(tokens)
        attention = (queries[:, :, :1].float() @ keys[:, :, 1:].float().mT).softmax(-1)
        return self._norm(tokens), attention.view(len(images), -1, rows, columns)

    def with_attention(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features, and the class token's last attention (batch, heads, rows, columns) to each patch."""
        tokens, attention = self.tokens(images)
        return rearrange(tokens[:, 1:], "b (y x) c -> b c y x", y=attention.shape[2]), attention
