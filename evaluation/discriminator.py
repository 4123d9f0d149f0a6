"""A small CNN that learns to tell composed pictures from real ones. The slower it learns, the more real they look."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from slotpaint.events import track
from slotpaint.model.devices import mixed_precision

WIDTHS = (6, 16, 32, 64, 64)
DETAIL_GAIN = 30
# A step takes this many real pictures, and as many others.
BATCH = 16
RATE = 2e-3
POINTS = 10
TESTED_SHARE = 0.2


def _network() -> nn.Module:
    blocks = ((nn.Conv2d(a, b, 3, 2, 1), nn.GroupNorm(4, b), nn.LeakyReLU(0.2)) for a, b in pairwise(WIDTHS))
    layers = [layer for block in blocks for layer in block]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], 1))


def _with_detail(pictures: Tensor) -> Tensor:
    """Append amplified fine detail to pictures (batch, 3, side, side), as three more channels.

    Colours vary so much that blur and speckle otherwise take thousands of steps to notice.
    """
    detail = pictures - F.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    return torch.cat([pictures, (DETAIL_GAIN * detail).abs().log1p()], 1)


def training_curves(
    real: Tensor, other: Tensor, steps: int, seed: int, device: torch.device, title: str
) -> dict[str, Tensor]:
    """Train a discriminator, and return its `loss` and its held-out `accuracy` at each of a few `steps`.

    `real` and `other` are bytes of one shape, (pictures, side, side, 3). One seed gives every model the same start.
    """
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = _network().to(device)
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    generator = torch.Generator().manual_seed(seed)
    tested = max(1, round(TESTED_SHARE * len(real)))

    def margins(rows: Tensor) -> Tensor:
        """Return the logits of the real and then the other pictures, signed so that a right answer is above 0."""
        pictures = torch.cat([real[rows], other[rows]]).to(device).permute(0, 3, 1, 2).contiguous()
        with mixed_precision(device):
            logits = network(_with_detail(pictures / 127.5 - 1))[:, 0].float()
        return torch.cat([logits[: len(rows)], -logits[len(rows) :]])

    curves: dict[str, list[float]] = {"steps": [], "loss": [], "accuracy": []}
    losses = []
    for step in track(range(1, steps + 1), title):
        loss = F.softplus(-margins(torch.randint(tested, len(real), (BATCH,), generator=generator))).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        losses.append(loss.item())
        if step % max(1, steps // POINTS) == 0 or step == steps:
            with torch.no_grad():
                right = torch.cat([margins(rows) > 0 for rows in torch.split(torch.arange(tested), 2 * BATCH)])
            curves["steps"].append(step)
            curves["loss"].append(sum(losses) / len(losses))
            curves["accuracy"].append(float(right.float().mean()))
            losses = []
    return {name: torch.tensor(curve) for name, curve in curves.items()}
