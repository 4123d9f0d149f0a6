"""Batched, KV-cached decoding of prompts into tokens.

Each pass runs a window of positions in every row, and feeds them guesses: the last pass's outputs. The outputs up
to the first wrong guess are what step-by-step decoding would give, so the row advances that far.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slotpaint.model.cache import Cache, extend, fold_slots
from slotpaint.model.mixture import Mixture
from slotpaint.model.slate import SlotDecoder
from slotpaint.model.transformer import Condition
from slotpaint.model.window import Window

Label = TypeVar("Label")


@dataclass(frozen=True)
class Prompt:
    slots: Tensor
    """(slots, vector_size), in any order."""
    seed: int = 0
    temperature: float = 0.0
    guess: Tensor | None = None
    """(tokens, digits) of a like picture. It changes only the speed."""


def _sorted(prompt: Prompt) -> Tensor:
    """The networks ignore the order of slots; sorting makes their rounding errors ignore it too."""
    rows = prompt.slots.tolist()
    return prompt.slots[sorted(range(len(rows)), key=rows.__getitem__)].detach().to("cpu", torch.float32)


def condition_on(model: SlotDecoder, prompts: Sequence[Prompt]) -> Condition:
    slots = [_sorted(prompt) for prompt in prompts]
    present = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in slots], batch_first=True)
    return model.condition(pad_sequence(slots, batch_first=True).to(model.device), present.to(model.device))


def noise_for(model: SlotDecoder, prompt: Prompt) -> Tensor:
    """It is drawn in advance from the prompt's own seed, so neither the batch nor the window can change a picture."""
    return prompt.temperature * model.transformer.noise(torch.Generator().manual_seed(prompt.seed))


class Batch(Generic[Label]):
    """Rows join between passes, and leave when they are done. The live ones are always the first."""

    @torch.inference_mode()
    def __init__(
        self, model: SlotDecoder, capacity: int, window: int | None = None, dtype: torch.dtype = torch.float32
    ) -> None:
        """`window` fixes the width of every pass; 1 is plain cached decoding."""
        self.model, self.capacity, self._fixed, self._dtype, s = model, capacity, window, dtype, model.settings
        self.labels: list[Label] = []
        self._window, self._progress, self._biased = Window(model.expected_reach), list[int](), False

        # Left unset until a row joins, so that memory is taken only for the rows in use.
        def rows(*shape: int, dtype: torch.dtype = dtype) -> Tensor:
            return torch.empty(capacity, *shape, dtype=dtype, device=model.device)

        self._longest, most_slots = 0, s.max_slots + s.slots
        self._cache = rows(s.depth, 2, s.heads, s.tokens, s.width // s.heads)
        self._slots = rows(s.depth, 2, most_slots, s.heads, s.width)
        self._present, self._done = rows(most_slots, dtype=torch.bool), rows(dtype=torch.long)
        self._offsets = rows(s.tokens, s.width, dtype=torch.float32)
        self._bias = rows(s.tokens, *model.transformer.output_shape, dtype=torch.float32)
        # Column 0 is the start token, so column p is the input at position p.
        self._tokens = rows(s.tokens + 1, s.digits, dtype=torch.long)

    def _tables(self) -> list[Tensor]:
        tables = [self._cache, self._slots, self._present, self._done, self._offsets, self._tokens]
        return tables + [self._bias] * self._biased

    @torch.inference_mode()
    def add(self, prompts: Sequence[Prompt], labels: Sequence[Label]) -> None:
        """If this fails, none of them has joined."""
        for start in range(0, len(prompts), at_once := self.model.conditioned_at_once):
            self._fill(len(self.labels) + start, prompts[start : start + at_once])
        self.labels += labels
        self._progress += [0] * len(labels)

    def _fill(self, first: int, prompts: Sequence[Prompt]) -> None:
        condition, rows = condition_on(self.model, prompts), slice(first, first + len(prompts))
        if not self._biased and (condition.bias is not None or any(prompt.temperature > 0 for prompt in prompts)):
            self._bias[:first], self._biased = 0, True
        for table in self._tables():
            table[rows] = 0
        length = condition.present.shape[1]
        self._longest = max(self._longest, length)
        self._slots[rows, :, :, :length] = fold_slots(self.model.transformer, condition.slots)
        self._present[rows, :length] = condition.present
        self._offsets[rows], self._tokens[rows] = condition.offsets, self.model.settings.levels
        if condition.bias is not None:
            self._bias[rows], self._tokens[rows, 1:] = condition.bias, self.model.transformer.choose(condition.bias)
        for row, prompt in enumerate(prompts, first):
            if prompt.temperature > 0:
                self._bias[row] += noise_for(self.model, prompt).to(self.model.device)
            if prompt.guess is not None:
                self._tokens[row, 1:] = prompt.guess

    @torch.inference_mode()
    def remove(self, row: int) -> tuple[Label, Tensor]:
        """The last row takes its place."""
        removed, last = (self.labels[row], self._tokens[row, 1:].clone()), len(self.labels) - 1
        for table in self._tables() if row != last else []:
            table[row] = table[last]
        self.labels[row], self._progress[row] = self.labels[last], self._progress[last]
        del self.labels[last], self._progress[last]
        return removed

    def _pass(self, rows: int, width: int, length: int, longest: int) -> None:
        """It changes tensors in place and reads none back, so that CUDA can record it as a graph."""
        model, tokens, done = self.model, self._tokens[:rows], self._done[:rows]
        each = torch.arange(rows, device=model.device)[:, None]
        positions = (done[:, None] + torch.arange(width, device=model.device)).clamp_max(model.settings.tokens - 1)
        cache = Cache(
            self._cache[:rows, ..., :length, :], self._slots[:rows, :, :, :longest], self._present[:rows, :longest]
        )
        inputs = model.transformer.embed_tokens(tokens[each, positions]) + self._offsets[each, positions]
        with torch.autocast(model.device.type, torch.bfloat16, self._dtype == torch.bfloat16, cache_enabled=False):
            logits = extend(model.transformer, cache, positions, inputs)
        chosen = model.transformer.choose(logits + self._bias[each, positions] if self._biased else logits)
        held = (chosen == tokens[each, positions + 1]).all(-1)[:, :-1].cumprod(1).sum(1)
        tokens[each, positions + 1] = chosen
        done += 1 + held

    def _run(self, width: int) -> None:
        length = min(max(self._progress) + width, self.model.settings.tokens)
        self._pass(len(self.labels), width, length, self._longest)

    @torch.inference_mode()
    def step(self) -> list[tuple[Label, Tensor]]:
        """One pass. The result is the rows that it finished, with their tokens (tokens, digits)."""
        rows, total, before = len(self.labels), self.model.settings.tokens, sum(self._progress)
        width = min(self._fixed or self._window.width(rows), total - min(self._progress))
        self._run(width)
        self._progress = self._done[:rows].tolist()
        self._window.note(width, (sum(self._progress) - before) / rows - 1)
        return [self.remove(row) for row in reversed(range(rows)) if self._progress[row] >= total]

    def decode(self, prompts: Sequence[Prompt], labels: Sequence[Label]) -> Tensor:
        self.add(prompts, labels)
        finished: dict[Label, Tensor] = {}
        while self.labels:
            finished.update(self.step())
        return torch.stack([finished[label] for label in labels])


def decode(model: SlotDecoder, prompts: Sequence[Prompt], window: int | None = None) -> Tensor:
    """Tokens (batch, tokens, digits), the same for every `window`. By default it adapts."""
    if isinstance(model, Mixture):
        with torch.inference_mode():
            return torch.cat([model.draw(_sorted(prompt)[None].to(model.device)) for prompt in prompts])
    return Batch[int](model, len(prompts), window).decode(prompts, range(len(prompts)))
