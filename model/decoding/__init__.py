"""Batched, KV-cached decoding of prompts into tokens."""

from slotpaint.model.decoding.batch import Batch, condition_on, decode
from slotpaint.model.interface import Prompt

__all__ = ["Batch", "Prompt", "condition_on", "decode"]
