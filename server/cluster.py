"""The same application on Ray Serve, for several replicas or machines: `serve run slotpaint.server.cluster:build`."""

import os
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from ray import serve

from slotpaint.errors import InputError
from slotpaint.folders import data_folder

DEFAULTS = {"replicas": "2", "gpus": "0", "data_dir": "", "read_only": "false", "root_path": ""}
DEFAULTS |= {"allow_hosts": "", "allow_origins": "", "allow_frames": ""}


def build(arguments: Mapping[str, str]) -> Any:
    """Return the Ray Serve application. `gpus` is each replica's share of a GPU.

    Every machine must have the data folder at the same path.
    """
    if unknown := set(arguments) - set(DEFAULTS):
        raise InputError(min(unknown), f"there is no such argument; there are {', '.join(DEFAULTS)}")
    chosen = DEFAULTS | {key: str(value) for key, value in arguments.items()}
    token = os.environ.get("SLOTPAINT_TOKEN")
    if (read_only := chosen["read_only"].lower()) not in ("true", "false"):
        raise InputError("read_only", "must be true or false")
    folder = data_folder(chosen["data_dir"]).resolve()
    hosts = list(filter(None, chosen["allow_hosts"].split(",")))
    origins = list(filter(None, chosen["allow_origins"].split(",")))
    frames = list(filter(None, chosen["allow_frames"].split(",")))

    def application() -> FastAPI:
        import torch

        from slotpaint.server.access import Access
        from slotpaint.server.app import create_app

        torch.set_num_threads(1)
        access = Access(token, read_only == "true", chosen["root_path"], frames)
        return create_app(folder, "auto", hosts, origins, access)

    deployment = serve.deployment(
        num_replicas=int(chosen["replicas"]),
        max_ongoing_requests=64,
        max_queued_requests=128,
        ray_actor_options={"num_gpus": float(chosen["gpus"])},
    )
    return deployment(serve.ingress(application)(type("Slotpaint", (), {}))).bind()
