"""Networks, the KV cache, decoding and the checkpoint format."""
