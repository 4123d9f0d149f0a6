"""Batched, KV-cached decoding of prompts into tokens."""
