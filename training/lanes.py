"""The compact family's two halves, which train side by side. Progress runs from 0 to 1.

| Progress | Pixel lane                            | Slot lane                                    |
|----------|---------------------------------------|----------------------------------------------|
| early    | the tokenizer and the painter         | slots and their field, on pixels             |
| middle   | the painter, on settled tokens        | those and the transformer                    |
| late     | also on the transformer's own tokens  | the same                                     |
"""

import random
from abc import ABC, abstractmethod
from collections import deque

import torch
from torch import Tensor, nn

from slotpaint.errors import InputError
from slotpaint.model.compact import CompactSlate
from slotpaint.model.layers import to_patches
from slotpaint.training import losses
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.losses import Losses
from slotpaint.training.precision import mixed_precision
from slotpaint.training.soap import Soap

BATCH = 16
WARM_UP_STEPS = 40
SLOTS_SPLIT = 0.04
TOKENS_SETTLE = 0.35
FAVOUR_HARD = 0.45
PAINT_PREDICTIONS = 0.65

Predictions = deque[tuple[int, Tensor]]
"""The transformer's latest tokens, each with the row of the picture that they should show."""


class Lane(ABC):
    peak_rate: float

    def __init__(self, model: CompactSlate, data: Dataset, predictions: Predictions, *parts: nn.Module) -> None:
        self.model, self.data, self.predictions = model, data, predictions
        self.parameters = [parameter for part in parts for parameter in part.parameters()]
        self.optimiser = Soap([{"params": list(part.parameters())} for part in parts])
        self.steps = 0
        self.recent: dict[str, float] = {}
        self.errors = torch.full((data.trained_on,), torch.nan)

    def draw_rows(self, progress: float, relatives: bool = False) -> Tensor:
        """Once the common cases are learned, pictures come up in proportion to their last error."""
        if progress < FAVOUR_HARD:
            return self.data.draw_rows(BATCH, relatives)
        odds = (self.errors / self.errors.nanmean()).nan_to_num(1).clamp(0.3, 5)
        return self.data.draw_rows(BATCH, relatives, odds)

    def note_errors(self, rows: Tensor, errors: Tensor) -> None:
        """Relative to their batch, so that old errors compare with new ones."""
        self.errors[rows] = (errors / errors.mean()).detach().cpu()

    @abstractmethod
    def losses(self, progress: float) -> Losses: ...

    def rates(self, progress: float) -> list[float]:
        """Each part's share of the peak learning rate."""
        return [min(1, 1.25 * (1 - progress))] * len(self.optimiser.param_groups)

    def step(self, progress: float) -> None:
        for group, share in zip(self.optimiser.param_groups, self.rates(progress), strict=True):
            group["lr"] = self.peak_rate * max(share, 0) * min(1, (self.steps + 1) / WARM_UP_STEPS)
        with mixed_precision(self.model.device):
            terms = self.losses(progress)
        self.optimiser.zero_grad()
        torch.autograd.backward(list(terms.values()))
        if not nn.utils.clip_grad_norm_(self.parameters, 1.0).isfinite():
            shown = ", ".join(f"{name} {term.item():.3g}" for name, term in terms.items())
            raise InputError("training", f"the loss diverged ({shown}); the same command resumes from the last save")
        self.optimiser.step()
        self.steps += 1
        self.recent = {k: 0.98 * self.recent.get(k, v.item()) + 0.02 * v.item() for k, v in terms.items()}


class PixelLane(Lane):
    peak_rate = 4e-3

    def __init__(self, model: CompactSlate, data: Dataset, predictions: Predictions, palette: Tensor) -> None:
        super().__init__(model, data, predictions, model.tokenizer, model.painter)
        self.palette = palette

    def rates(self, progress: float) -> list[float]:
        return [min(1, 1.5 * (1 - progress / TOKENS_SETTLE)), 1 - progress]

    def losses(self, progress: float) -> Losses:
        model, rows = self.model, self.draw_rows(progress)
        predicted = []
        if progress > PAINT_PREDICTIONS and len(self.predictions) >= BATCH:
            predicted = [random.choice(self.predictions) for _ in range(BATCH * 3 // 4)]
            rows = rows[len(predicted) :]
        with torch.set_grad_enabled(progress < TOKENS_SETTLE):
            digits = model.tokenizer(self.data.images(rows).to(model.device))
        tokens = torch.cat([losses.noisy_tokens(digits, model.settings.levels), *(t[None] for _, t in predicted)])
        rows = torch.cat([rows, torch.tensor([row for row, _ in predicted], dtype=torch.long)])
        terms, errors = losses.paint_losses(model, self.data, rows, tokens, self.palette)
        self.note_errors(rows, errors)
        if "palette" in terms and progress > FAVOUR_HARD:
            # A part with more colours than its share, such as a crown of flowers, may now borrow others'.
            terms["palette"] = 0.05 * terms["palette"]
        return terms


class SlotLane(Lane):
    peak_rate = 3e-3

    def __init__(self, model: CompactSlate, data: Dataset, predictions: Predictions) -> None:
        super().__init__(model, data, predictions, model.encoder, model.field, model.transformer)

    def losses(self, progress: float) -> Losses:
        model, data = self.model, self.data
        rows = self.draw_rows(progress, relatives=True)
        images = data.images(rows).to(model.device)
        patches = to_patches(images - 0.5, model.settings.patch)
        slots, attention = model.encoder(losses.roughen(images))
        present = slots.new_ones(slots.shape[:2], dtype=torch.bool)
        if data.family > 1:
            slots, present = losses.borrow_from_kin(slots, data, rows)
        layers = model.field(slots, present)

        if data.labels is not None:
            terms = losses.guide_losses(layers, attention, present, losses.small_labels(model, data.labels[rows]))
        else:
            terms = {"flat": 30 * losses.flat_colour_loss(layers, attention, patches)}
            if progress < SLOTS_SPLIT:
                return terms
        weights = losses.detail_weights(patches)
        errors = (weights * (layers.sketch - patches).square()).mean((1, 2))
        self.note_errors(rows, errors)
        terms["sketch"] = 60 * errors.mean()
        if progress < TOKENS_SETTLE:
            return terms

        with torch.no_grad():
            digits = model.tokenizer(images)
        condition = model.transformer.condition(layers.code, present, layers.summary)
        logits = model.transformer(condition, losses.hide_some(digits, model.settings.levels))
        self.predictions.extend(zip(rows.tolist(), logits.argmax(-1).float(), strict=True))
        return terms | {"tokens": 2 * losses.token_loss(logits, digits, weights)}
