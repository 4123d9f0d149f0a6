"""A batch of prompts that are being decoded.

Each pass runs a window of positions in every row, and feeds them guesses: the last pass's outputs. The outputs up
to the first wrong guess are what step-by-step decoding would give, so the row advances that far.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slotpaint.model.decoding.stepping import Stepper
from slotpaint.model.decoding.window import Window
from slotpaint.model.interface import Autoregressive, Prompt
from slotpaint.model.nn.transformer import Cache, Condition, Transformer

Label = TypeVar("Label")
# A row's bias is made in blocks of about this many numbers.
BLOCK_NUMBERS = 2**18
# A block has at least this many positions.
SHORTEST_BLOCK = 64


def condition_on(model: Autoregressive, prompts: Sequence[Prompt]) -> Condition:
    """Pad prompts into one batch, and return the transformer's condition for it."""
    slots = [prompt.sorted_slots() for prompt in prompts]
    present = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in slots], batch_first=True)
    return model.condition(pad_sequence(slots, batch_first=True).to(model.device), present.to(model.device))


def block_length(model: Autoregressive) -> int:
    """Return how many positions one block of a row's bias has."""
    fitting = BLOCK_NUMBERS // math.prod(model.transformer.output_shape)
    return min(max(fitting, SHORTEST_BLOCK), model.settings.tokens)


def bias_blocks(model: Autoregressive, prompt: Prompt, bias: Tensor | None = None) -> Iterator[Tensor]:
    """Yield what is added to a row's outputs, (positions, *output_shape) at a time: `bias` plus sampling noise.

    The noise comes from the prompt's own seed, so neither the batch nor the window can change a picture.
    """
    generator = torch.Generator().manual_seed(prompt.seed)
    length = block_length(model)
    for start in range(0, model.settings.tokens, length):
        count = min(length, model.settings.tokens - start)
        block = torch.zeros(()) if bias is None else bias[start : start + count]
        if prompt.temperature > 0:
            block = block + (prompt.temperature * model.transformer.noise(count, generator)).to(model.device)
        yield block


@dataclass
class _Row:
    biases: Iterator[Tensor] | None
    """The blocks of its bias that are still to come."""
    biased: int = 0
    """How many positions have had their bias made."""
    done: int = 0
    """How many tokens are final."""


class Batch(Generic[Label]):
    """Decodes prompts together, one to a row, with a label of the caller's for each.

    Rows join between passes, and leave when they are done. The live ones are always the first of each table.
    """

    @torch.inference_mode()
    def __init__(
        self, model: Autoregressive, capacity: int, window: int | None = None, dtype: torch.dtype = torch.float32
    ) -> None:
        """Make room for `capacity` rows. `window` fixes the width of every pass, and 1 is plain cached decoding."""
        self.model = model
        self.capacity = capacity
        self._fixed_width = window
        self._dtype = dtype
        is_plain = window is None and model.device.type == "cpu" and dtype == torch.float32
        self._can_step = is_plain and type(model.transformer) is Transformer
        self.labels: list[Label] = []
        self._rows: list[_Row] = []
        self._window = Window(model.expected_reach)
        self._block = block_length(model)
        self._longest_prompt = 0
        sizes = model.settings
        most_slots = sizes.max_slots + sizes.slots
        self._cache = self._table(dtype, sizes.depth, 2, sizes.heads, sizes.tokens, sizes.width // sizes.heads)
        self._slots = self._table(dtype, sizes.depth, 2, most_slots, sizes.heads, sizes.width)
        self._present = self._table(torch.bool, most_slots)
        self._done = self._table(torch.long)
        self._offsets = self._table(torch.float32, sizes.tokens, sizes.width)
        # Column 0 is the start token, so column p is the input at position p.
        self._tokens = self._table(torch.long, sizes.tokens + 1, sizes.digits)
        self._tables = [self._cache, self._slots, self._present, self._done, self._offsets, self._tokens]
        self._bias: Tensor | None = None
        """A ring of two blocks for each row. It is made when the first row needs a bias."""

    def _table(self, dtype: torch.dtype, *shape: int) -> Tensor:
        # It is left unset until a row joins, so that memory is taken only for the rows in use.
        return torch.empty(self.capacity, *shape, dtype=dtype, device=self.model.device)

    def _add_bias_table(self, rows_in_use: int) -> None:
        length = min(2 * self._block, self.model.settings.tokens)
        self._bias = self._table(torch.float32, length, *self.model.transformer.output_shape)
        self._bias[:rows_in_use] = 0
        self._tables.append(self._bias)

    @torch.inference_mode()
    def add(self, prompts: Sequence[Prompt], labels: Sequence[Label]) -> None:
        """Add a row for each prompt. If this fails, none of them has joined."""
        rows: list[_Row] = []
        at_once = self.model.conditioned_at_once
        for start in range(0, len(prompts), at_once):
            rows += self._fill(len(self.labels) + start, prompts[start : start + at_once])
        self.labels += labels
        self._rows += rows

    def _fill(self, first: int, prompts: Sequence[Prompt]) -> list[_Row]:
        """Write the prompts' conditions and first guesses into the tables, from the row `first` on."""
        condition = condition_on(self.model, prompts)
        rows = slice(first, first + len(prompts))
        model_biases = [None] * len(prompts) if condition.bias is None else condition.bias
        biases = [
            bias_blocks(self.model, prompt, bias) if bias is not None or prompt.temperature > 0 else None
            for prompt, bias in zip(prompts, model_biases, strict=True)
        ]
        if self._bias is None and any(biases):
            self._add_bias_table(first)
        for table in self._tables:
            table[rows] = 0
        length = condition.present.shape[1]
        self._longest_prompt = max(self._longest_prompt, length)
        self._slots[rows, :, :, :length] = condition.slots
        self._present[rows, :length] = condition.present
        self._offsets[rows] = condition.offsets
        self._tokens[rows] = self.model.settings.levels
        if (guess := self.model.guess(condition)) is not None:
            self._tokens[rows, 1:] = guess
        for row, prompt in enumerate(prompts, first):
            if prompt.guess is not None:
                self._tokens[row, 1:] = prompt.guess
        return [_Row(blocks) for blocks in biases]

    @torch.inference_mode()
    def remove(self, row: int) -> tuple[Label, Tensor]:
        """Remove a row, and return its label and tokens. The last row moves into the gap, so its number changes."""
        removed = (self.labels[row], self._tokens[row, 1:].clone())
        last = len(self.labels) - 1
        if row != last:
            for table in self._tables:
                table[row] = table[last]
        self.labels[row] = self.labels[last]
        self._rows[row] = self._rows[last]
        del self.labels[last], self._rows[last]
        return removed

    def _extend_biases(self, ring: Tensor) -> None:
        """Make sure that each row's ring has the bias of its next block of positions."""
        for number, row in enumerate(self._rows):
            while row.biases and row.biased < min(row.done + self._block, self.model.settings.tokens):
                block = next(row.biases)
                ring[number, row.biased % ring.shape[1] :][: len(block)] = block
                row.biased += len(block)

    def _pass(self, rows: int, width: int, length: int, longest_prompt: int) -> None:
        """Run one pass. It changes tensors in place and reads none back, so that CUDA can record it as a graph."""
        transformer = self.model.transformer
        device = self._done.device
        tokens = self._tokens[:rows]
        done = self._done[:rows]
        index = torch.arange(rows, device=device)[:, None]
        positions = (done[:, None] + torch.arange(width, device=device)).clamp_max(self.model.settings.tokens - 1)
        visible = torch.where(torch.arange(length, device=device) <= positions[:, None, :, None], 0.0, -torch.inf)
        caches = [Cache(stored, index, positions, visible) for stored in self._cache[:rows, ..., :length, :].unbind(1)]
        inputs = transformer.embed_tokens(tokens[index, positions]) + self._offsets[index, positions]
        slots = self._slots[:rows, :, :, :longest_prompt]
        present = self._present[:rows, :longest_prompt]
        with torch.autocast(device.type, torch.bfloat16, self._dtype == torch.bfloat16, cache_enabled=False):
            logits = transformer.run_blocks(inputs, slots, present, caches)
        if self._bias is not None:
            logits = logits + self._bias[index, positions % self._bias.shape[1]]
        chosen = transformer.choose(logits)
        right_guesses = (chosen == tokens[index, positions + 1]).all(-1)[:, :-1].cumprod(1).sum(1)
        tokens[index, positions + 1] = chosen
        done += 1 + right_guesses

    def _run(self, width: int) -> None:
        length = min(max(row.done for row in self._rows) + width, self.model.settings.tokens)
        self._pass(len(self._rows), width, length, self._longest_prompt)

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.model.transformer)

    def _step_rows(self) -> None:
        """Advance each row by one block of positions, with no guessing."""
        for number, row in enumerate(self._rows):
            span = range(row.done, min(row.done + SHORTEST_BLOCK, self.model.settings.tokens))
            ring = torch.zeros(1) if self._bias is None else self._bias[number]
            slots = self._slots[number][:, :, self._present[number]]
            tables = self._tokens[number], self._offsets[number], self._cache[number], slots
            self._stepper.run(span, *tables, ring[torch.tensor(span) % len(ring)])
            self._done[number] = row.done = span.stop
        self._window.record_steps()

    def _guess_ahead(self) -> None:
        """Run one pass over a window of every row."""
        rows = len(self._rows)
        before = [row.done for row in self._rows]
        left = self.model.settings.tokens - min(before)
        width = min(self._fixed_width, left) if self._fixed_width else self._window.width(rows, left)
        width = width if self._bias is None else min(width, self._block)
        self._run(width)
        after = self._done[:rows].tolist()
        for row, done in zip(self._rows, after, strict=True):
            row.done = done
        self._window.record(width, (sum(after) - sum(before)) / rows - 1)

    @torch.inference_mode()
    def step(self) -> list[tuple[Label, Tensor]]:
        """Advance every row, and return those that finished, each with its tokens (tokens, digits)."""
        rows, total = len(self._rows), self.model.settings.tokens
        if self._bias is not None:
            self._extend_biases(self._bias)
        if self._can_step and self._window.should_step(rows):
            self._step_rows()
        else:
            self._guess_ahead()
        return [self.remove(row) for row in reversed(range(rows)) if self._rows[row].done >= total]

    def decode(self, prompts: Sequence[Prompt], labels: Sequence[Label]) -> Tensor:
        """Add the prompts, run until every row is done, and return their tokens (batch, tokens, digits)."""
        self.add(prompts, labels)
        finished: dict[Label, Tensor] = {}
        while self.labels:
            finished.update(self.step())
        return torch.stack([finished[label] for label in labels])


def decode(model: Autoregressive, prompts: Sequence[Prompt], window: int | None = None) -> Tensor:
    """Return tokens (batch, tokens, digits). They are the same for every `window`, which by default adapts."""
    return Batch[int](model, len(prompts), window).decode(prompts, range(len(prompts)))
