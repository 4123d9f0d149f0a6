"""Batched, KV-cached decoding of prompts into tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from slotpaint.model.slate import Slate
from slotpaint.model.transformer import Condition


@dataclass(frozen=True)
class Prompt:
    slots: Tensor
    """(slots, vector_size), in any order."""
    seed: int = 0
    temperature: float = 0.0


def prepare(model: Slate, prompts: Sequence[Prompt]) -> tuple[Condition, Tensor]:
    """The padded prompts' condition, and the noise (batch, tokens, digits, levels) to add to their logits.

    An arg-max over logits plus Gumbel noise is a sample. Each prompt draws its noise from its own seed and
    in advance, so neither its neighbours in the batch nor the number of passes can change it.
    """
    settings = model.settings
    sampled = any(prompt.temperature > 0 for prompt in prompts)
    noise = torch.zeros(len(prompts), settings.tokens, settings.digits, settings.levels if sampled else 1)
    for row, prompt in zip(noise, prompts, strict=True):
        if prompt.temperature > 0:
            row.exponential_(generator=torch.Generator().manual_seed(prompt.seed))
            row.clamp_min_(1e-20).log_().mul_(-prompt.temperature)
    # The networks ignore the order of slots; sorting makes their rounding errors ignore it too.
    slots = [torch.tensor(sorted(prompt.slots.tolist())) for prompt in prompts]
    present = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in slots], batch_first=True)
    padded = pad_sequence(slots, batch_first=True)
    return model.condition(padded.to(model.device), present.to(model.device)), noise.to(model.device)


@torch.inference_mode()
def decode(model: Slate, prompts: Sequence[Prompt], window: int | None = None) -> Tensor:
    """Tokens (batch, tokens, digits), the same for every `window`.

    Each pass runs `window` positions of each unfinished row, feeding them the last pass's outputs as
    guesses. The outputs up to the first wrong guess are what step-by-step decoding would give, so the row
    advances that far. A window of 1 is plain cached decoding.
    """
    settings, device, window = model.settings, model.device, window or model.window
    condition, noise = prepare(model, prompts)
    cache = model.transformer.new_cache(len(prompts))
    # Column 0 is the start token, so column p is the input at position p.
    tokens = torch.full((len(prompts), settings.tokens + 1, settings.digits), settings.levels, device=device)
    done = torch.zeros(len(prompts), dtype=torch.long, device=device)
    while len(rows := (done < settings.tokens).nonzero()[:, 0]):
        width = min(window, settings.tokens - int(done.min()))
        positions = (done[rows, None] + torch.arange(width, device=device)).clamp_max(settings.tokens - 1)
        logits = model.transformer.extend(condition, cache, rows, positions, tokens[rows[:, None], positions])
        chosen = (logits + noise[rows[:, None], positions]).argmax(-1)
        guessed_right = (chosen == tokens[rows[:, None], positions + 1]).all(-1)
        tokens[rows[:, None], positions + 1] = chosen
        done[rows] += 1 + guessed_right[:, :-1].cumprod(1).sum(1)
    return tokens[:, 1:]
