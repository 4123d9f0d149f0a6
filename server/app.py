"""The FastAPI application."""

import asyncio
import logging
import mimetypes
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import Scope
from torch import Tensor

from slotpaint import static, templates
from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.references import FromConcept
from slotpaint.errors import InputError
from slotpaint.folders import DEFAULT_MODEL
from slotpaint.memory import give_back_freed_memory
from slotpaint.model.interface import Autoregressive, Prompt
from slotpaint.server.access import Access, Gate
from slotpaint.server.admission import Admission
from slotpaint.server.budget import Claims, MemoryBudget, current_claim
from slotpaint.server.compare_routes import compare_routes
from slotpaint.server.costs import claim_for_pictures
from slotpaint.server.edit_routes import edit_routes
from slotpaint.server.guard import Guard
from slotpaint.server.learning.job_routes import job_routes, upload_routes
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.model_routes import model_routes
from slotpaint.server.learning.receiving import UNPACKED_AT_ONCE
from slotpaint.server.learning.review_routes import review_routes
from slotpaint.server.learning.runner import Runner
from slotpaint.server.library_routes import library_routes
from slotpaint.server.metrics import Measured, Metrics
from slotpaint.server.paths import Rooted, public, route_path
from slotpaint.server.picture_replies import WARNINGS_HEADER
from slotpaint.server.problems import HANDLERS
from slotpaint.server.prompt_routes import prompt_routes
from slotpaint.server.replies import Health, Problem
from slotpaint.server.scheduler import Scheduler
from slotpaint.server.stalls import Deadlines, Stalls
from slotpaint.server.uploads import forget_uploads
from slotpaint.server.vote_routes import vote_routes

logger = logging.getLogger(__name__)

# A request waits this long for a download, and is then told to come back.
DOWNLOAD_WAIT_SECONDS = 5.0
TIDY_SECONDS = 30.0
CONTENT_POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'"

# The registry of some Windows machines calls scripts plain text, and browsers then refuse ES modules.
mimetypes.add_type("text/javascript", ".js")


class RevalidatedFiles(StaticFiles):
    """Static files that browsers must revalidate, or they may run an earlier release's scripts in this one's page."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


async def _closed() -> None:
    """Even reading a user's own models gives their pictures away."""
    raise HTTPException(403, "server: it is read-only, so no model can be learned, reviewed, managed or exported")


def create_app(
    data_dir: Path,
    device: str = "auto",
    allow_hosts: Collection[str] = (),
    allow_origins: Collection[str] = (),
    access: Access | None = None,
) -> FastAPI:
    """Create the application. Loopback names are always allowed as hosts, and the page's own origin as an origin."""
    metrics = Metrics()
    scheduler = Scheduler(metrics.batches.observe)

    def queued(model: Autoregressive, prompts: Sequence[Prompt]) -> Tensor:
        claim = current_claim.get(None)
        return scheduler.submit(model, prompts, claim.gone if claim else None).result()

    def unload(in_use: Collection[str], spare: int) -> bool:
        if unloaded := catalogue.loaded.unload(in_use, spare):
            scheduler.forget_idle()
            forget_uploads()
        return unloaded

    async def unload_idle_models() -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            await run_in_threadpool(give_back_freed_memory, collect=await run_in_threadpool(budget.unload_idle))

    catalogue = Catalogue(data_dir, device, queued, DOWNLOAD_WAIT_SECONDS)
    budget = MemoryBudget(unload)
    runner = Runner(data_dir, device)
    manager = ModelManager(catalogue, runner)
    access = access or Access()
    read_only = catalogue.work.read_only = access.read_only

    def warm_up() -> None:
        studio = catalogue.studio(DEFAULT_MODEL)
        studio.open(studio.compose([FromConcept(name) for name in studio.library.built_in.concepts]).image)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            await run_in_threadpool(warm_up)
        except InputError as error:
            logger.warning("%s could not be made ready: %s", DEFAULT_MODEL, error)
        tidying = asyncio.create_task(unload_idle_models())
        if not read_only:
            try:
                await run_in_threadpool(manager.recover)
            except (InputError, OSError) as error:
                logger.warning("What an earlier server left could not be tidied: %s", error)
            runner.start()
        yield
        tidying.cancel()
        await run_in_threadpool(runner.close)
        scheduler.close()

    app = FastAPIOffline(
        title="Slotpaint",
        version=version("slotpaint"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Problem, "description": "`detail` names the field and the cause."}},
        lifespan=lifespan,
        exception_handlers=HANDLERS,
        dependencies=[Depends(claim_for_pictures(catalogue))],
    )
    app.state.deadlines = Deadlines()
    app.state.unpacking = asyncio.Semaphore(UNPACKED_AT_ONCE)
    app.state.shared = access.is_shared(allow_hosts)
    pages = Jinja2Templates(Path(templates.__file__).parent, context_processors=[lambda _: {"root": public("")}])

    @app.get("/", include_in_schema=False)
    @app.get("/vote", include_in_schema=False)
    def page(request: Request) -> Response:
        template = "vote.html" if route_path(request.scope) == "/vote" else "editor.html"
        # The token itself never reaches a script.
        told = {"read_only": read_only, "needs_token": access.token is not None}
        context = {"default_model": DEFAULT_MODEL, "version": app.version, **told}
        return pages.TemplateResponse(request, template, context, headers=access.page_headers(CONTENT_POLICY))

    @app.get("/health", tags=["Service"])
    async def health() -> Health:
        """Check that the server is up, and see which device it computes on."""
        return Health(status="ok", device=catalogue.device.type)

    @app.get("/metrics", tags=["Service"], response_class=Response)
    def prometheus_metrics() -> Response:
        """Get request times, open requests and batch sizes in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    for editing in (edit_routes, library_routes, prompt_routes, compare_routes):
        app.include_router(editing(catalogue))
    for learning in (upload_routes, job_routes, review_routes, model_routes):
        app.include_router(learning(manager), dependencies=[Depends(_closed)] if read_only else [])
    app.include_router(vote_routes(data_dir, access))
    app.mount("/static", RevalidatedFiles(directory=Path(static.__file__).parent))
    # A request passes through these from the last to the first.
    app.add_middleware(Admission)
    app.add_middleware(Claims, budget=budget)
    app.add_middleware(Stalls, deadlines=app.state.deadlines)
    app.add_middleware(Gate, access=access, pages=pages)
    origins = [origin.rstrip("/") for origin in allow_origins]
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[WARNINGS_HEADER],
        )
    app.add_middleware(Guard, hosts=allow_hosts, origins=origins)
    app.add_middleware(Measured, metrics=metrics)
    app.add_middleware(Rooted, root=access.root_path)
    return app
