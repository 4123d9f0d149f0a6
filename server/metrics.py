"""The Prometheus metrics that `/metrics` reports."""

import time
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.seconds = Histogram("slotpaint_request_seconds", "Time to answer", ["route", "status"], registry=registry)
        self.open = Gauge("slotpaint_open_requests", "Requests that are waiting or being served", registry=registry)
        self.batches = Histogram(
            "slotpaint_batch_prompts", "Prompts in each decoding pass", buckets=[1, 2, 4, 8, 16, 32], registry=registry
        )


@dataclass
class Measured:
    """Middleware that times requests. Routes are labelled by their patterns, so users' names never become labels."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start = time.monotonic()
        status = "gone"

        async def noted(message: Message) -> None:
            nonlocal status
            status = str(message.get("status", status))
            await send(message)

        try:
            with self.metrics.open.track_inprogress():
                await self.app(scope, receive, noted)
        except Exception:
            status = "500"
            raise
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self.metrics.seconds.labels(route, status).observe(time.monotonic() - start)
