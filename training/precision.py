"""Mixed precision, where the hardware has it."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 needs no loss scaling. Where it is only emulated it is slower than float32, and stays off."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
