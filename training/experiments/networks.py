"""The sizes of the networks, ours and the paper's, and the three methods built to them."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import cast

import torch
from torch import nn

from slotpaint.errors import InputError
from slotpaint.model.completion.set_encoder import SetEncoder
from slotpaint.model.completion.tspn import SizePredictor, Tspn
from slotpaint.training.experiments.dspn import Descent, Dspn
from slotpaint.training.experiments.encoders import RelationEncoder, ResNetEncoder, SmallEncoder
from slotpaint.training.experiments.methods import Examples, FixedStartTspn, Method, SetLoss, TspnMethod

METHODS = ("TSPN", "DSPN", "c-DSPN")
FIXED_START = "TSPN, fixed start"
"""An ablation that gives TSPN what both baselines have: the same initial points for every set."""
TSPNS = ("TSPN", FIXED_START)


@dataclass(frozen=True)
class Sizes:
    """The network sizes and hyperparameters of one experiment."""

    side: int
    """The side of a digit or a picture, in pixels."""
    condition: int
    encoder_width: int
    """The hidden width of the set encoder."""
    width: int
    depth: int
    shared: bool
    learning_rate: float
    """Where the tuning starts, for every method."""
    step_size: float
    """Where the tuning of DSPN's inner step starts."""
    batch: int
    picture_encoder: str | None = None
    heads: int = 4
    point_size: int | None = None
    """The size of TSPN's initial points, by default an element's."""
    descent_steps: int = 10
    every_step: bool = True
    """Whether DSPN's Chamfer loss is on every step's set, or on the last alone."""
    scatter_kinks: bool = False
    decay: float = 1.0
    """The last share of the time, over which the learning rate falls. Before it, a flat curve means convergence."""


PAPER_DIGITS = Sizes(28, 64, 256, 256, depth=3, shared=True, learning_rate=1e-3, step_size=800, batch=32)
PAPER_BOXES = Sizes(128, 512, 512, 256, 4, False, 1e-4, step_size=800, batch=32, picture_encoder="resnet34")
# In minutes of training, DSPN gains more from extra updates than from ten inner steps.
_SMALL = Sizes(0, 32, 64, 64, 3, True, 1e-2, step_size=300, batch=16, descent_steps=4, every_step=False)
SMALL_DIGITS = replace(_SMALL, side=14, width=32, scatter_kinks=True, decay=0.3)
# TSPN's points learn to share out the objects sooner when they lie on a line.
SMALL_BOXES = replace(_SMALL, side=48, shared=False, learning_rate=4e-3, picture_encoder="small", point_size=1)
# Both baselines find boxes sooner with fewer and longer inner steps.
SMALL_BOXES = replace(SMALL_BOXES, descent_steps=2, step_size=1200)


def check_encoder(sizes: Sizes) -> None:
    if sizes.picture_encoder == "resnet34" and not find_spec("transformers"):
        raise InputError("encoder", "ResNet-34 needs the extra `resnet`: pip install '.[resnet]'")


@torch.no_grad()
def _scatter_kinks(layer: nn.Linear) -> None:
    """Spread the bends of a first layer's ReLUs over the unit square.

    With no biases, every ReLU bends at a corner of the square, and the encoder starts nearly linear in it.
    """
    layer.weight *= 4
    layer.bias.copy_(-(layer.weight * torch.empty_like(layer.weight).uniform_(0.15, 0.85)).sum(1))


def build(name: str, sizes: Sizes, like: Examples, set_loss: SetLoss) -> Method:
    """Return the untrained method `name`, for sets of the shape that `like` has."""
    _, largest, coordinates = like.elements.shape
    picture_encoder: nn.Module | None = None
    if sizes.picture_encoder:
        picture_encoder = {"small": SmallEncoder, "resnet34": ResNetEncoder}[sizes.picture_encoder](sizes.condition)

    def set_encoder(inputs: int) -> nn.Module:
        encoder = (RelationEncoder if picture_encoder else SetEncoder)(
            inputs, largest, sizes.encoder_width, sizes.condition
        )
        # The official code's initial weights. Torch's own are smaller, and DSPN's steps go as their square.
        for layer in encoder.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        if sizes.scatter_kinks:
            _scatter_kinks(cast(nn.Linear, encoder.each[0]))
        return encoder

    if name in TSPNS:
        decoder = (FixedStartTspn if name == FIXED_START else Tspn)(
            coordinates, sizes.condition, largest, sizes.width, sizes.depth, sizes.heads, sizes.shared, sizes.point_size
        )
        # Its first guesses are near the middle of the unit square, not scattered around a corner.
        last = cast(nn.Linear, decoder.to_element[-1])
        nn.init.normal_(last.weight, std=0.1 / sizes.width**0.5)
        nn.init.constant_(last.bias, 0.5)
        return TspnMethod(picture_encoder or set_encoder(coordinates), decoder, set_loss)
    size = SizePredictor(sizes.condition, largest) if name == "c-DSPN" else None
    start = torch.rand(largest, coordinates)
    descent = Descent(sizes.descent_steps, sizes.step_size, sizes.every_step)
    return Dspn(set_encoder(coordinates + (size is None)), start, descent, set_loss, size, picture_encoder)
