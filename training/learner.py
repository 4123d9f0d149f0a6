"""Some networks and their optimiser."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from slotpaint.training.loop import clip_or_stop
from slotpaint.training.soap import Soap

WARM_UP_STEPS = 40


class Learner:
    def __init__(self, peak_rate: float, *parts: nn.Module) -> None:
        self.peak_rate, self.steps = peak_rate, 0
        self.parameters = [parameter for part in parts for parameter in part.parameters()]
        self.optimiser = Soap([{"params": list(part.parameters())} for part in parts])
        self.recent: dict[str, float] = {}
        """Running means of the losses."""

    def learn(self, losses: dict[str, Tensor], shares: float | Sequence[float]) -> None:
        """One step, at a share of the peak rate: one for all the parts, or one for each."""
        groups = self.optimiser.param_groups
        for group, share in zip(
            groups, shares if isinstance(shares, Sequence) else [shares] * len(groups), strict=True
        ):
            group["lr"] = self.peak_rate * max(share, 0) * min(1, (self.steps + 1) / WARM_UP_STEPS)
        self.optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        clip_or_stop(self.parameters, losses)
        self.optimiser.step()
        self.steps += 1
        self.recent = {k: 0.98 * self.recent.get(k, v.item()) + 0.02 * v.item() for k, v in losses.items()}

    def state(self) -> tuple[int, dict[str, Any]]:
        return self.steps, self.optimiser.state_dict()

    def restore(self, state: tuple[int, dict[str, Any]]) -> None:
        self.steps = state[0]
        self.optimiser.load_state_dict(state[1])
