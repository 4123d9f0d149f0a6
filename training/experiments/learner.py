"""Train one method for a given processor time."""

import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.completion.tspn import SizePredictor
from slotpaint.training.experiments.methods import Method
from slotpaint.training.experiments.sets import AT_ONCE, Examples, Prediction

WARM_UP = 0.05
# The size MLP is fitted last, to conditions that have stopped moving. The time comes out of the method's own.
SIZE_SHARE = 0.05
SIZE_RATE = 1e-2
SIZE_BATCH = 256
SIZE_EXAMPLES = 8192


class Learner:
    """Trains a method with Adam. The rate warms up, and falls to zero over the last `decay` of the time."""

    def __init__(self, method: Method, draw: Callable[[int], Examples], seconds: float) -> None:
        self.method = method
        self.draw = draw
        self.seconds = seconds
        self.spent = 0.0
        self.steps = 0
        self.diverged = False
        self.optimiser = torch.optim.Adam(method.parameters(), fused=True)

    def advance(self, share: float) -> None:
        """Train until this share of the time is spent, taking at least one step in all."""
        total = self.seconds * (1 - SIZE_SHARE if self.method.size else 1)
        zero = time.process_time() - self.spent
        sizes = self.method.train().sizes
        while not self.diverged and (self.spent < share * total or not self.steps):
            progress = self.spent / total
            rate = sizes.learning_rate * min(0.01 + progress / WARM_UP, 1, (1 - progress) / sizes.decay)
            self.diverged = not _step(self.optimiser, self.method.loss(self.draw(sizes.batch)), rate)
            self.spent = time.process_time() - zero
            self.steps += 1

    def finish(self) -> None:
        """Spend the rest of the time, and then fit the size MLP if the method has one."""
        self.advance(1)
        self.method.eval()
        if self.method.size:
            zero = time.process_time() - self.spent
            self._fit_size(self.method.size, zero + self.seconds)
            self.spent = time.process_time() - zero

    def _fit_size(self, size: SizePredictor, until: float) -> None:
        halfway = (time.process_time() + until) / 2
        batches = list[tuple[Tensor, Tensor]]()
        while not batches or (time.process_time() < halfway and len(batches) * AT_ONCE < SIZE_EXAMPLES):
            examples = self.draw(AT_ONCE)
            with torch.no_grad():
                batches.append((self.method.condition(examples), examples.sizes))
        conditions, sizes = map(torch.cat, zip(*batches, strict=True))
        # Each method's conditions have a scale of their own. They are standardised for the fit, and the first layer
        # then takes that over.
        spread, mean = torch.std_mean(conditions, 0)
        spread = spread + 1e-6
        layer = next(m for m in size.modules() if isinstance(m, torch.nn.Linear))
        optimiser = torch.optim.Adam(size.parameters(), fused=True)
        start = time.process_time()
        while (now := time.process_time()) < until:
            rows = torch.randint(len(sizes), (SIZE_BATCH,))
            loss = size.loss((conditions[rows] - mean) / spread, sizes[rows])
            _step(optimiser, loss, SIZE_RATE * (until - now) / (until - start))
        with torch.no_grad():
            layer.weight /= spread
            layer.bias.sub_(layer.weight @ mean)


def _step(optimiser: torch.optim.Optimizer, loss: Tensor, rate: float) -> bool:
    """Take one step, and return whether the gradient was finite. If not, the weights stay as they were."""
    (group,) = optimiser.param_groups
    group["lr"] = rate
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    finite = bool(torch.nn.utils.clip_grad_norm_(group["params"], 1.0, foreach=True).isfinite())
    if finite:
        optimiser.step()
    return finite


@torch.no_grad()
def predict(method: Method, examples: Examples, sizes: Tensor | None = None) -> Prediction:
    """Predict the sets of any number of examples, a batch at a time. The result is on the CPU."""
    device = next(method.parameters()).device
    parts = []
    for rows in torch.split(torch.arange(len(examples.present)), AT_ONCE):
        condition = method.condition(examples.rows(rows).to(device))
        parts.append(method.predict(condition, None if sizes is None else sizes[rows].to(device)))
    length = max(1, *(part.confidence.shape[1] for part in parts))
    elements = [F.pad(part.elements, (0, 0, 0, length - part.elements.shape[1])) for part in parts]
    confidence = [F.pad(part.confidence, (0, length - part.confidence.shape[1])) for part in parts]
    return Prediction(torch.cat(elements).cpu(), torch.cat(confidence).cpu())
