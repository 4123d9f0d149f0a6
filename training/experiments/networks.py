"""The sizes of the networks, ours and the paper's, and the three methods built to them."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import cast

import torch
from torch import nn

from slotpaint.errors import InputError
from slotpaint.model.set_encoder import SetEncoder
from slotpaint.model.tspn import SizePredictor, Tspn
from slotpaint.training.experiments.dspn import Descent, Dspn
from slotpaint.training.experiments.encoders import RelationEncoder, ResNetEncoder, SmallEncoder
from slotpaint.training.experiments.methods import Examples, Method, SetLoss, TspnMethod

METHODS = ("TSPN", "DSPN", "c-DSPN")


@dataclass(frozen=True)
class Sizes:
    side: int
    """Of a digit or a picture, in pixels."""
    condition: int
    encoder_width: int
    """Of the set encoder."""
    width: int
    depth: int
    shared: bool
    learning_rate: float
    """Where the tuning starts, for every method."""
    step_size: float
    """Where the tuning of DSPN's inner step starts."""
    batch: int
    picture_encoder: str | None = None


SMALL_DIGITS = Sizes(14, 32, 64, 64, depth=3, shared=True, learning_rate=1e-2, step_size=200, batch=16)
PAPER_DIGITS = Sizes(28, 64, 256, 256, depth=3, shared=True, learning_rate=1e-3, step_size=800, batch=32)
SMALL_BOXES = Sizes(48, 32, 64, 64, 3, False, learning_rate=6e-3, step_size=200, batch=16, picture_encoder="small")
PAPER_BOXES = Sizes(128, 512, 512, 256, 4, False, 1e-4, step_size=800, batch=32, picture_encoder="resnet34")


def check_encoder(sizes: Sizes) -> None:
    if sizes.picture_encoder == "resnet34" and not find_spec("transformers"):
        raise InputError("encoder", "ResNet-34 needs the extra `resnet`: pip install '.[resnet]'")


def build(name: str, sizes: Sizes, like: Examples, set_loss: SetLoss) -> Method:
    _, largest, coordinates = like.elements.shape
    reader: nn.Module | None = None
    if sizes.picture_encoder:
        reader = {"small": SmallEncoder, "resnet34": ResNetEncoder}[sizes.picture_encoder](sizes.condition)

    def set_encoder(inputs: int) -> nn.Module:
        encoder = (RelationEncoder if reader else SetEncoder)(inputs, largest, sizes.encoder_width, sizes.condition)
        # The official code's initial weights. Torch's own are smaller, and DSPN's steps go as their square.
        for layer in encoder.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        return encoder

    if name == "TSPN":
        decoder = Tspn(coordinates, sizes.condition, largest, sizes.width, sizes.depth, shared=sizes.shared)
        # Its first guesses are near the middle of the unit square, not scattered around a corner.
        last = cast(nn.Linear, decoder.to_element[-1])
        nn.init.normal_(last.weight, std=0.1 / sizes.width**0.5)
        nn.init.constant_(last.bias, 0.5)
        return TspnMethod(reader or set_encoder(coordinates), decoder, set_loss)
    size = SizePredictor(sizes.condition, largest) if name == "c-DSPN" else None
    start, descent = torch.rand(largest, coordinates), Descent(step_size=sizes.step_size)
    return Dspn(set_encoder(coordinates + (size is None)), start, descent, set_loss, size, reader)
