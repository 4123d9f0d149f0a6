"""The paper family's trainer. The dVAE and the slots' transformer learn together."""

import math
import time
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from slotpaint.errors import InputError
from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.distributed import SINGLE_PROCESS, ProcessGroup
from slotpaint.training.recipes.paper.schedule import Schedule
from slotpaint.training.trainer import Trainer, clip_or_stop

LOSSES = ("pixels", "tokens")


class Objective(nn.Module):
    """The model's training losses as one module, so that DistributedDataParallel can wrap them."""

    def __init__(self, model: PaperSlate) -> None:
        super().__init__()
        self.model = model

    def _noise(self, seeds: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the Gumbel noise of the soft and the hard tokens, and the noise that slots start from.

        Each picture has its own seed, so that how a batch is split up cannot change the update.
        """
        settings = self.model.settings
        device = self.model.device
        drawn = []
        for seed in seeds:
            generator = torch.Generator(device).manual_seed(seed)
            gumbel = torch.empty(2, settings.levels, settings.side, settings.side, device=device)
            gumbel.exponential_(generator=generator).clamp_min_(1e-20).log_().neg_()
            drawn.append((*gumbel, torch.randn(self.model.noise.shape, generator=generator, device=device)))
        soft, hard, start = map(torch.stack, zip(*drawn, strict=True))
        return soft, hard, start

    def forward(self, images: Tensor, seeds: list[int], tau: float) -> Tensor:
        """Return the squared error and the cross-entropy, (2,), each summed over the pictures."""
        model = self.model
        soft, hard, start = self._noise(seeds)
        scores = model.dvae.encoder(images).float().log_softmax(1)
        pixels = (model.dvae.decoder(((scores + soft) / tau).softmax(1)).float() - images).square().sum()
        tokens = (scores.detach() + hard).argmax(1).flatten(1)[..., None]
        slots, _ = model.encoder(model.embed(tokens), model.encoder.start(start))
        logits = model.transformer(model.condition(slots, slots.new_ones(slots.shape[:2], dtype=torch.bool)), tokens)
        return torch.stack([pixels, F.cross_entropy(logits.flatten(0, 2), tokens.flatten(), reduction="sum")])


class PaperTrainer(Trainer):
    model: PaperSlate

    def __init__(
        self, model: PaperSlate, data: Dataset, schedule: Schedule, processes: ProcessGroup = SINGLE_PROCESS
    ) -> None:
        if schedule.batch < processes.size:
            raise InputError("batch", f"must be at least the number of processes ({processes.size})")
        self.model = model
        self.data = data
        self.schedule = schedule
        self.processes = processes
        self.objective = Objective(model)
        self.shared = DistributedDataParallel(self.objective) if processes.size > 1 else None
        rest = [parameter for name, parameter in model.named_parameters() if not name.startswith("dvae.")]
        self.optimiser = torch.optim.Adam([{"params": list(model.dvae.parameters())}, {"params": rest}])
        # Validation has pictures of its own, so that nothing at all is learned from the held-out ones.
        self.training_count = data.trained_on - data.held_out
        self.epoch_steps = max(1, self.training_count // schedule.batch)
        self.micro_batch = schedule.micro_batch or (schedule.batch if model.device.type == "cuda" else 2)
        self.steps = 0
        self.halvings = 0
        self.stale_epochs = 0
        self.best = math.inf
        torch.manual_seed(processes.rank)

    def _micro_batches(self, count: int) -> list[Tensor]:
        """Return this process's share of `range(count)`, in micro-batches."""
        places = torch.arange(count)[self.processes.rank :: self.processes.size]
        return list(torch.split(places, self.micro_batch)) if len(places) else []

    def _losses(self, objective: nn.Module, rows: Tensor, seeds: Tensor) -> Tensor:
        device = self.model.device
        with mixed_precision(device) if device.type == "cuda" else nullcontext():
            losses: Tensor = objective(self.data.images(rows).to(device), seeds.tolist(), self.schedule.tau(self.steps))
        return losses

    def rates(self) -> tuple[float, float]:
        """Return the learning rates of the dVAE and of the rest."""
        warmth = min(1, (self.steps + 1) / self.schedule.warm_up_steps)
        return self.schedule.dvae_rate, self.schedule.rate * warmth / 2**self.halvings

    def step(self) -> dict[str, float]:
        """Learn from one batch, validate if that ends an epoch, and return the batch's losses."""
        batch = self.schedule.batch
        epoch, within = divmod(self.steps, self.epoch_steps)
        order = torch.randperm(self.training_count, generator=torch.Generator().manual_seed(epoch))
        for group, rate in zip(self.optimiser.param_groups, self.rates(), strict=True):
            group["lr"] = rate
        self.model.train()
        self.optimiser.zero_grad()
        total = torch.zeros(2, device=self.model.device)
        micro_batches = self._micro_batches(batch)
        for places in micro_batches:
            with self.shared.no_sync() if self.shared and places is not micro_batches[-1] else nullcontext():
                rows = order[(within * batch + places) % self.training_count]
                losses = self._losses(self.shared or self.objective, rows, self.steps * batch + places) / batch
                # DistributedDataParallel averages the processes' gradients, and they must add up.
                torch.autograd.backward(losses.sum() * self.processes.size)
            total += losses.detach()
        self.model.eval()
        named = dict(zip(LOSSES, self.processes.total(total), strict=True))
        clip_or_stop(list(self.model.parameters()), named, self.schedule.clip)
        self.optimiser.step()
        self.steps += 1
        if self.steps % self.epoch_steps == 0:
            self.note_validation(self.validate())
        return {name: loss.item() for name, loss in named.items()}

    @torch.no_grad()
    def validate(self) -> float:
        """Return the mean loss of the validation pictures."""
        total = torch.zeros(2, device=self.model.device)
        count = self.data.trained_on - self.training_count
        for places in self._micro_batches(count):
            total += self._losses(self.objective, self.training_count + places, places)
        return float(self.processes.total(total).sum()) / count

    def note_validation(self, loss: float) -> None:
        """Halve the learning rate once `patience` epochs have passed with no better validation loss."""
        self.stale_epochs = 0 if loss < self.best else self.stale_epochs + 1
        self.best = min(loss, self.best)
        if self.stale_epochs >= self.schedule.patience:
            self.halvings += 1
            self.stale_epochs = 0

    def advance(self, progress: float, until: float) -> dict[str, float]:
        losses = self.step()
        while self.processes.broadcast(time.monotonic() < until):
            losses = self.step()
        return losses | ({"validation": self.best} if self.best < math.inf else {})

    def state(self) -> dict[str, Any]:
        counters = (self.steps, self.halvings, self.stale_epochs, self.best)
        return {"optimiser": self.optimiser.state_dict(), "counters": counters}

    def restore(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state["optimiser"])
        self.steps, self.halvings, self.stale_epochs, self.best = state["counters"]
        torch.manual_seed(self.steps * self.processes.size + self.processes.rank)

    def work_done(self) -> str:
        return f"{self.steps:,} steps of {self.schedule.batch} pictures"
