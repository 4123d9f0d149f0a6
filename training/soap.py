"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient covariance."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

REFRESH_EVERY = 25
LONGEST_ROTATED = 520


def _rotate(matrix: Tensor, bases: list[Tensor | None], back: bool = False) -> Tensor:
    """Rotate a matrix into its left and right bases, or `back` out of them. A side with no basis stays as it is."""
    left, right = bases
    if left is not None:
        matrix = (left if back else left.T) @ matrix
    if right is not None:
        matrix = matrix @ (right.T if back else right)
    return matrix


class Soap(torch.optim.Optimizer):
    """The SOAP optimiser. Parameters that are vectors get plain Adam, and no weight decay.

    A matrix's side that is longer than `longest_rotated` is left unrotated, as its basis would cost more than it saves.
    """

    def __init__(self, parameters: ParamsT, weight_decay: float = 0.01, longest_rotated: int = LONGEST_ROTATED) -> None:
        super().__init__(parameters, {"lr": 0.0, "betas": (0.95, 0.99), "weight_decay": weight_decay})
        self.longest_rotated = longest_rotated

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad.reshape(len(parameter), -1), group)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[parameter]
        beta1, beta2 = group["betas"]
        is_matrix = parameter.dim() > 1
        if not state:
            sizes = [n if is_matrix and n <= self.longest_rotated else 0 for n in gradient.shape]
            state.update(
                count=0,
                mean=torch.zeros_like(gradient),
                square=torch.zeros_like(gradient),
                covariances=[gradient.new_zeros(n, n) if n else None for n in sizes],
                bases=[torch.eye(n, device=gradient.device) if n else None for n in sizes],
            )
        state["count"] += 1
        count = state["count"]

        rotated = _rotate(gradient, state["bases"])
        state["mean"].lerp_(rotated, 1 - beta1)
        state["square"].mul_(beta2).addcmul_(rotated, rotated, value=1 - beta2)
        change = _rotate(state["mean"] / state["square"].sqrt().add_(1e-9), state["bases"], back=True)
        if is_matrix:
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
        rate = group["lr"] * (1 - beta2**count) ** 0.5 / (1 - beta1**count)
        parameter.add_(change.view(parameter.shape), alpha=-rate)

        if count % 2:
            for covariance, rows in zip(state["covariances"], (gradient, gradient.T), strict=True):
                if covariance is not None:
                    covariance.addmm_(rows, rows.T, beta=beta2**2, alpha=1 - beta2**2)
        if is_matrix and (count % REFRESH_EVERY == 0 or count in (1, 5, 12)):
            self._refresh(state)

    @staticmethod
    def _refresh(state: dict[str, Any]) -> None:
        """Update each basis by one round of power iteration, and rotate Adam's moments into the new one."""
        mean = _rotate(state["mean"], state["bases"], back=True)
        for axis, (covariance, basis) in enumerate(zip(state["covariances"], state["bases"], strict=True)):
            if basis is None:
                continue
            moved = covariance @ basis / (covariance.trace() + 1e-30) + 1e-9 * basis
            order = (basis * moved).sum(0).argsort(descending=True)
            state["bases"][axis] = torch.linalg.qr(moved[:, order]).Q
            overlap = (basis.T @ state["bases"][axis]).square()
            state["square"] = _rotate(state["square"], [None, overlap] if axis else [overlap, None])
        state["mean"] = _rotate(mean, state["bases"])
