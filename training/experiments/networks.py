"""The sizes of the networks, ours and the paper's."""

from dataclasses import dataclass, replace
from importlib.util import find_spec

from slotpaint.errors import InputError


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
