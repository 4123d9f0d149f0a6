"""The compact family's trainer. Its two workers share out the threads, or take turns on a single one.

| Progress | Pixel worker                          | Slot worker                                  |
|----------|---------------------------------------|----------------------------------------------|
| early    | the tokenizer and the painter         | slots and their field, on pixels             |
| middle   | the painter, on settled tokens        | those and the transformer                    |
| late     | also on the transformer's own tokens  | the same                                     |
"""

import random
import time
from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from slotpaint.model.devices import mixed_precision, open_to_threads
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.model.nn.layers import to_patches
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.losses import Losses, attention_loss, roughen
from slotpaint.training.recipes.compact import losses
from slotpaint.training.recipes.compact.guide import Guide
from slotpaint.training.swaps import among_relatives, as_collages

BATCH = 16
TOKENS_SETTLE = 0.35
FAVOUR_HARD = 0.45
PAINT_PREDICTIONS = 0.65

# Training sees too little of an absence that is rarer than this to draw it.
SELDOM = 0.01

Predictions = deque[tuple[int, Tensor]]
"""The transformer's latest tokens, each with the row of the picture that they should show."""


class Worker(Learner, ABC):
    """Trains some of a compact model's networks, and tracks each picture's last error."""

    peak_rate: float
    networks: tuple[str, ...]

    def __init__(self, model: CompactSlate, data: Dataset, guide: Guide, predictions: Predictions) -> None:
        super().__init__(self.peak_rate, *map(model.get_submodule, self.networks))
        self.model = model
        self.data = data
        self.guide = guide
        self.predictions = predictions
        self.errors = torch.full((data.trained_on,), torch.nan)

    def draw_rows(self, progress: float, in_pairs: bool = False) -> Tensor:
        """Return a batch of rows. Once the common cases are learned, they come in proportion to their last error."""
        if progress < FAVOUR_HARD:
            return self.data.draw_rows(BATCH, in_pairs)
        odds = (self.errors / self.errors.nanmean()).nan_to_num(1).clamp(0.3, 5)
        return self.data.draw_rows(BATCH, in_pairs, odds)

    def note_errors(self, rows: Tensor, errors: Tensor) -> None:
        """Record the pictures' errors relative to their batch, so that old errors compare with new ones."""
        self.errors[rows] = (errors / errors.mean()).detach().cpu()

    @abstractmethod
    def losses(self, progress: float) -> Losses:
        """Return the losses of a new batch."""

    def rates(self, progress: float) -> list[float]:
        """Return each network's share of the peak learning rate."""
        return [min(1, 1.25 * (1 - progress))] * len(self.networks)

    def step(self, progress: float) -> None:
        with mixed_precision(self.model.device):
            terms = self.losses(progress)
        self.learn(terms, self.rates(progress))


class PixelWorker(Worker):
    peak_rate = 4e-3
    networks = ("tokenizer", "painter")

    def rates(self, progress: float) -> list[float]:
        return [min(1, 1.5 * (1 - progress / TOKENS_SETTLE)), 1 - progress]

    def losses(self, progress: float) -> Losses:
        model = self.model
        rows = self.draw_rows(progress)
        predicted = []
        if progress > PAINT_PREDICTIONS and len(self.predictions) >= BATCH:
            predicted = [random.choice(self.predictions) for _ in range(BATCH * 3 // 4)]
            rows = rows[len(predicted) :]
        with torch.set_grad_enabled(progress < TOKENS_SETTLE):
            digits = model.tokenizer(self.data.images(rows).to(model.device))
        tokens = torch.cat([losses.noisy_tokens(digits, model.settings.levels), *(t[None] for _, t in predicted)])
        rows = torch.cat([rows, torch.tensor([row for row, _ in predicted], dtype=torch.long)])
        terms, errors = losses.paint_losses(model, self.data, rows, tokens, self.guide)
        self.note_errors(rows, errors)
        if progress > FAVOUR_HARD:
            # A part with more colours than its share, such as a crown of flowers, may now borrow others'.
            terms["palette"] = 0.05 * terms["palette"]
        return terms


class SlotWorker(Worker):
    peak_rate = 3e-3
    networks = ("encoder", "field", "transformer")

    def losses(self, progress: float) -> Losses:
        model = self.model
        data = self.data
        device = model.device
        patch = model.settings.patch
        rows = self.draw_rows(progress, in_pairs=True)
        images = data.images(rows)
        labels = self.guide.small(rows, model.settings.image_size)
        swaps = (
            among_relatives(data, rows, images, labels)
            if data.has_relatives
            else as_collages(images, labels, self.guide.nearness)
        )
        images = images.to(device)
        present = swaps.present.to(device)
        exact = swaps.exact
        slots, attention = model.attend(roughen(images))
        layers = model.field(slots[swaps.donors, torch.arange(slots.shape[1])], present)

        patches = to_patches((swaps.images - 0.5).to(device), patch)
        known = to_patches(swaps.known.to(device), patch)
        weights = losses.detail_weights(patches)
        errors = (weights * known.repeat(1, 1, 3) * (layers.sketch - patches).square()).mean((1, 2))
        self.note_errors(rows[:exact], errors[:exact])
        terms = {
            "attention": 0.3 * attention_loss(attention, labels.to(device), patch),
            "masks": losses.mask_loss(layers, swaps.allowed.to(device), present, patch),
            "sketch": 60 * errors.mean(),
        }
        if progress < TOKENS_SETTLE:
            return terms

        with torch.no_grad():
            digits = model.tokenizer(images[:exact])
        condition = model.transformer.condition(layers.code[:exact], present[:exact], layers.summary[:exact])
        logits = model.transformer(condition, losses.hide_some(digits, model.settings.levels))
        self.predictions.extend(zip(rows[:exact].tolist(), logits.argmax(-1).float(), strict=True))
        return terms | {"tokens": 2 * losses.token_loss(logits, digits, weights[:exact])}


def _prepare_thread(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def _work(worker: Worker, progress: float, until: float) -> None:
    worker.step(progress)
    while time.monotonic() < until:
        worker.step(progress)


class CompactTrainer(SoapTrainer):
    model: CompactSlate

    def __init__(self, model: CompactSlate, data: Dataset, guide: Guide, threads: int) -> None:
        predictions: Predictions = deque(maxlen=512)
        self.model = model
        self.data = data
        self.guide = guide
        self.workers = [PixelWorker(model, data, guide, predictions), SlotWorker(model, data, guide, predictions)]
        self.learners = self.workers
        self._at_once = min(threads, len(self.workers)) if open_to_threads(model.device) else 1
        self._pool = ThreadPoolExecutor(self._at_once, "", _prepare_thread, (threads // self._at_once,))

    def step(self, progress: float, until: float) -> None:
        first_until = until if self._at_once > 1 else (time.monotonic() + until) / 2
        turns = zip(self.workers, (first_until, until), strict=True)
        for job in [self._pool.submit(_work, worker, progress, end) for worker, end in turns]:
            job.result()

    @torch.no_grad()
    def finish(self) -> None:
        """Fit the model's classifier of parts, and choose each part's blank.

        That is its most ordinary slot among the pictures that lack the part, or among all if few do.
        """
        model = self.model
        rows = self.data.unrelated_rows(2048)
        if self.data.has_relatives:
            absent = self.data.absent[rows]
        else:
            labels = self.guide.small(rows, model.settings.image_size // 2)
            absent = torch.stack([(labels != part).flatten(1).all(1) for part in range(model.settings.slots)], 1)

        def slots_of(batch: Tensor) -> Tensor:
            return model.attend(self.data.images(batch).to(model.device))[0]

        slots = slots_of(rows[:512])
        all_slots = slots.flatten(0, 1)
        ridge = torch.eye(slots.shape[-1], device=model.device)
        model.part_weights[:] = torch.linalg.solve(all_slots.T @ all_slots + ridge, slots.sum(0).T).T
        for part, lacking in enumerate(absent.T):
            blanks = (slots_of(rows[lacking][:128]) if lacking.float().mean() > SELDOM else slots)[:, part]
            model.blanks[part] = blanks[torch.cdist(blanks, blanks).sum(1).argmin()]

    def work_done(self) -> str:
        pixels, slots = self.workers
        return (
            f"{pixels.steps:,} steps of the tokenizer and painter beside {slots.steps:,} of the slots and transformer"
        )
