"""Frozen DETR, which finds a picture's objects as boxes, and names them in COCO's words.

Its forward pass is written out here, because the checkpoint's backbone would otherwise need timm and torchvision.
"""

import math
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD
from slotpaint.model.pretrained.kernels import Convolution, attend
from slotpaint.model.pretrained.weights import Weights

STRIDE = 32
WIDTH = 256
HEADS = 8
LAYERS = 6
RESNET_BLOCKS = (3, 4, 6, 3)
BATCH_NORM_EPSILON = 1e-5
_LABELS = (
    ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,backpack,umbrella,,,handbag,"
    "tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
    "tennis racket,bottle,,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
    "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,"
    "keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush"
)
CATEGORIES = _LABELS.split(",")
"""By label. One that COCO does not use is empty."""


class Detections(NamedTuple):
    boxes: Tensor
    """(queries, 4): left, top, right and bottom, as fractions of the picture."""
    probabilities: Tensor
    """(queries, categories). What a row lacks of 1 is the chance that its query found nothing."""


def _folded(weights: Weights, convolution: str, norm: str, stride: int = 1) -> Convolution:
    """Return a convolution that also does the batch normalisation after it."""
    gain = weights[f"{norm}.weight"] * (weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON).rsqrt()
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    return Convolution(weights[f"{convolution}.weight"] * gain[:, None, None, None], bias, weights.dtype, stride)


class _Bottleneck:
    def __init__(self, weights: Weights, stride: int, is_first: bool) -> None:
        self._layers = [_folded(weights, f"conv{n}", f"bn{n}", stride if n == 2 else 1) for n in (1, 2, 3)]
        self._shortcut = _folded(weights, "downsample.0", "downsample.1", stride) if is_first else None

    def __call__(self, maps: Tensor) -> Tensor:
        narrow, middle, widen = self._layers
        result = widen(middle(narrow(maps).relu_()).relu_())
        return result.add_(self._shortcut(maps) if self._shortcut else maps).relu_()


class _Attention:
    def __init__(self, weights: Weights, name: str) -> None:
        gains = {"q": (WIDTH / HEADS) ** -0.5, "k": 1.0, "v": 1.0}
        self._project = [weights.linear(f"{name}.{role}_proj", gain) for role, gain in gains.items()]
        self._merge = weights.linear(f"{name}.out_proj")
        self._norm = weights.norm(f"{name}_layer_norm")

    def __call__(self, tokens: Tensor, positions: Tensor, others: Tensor, other_positions: Tensor) -> Tensor:
        """Update tokens (tokens, WIDTH) from `others`."""
        inputs = zip(self._project, (tokens + positions, others + other_positions, others), strict=True)
        attended = attend(*(rearrange(layer(x), "t (head c) -> 1 head t c", head=HEADS) for layer, x in inputs))
        return self._norm(tokens + self._merge(rearrange(attended, "1 head t c -> t (head c)")))


class _Block:
    """A layer of the encoder, or one of the decoder, which also attends to the encoder's result."""

    def __init__(self, weights: Weights, decodes: bool) -> None:
        self._own = _Attention(weights, "self_attn")
        self._cross = _Attention(weights, "encoder_attn") if decodes else None
        self._mlp = weights.mlp("fc1", "fc2", dtype=weights.dtype)
        self._norm = weights.norm("final_layer_norm")

    def __call__(self, tokens: Tensor, positions: Tensor, *encoded: Tensor) -> Tensor:
        tokens = self._own(tokens, positions, tokens, positions)
        if self._cross:
            tokens = self._cross(tokens, positions, *encoded)
        return self._norm(tokens + self._mlp(tokens))


def _positions(rows: int, columns: int) -> Tensor:
    """Return the sines and cosines (rows * columns, WIDTH) of each cell's place."""
    places = torch.cartesian_prod(torch.arange(1, rows + 1) / rows, torch.arange(1, columns + 1) / columns)
    angles = 2 * math.pi * places[..., None] / 10_000 ** (torch.arange(WIDTH // 4) / (WIDTH // 4))
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Detector:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype | None = None) -> None:
        self.device = device
        weights = Weights(folder, device, dtype)
        resnet = weights.under("model.backbone.conv_encoder.model")
        self._stem = _folded(resnet, "conv1", "bn1", 2)
        self._bottlenecks = [
            _Bottleneck(resnet.under(f"layer{stage}.{number}"), 2 if stage > 1 and not number else 1, not number)
            for stage, count in enumerate(RESNET_BLOCKS, 1)
            for number in range(count)
        ]
        self._project = Convolution(*weights.layer("model.input_projection"), weights.dtype)
        self._encoder = [_Block(weights.under(f"model.encoder.layers.{number}"), False) for number in range(LAYERS)]
        self._decoder = [_Block(weights.under(f"model.decoder.layers.{number}"), True) for number in range(LAYERS)]
        self._queries = weights["model.query_position_embeddings.weight"]
        self._norm = weights.norm("model.decoder.layernorm")
        self._classify = weights.layer("class_labels_classifier")
        self._locate = weights.under("bbox_predictor.layers").mlp("0", "1", "2")

    @torch.inference_mode()
    def __call__(self, image: Tensor) -> Detections:
        """Read an image (3, height, width) in [0, 1], whose sides are multiples of STRIDE."""
        maps = self._stem(((image - IMAGENET_MEAN) / IMAGENET_STD)[None].to(self.device))
        maps = F.max_pool2d(maps, 3, 2, 1).relu_()
        for bottleneck in self._bottlenecks:
            maps = bottleneck(maps)
        cells = rearrange(self._project(maps), "1 c y x -> (y x) c").float()
        positions = _positions(*maps.shape[2:]).to(self.device)
        for block in self._encoder:
            cells = block(cells, positions)
        found = torch.zeros_like(self._queries)
        for block in self._decoder:
            found = block(found, self._queries, cells, positions)
        found = self._norm(found)
        centres, sizes = self._locate(found).sigmoid().chunk(2, -1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
        return Detections(boxes.cpu(), F.linear(found, *self._classify).softmax(-1)[:, :-1].cpu())
