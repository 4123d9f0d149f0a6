"""Read the checkpoints of SLATE's official code, github.com/singhgautam/slate."""

import math
import pickle
import re
from pathlib import Path

import torch
from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PaperSettings
from slotpaint.validation import checked

Weights = dict[str, Tensor]

FORKS = {"ocr_module_state_dict": "OCRL", "backbone": "BO-QSA", "steve_encoder": "STEVE"}
ATTENTION = "slot_attn.slot_attention"
# Each prefix of an official key, with the prefix that replaces it.
RENAMED = {
    "slot_attn.slot_mu": "encoder.mean",
    "slot_attn.slot_log_sigma": "encoder.log_spread",
    "slot_attn.layer_norm": "encoder.features.0",
    "slot_attn.mlp": "encoder.features.1",
    f"{ATTENTION}.norm_inputs": "encoder.features.2",
    f"{ATTENTION}.norm_slots": "encoder.attention.query.0",
    f"{ATTENTION}.project_q": "encoder.attention.query.1",
    f"{ATTENTION}.gru": "encoder.attention.gru",
    f"{ATTENTION}.norm_mlp": "encoder.attention.mlp.norm",
    f"{ATTENTION}.mlp.0": "encoder.attention.mlp.up",
    f"{ATTENTION}.mlp.2": "encoder.attention.mlp.down",
    "slot_proj": "slot_projection",
    "tf_dec.layer_norm": "transformer.head.0",
    "out": "transformer.head.1",
}
RENAMED_IN_BLOCK = {
    "self_attn_layer_norm": "own_in.0",
    "self_attn.proj_o": "own_out",
    "encoder_decoder_attn_layer_norm": "cross_in.0",
    "encoder_decoder_attn.proj_q": "cross_in.1",
    "encoder_decoder_attn.proj_o": "cross_out",
    "ffn_layer_norm": "mlp.norm",
    "ffn.0": "mlp.up",
    "ffn.2": "mlp.down",
}


def _read(path: Path) -> Weights:
    """Load a checkpoint's tensors without running any code in it, and refuse those of known forks."""
    try:
        stored = torch.load(path, "cpu", weights_only=True)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError("file", f"{path}: {error.strerror}") from error
    except pickle.UnpicklingError as error:
        cause = f"{path} is not a checkpoint of plain tensors; loading anything else could run its code"
        raise InputError("file", cause) from error
    except Exception as error:  # The unpickler raises whatever the damage happens to cause.
        raise InputError("file", f"{path} is truncated, damaged or not a PyTorch checkpoint") from error
    inner = stored.get("model", stored) if isinstance(stored, dict) else None
    if not isinstance(inner, dict):
        raise InputError("file", f"{path} holds no state dict")
    words = {word for key in (*stored, *inner) for word in str(key).split(".")}
    for mark, fork in FORKS.items():
        if mark in words:
            cause = f"{path} is a checkpoint of {fork}, whose slots come from a CNN"
            raise InputError("file", f"{cause}; only those of SLATE's official code can be converted")
    tensors = {str(key).removeprefix("module."): value for key, value in inner.items() if isinstance(value, Tensor)}
    return {key: value.float() for key, value in tensors.items() if not key.endswith("self_attn_mask")}


def _settings(weights: Weights, slots: int, iterations: int, heads: int, slot_heads: int) -> PaperSettings:
    """Infer the settings from the weights' shapes."""
    vocabulary, width = weights["out.weight"].shape
    positions = weights["positional_encoder.pe"].shape[1] - 1
    slot_mlp_width, slot_width = weights[f"{ATTENTION}.mlp.0.weight"].shape
    size = 4 * math.isqrt(positions)
    return checked(
        PaperSettings,
        image_size=size,
        output_size=size,
        levels=vocabulary,
        width=width,
        depth=sum(bool(re.fullmatch(r"tf_dec\.blocks\.\d+\.ffn\.0\.weight", key)) for key in weights),
        slot_width=slot_width,
        slot_mlp_width=slot_mlp_width,
        slots=slots,
        max_slots=max(16, 2 * slots),
        iterations=iterations,
        heads=heads,
        slot_heads=slot_heads,
        slot_output=False,
        normalised_residual=True,
        residual_dropout=0.1,
        forced_misfit=False,
    )


def _converted(weights: Weights, depth: int) -> Weights:
    """Rename and rearrange official weights. Unknown keys keep their names, so that loading reports them."""
    remaining = dict(weights)
    renamed = dict(RENAMED)
    blocks = [f"tf_dec.blocks.{n}" for n in range(depth)]

    def joined(*names: str) -> Tensor:
        return torch.cat([remaining.pop(f"{name}.weight") for name in names])

    converted = {
        # Their start token is the first row, and ours is the last.
        "transformer.embed": joined("dictionary.dictionary").roll(-1, 0),
        "transformer.position": remaining.pop("positional_encoder.pe")[0],
        "encoder.keys_values.weight": joined(f"{ATTENTION}.project_k", f"{ATTENTION}.project_v"),
        "transformer.slot_keys_values.weight": joined(
            *(f"{block}.encoder_decoder_attn.proj_{kind}" for kind in "kv" for block in blocks)
        ),
    }
    for n, block in enumerate(blocks):
        converted[f"transformer.blocks.{n}.own_in.1.weight"] = joined(
            *(f"{block}.self_attn.proj_{kind}" for kind in "qkv")
        )
        renamed |= {f"{block}.{old}": f"transformer.blocks.{n}.{new}" for old, new in RENAMED_IN_BLOCK.items()}
    for block in (key.removesuffix(".m.weight") for key in weights if key.endswith(".m.weight")):
        renamed |= {f"{block}.m": f"{block}.conv"} | {f"{block}.{p}": f"{block}.norm.{p}" for p in ("weight", "bias")}
    for key, value in remaining.items():
        prefix = next((old for old in renamed if f"{key}.".startswith(f"{old}.")), "")
        converted[renamed.get(prefix, "") + key[len(prefix) :]] = value
    return converted


def read_official(path: Path, slots: int, iterations: int, heads: int, slot_heads: int) -> PaperSlate:
    """Load an official checkpoint as a model that is ready for inference.

    The file does not record the four numbers, and wrong ones that fit its shapes cannot be detected.
    """
    weights = _read(path)
    try:
        model = PaperSlate(_settings(weights, slots, iterations, heads, slot_heads))
        model.load_state_dict(_converted(weights, model.settings.depth) | {"noise": model.noise})
    except InputError:
        raise
    except KeyError as error:
        raise InputError("file", f"{path} is not a checkpoint of SLATE's official code: it lacks {error}") from error
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError("file", f"{path} is not laid out as SLATE's official code is: {error}") from error
    if not all(value.isfinite().all() for value in weights.values()):
        raise InputError("file", f"{path} has weights that are not finite; its training diverged")
    return model.eval().requires_grad_(False)
