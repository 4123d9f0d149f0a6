"""The routes that take pictures, and start and follow the jobs that learn from them."""

import threading
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from pydantic.dataclasses import dataclass

from slotpaint.errors import InputError, NotFound
from slotpaint.folders import model_folders
from slotpaint.imaging.pictures import MAX_PIXELS, SUFFIXES, jpeg_bytes
from slotpaint.memory import DECODING_BYTES, need
from slotpaint.server.fields import Body, Name
from slotpaint.server.learning.jobs import SHEET, Job, Status
from slotpaint.server.learning.kinds import KINDS, Kind
from slotpaint.server.learning.limits import LIMITS, Limits
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.receiving import multipart_schema, receive_files
from slotpaint.server.learning.uploads import Upload
from slotpaint.server.paths import public, uncached
from slotpaint.training.kinds import suggest_preset

# DINOv2, and its work on a few small pictures.
SUGGESTING_BYTES = 300 * 10**6
MOST_MINUTES = 24 * 60
Minutes = Annotated[float, Field(gt=0, le=MOST_MINUTES, description="The job's total time, counting earlier runs.")]


class UploadBody(Body):
    name: Name = "pictures"
    """What the pictures are of. A model's name and description are made from it."""


class ResumeBody(Body):
    minutes: Minutes | None = None


class AddPicturesBody(Body):
    upload: Name


class LearnBody(AddPicturesBody, ResumeBody):
    preset: Name
    name: Name | None = None


class LearningOptions(BaseModel):
    kinds: list[Kind]
    limits: Limits
    suffixes: list[str]
    """A file with any other suffix, but for a zip, is skipped unread."""


class SkippedFile(BaseModel):
    file: str
    reason: str


class SkippedFiles(BaseModel):
    files: list[SkippedFile]

    @classmethod
    def of(cls, reasons: Mapping[str, str]) -> Self:
        return cls(files=[SkippedFile(file=file, reason=reason) for file, reason in sorted(reasons.items())])


class UploadInfo(BaseModel):
    id: str
    name: str
    pictures: int
    bytes: int
    skipped: int

    @classmethod
    def of(cls, upload: Upload) -> Self:
        pictures = len(upload.pictures)
        return cls(id=upload.id, name=upload.name, pictures=pictures, bytes=upload.size, skipped=len(upload.skipped))


class SuggestedKind(BaseModel):
    preset: str
    why: str


@dataclass(kw_only=True)
class JobInfo(Status, Job):
    """A job. With no `preset`, it adds pictures to its model, and `summary` says what that gained.

    `seconds_left` is of the whole job if its kind takes all its minutes, and otherwise of its `stage`. A model is
    `usable` once it can edit, though its library may still be filling. The URL `sheet` changes with the sheet, and
    `skipped` leaves out the upload's own. A job is done whatever its `verdict`, and one that fails has a `problem`.
    """

    usable: bool
    sheet: str | None
    skipped: int


class JobList(BaseModel):
    jobs: list[JobInfo]


def upload_routes(manager: ModelManager) -> APIRouter:
    router = APIRouter(tags=["Uploads"])
    uploads = manager.uploads
    suggesting = threading.Lock()

    @router.get("/learning")
    def options() -> LearningOptions:
        """List the kinds of model that can be learned, and the limits on uploads."""
        return LearningOptions(kinds=KINDS, limits=LIMITS, suffixes=sorted(SUFFIXES))

    @router.post("/uploads", status_code=201)
    def create_upload(body: UploadBody | None = None) -> UploadInfo:
        """Begin an upload. One that no job uses is deleted after a day."""
        with manager.jobs.locked():
            uploads.sweep(manager.used_uploads())
            return UploadInfo.of(uploads.create((body or UploadBody()).name))

    @router.post("/uploads/{id}/files", openapi_extra=multipart_schema("files", many=True))
    async def add_files(id: str, request: Request) -> UploadInfo:
        """Add pictures, or zips of pictures. Send a large folder in several requests."""
        await run_in_threadpool(manager.check_unused, id)
        add = partial(uploads.add, id, check=manager.check_unused)
        return UploadInfo.of(await receive_files(request, "files", LIMITS.request_files, add))

    @router.get("/uploads/{id}")
    def upload(id: str) -> UploadInfo:
        """Count an upload's pictures, their bytes, and the files that were skipped."""
        return UploadInfo.of(uploads.find(id))

    @router.get("/uploads/{id}/skipped")
    def skipped_in_upload(id: str) -> SkippedFiles:
        """List the files that were skipped, with the reasons."""
        return SkippedFiles.of(uploads.find(id).skipped)

    @router.get("/uploads/{id}/preview.jpg", response_class=Response)
    def preview(id: str) -> Response:
        """See ten of an upload's pictures, side by side."""
        return Response(jpeg_bytes(uploads.preview(uploads.find(id)), 85), media_type="image/jpeg")

    @router.post("/uploads/{id}/suggestion")
    def suggestion(id: str) -> SuggestedKind:
        """Look at some of the pictures, and suggest a kind of model. It takes a few seconds."""
        if not (files := uploads.files(uploads.find(id))):
            raise InputError("upload", "it has no pictures")
        need(SUGGESTING_BYTES + DECODING_BYTES * MAX_PIXELS)
        with suggesting:
            preset, why = suggest_preset(files, manager.catalogue.device.type)
        return SuggestedKind(preset=preset, why=why)

    @router.delete("/uploads/{id}", status_code=204)
    def delete_upload(id: str) -> None:
        """Delete an upload that no job uses."""
        manager.delete_upload(id)

    return router


def job_routes(manager: ModelManager) -> APIRouter:
    router = APIRouter(tags=["Jobs"])
    jobs = manager.jobs

    def info(job: Job) -> JobInfo:
        progress = jobs.progress(job.id)
        idle = {} if job.state == "running" else {"stage": None, "total": None, "seconds_left": None}
        sheet = public(f"/jobs/{job.id}/sheet.jpg?number={progress.sheets}") if progress.sheets else None
        fields: dict[str, Any] = vars(progress) | vars(job) | idle | {"skipped": len(progress.skipped)}
        return JobInfo(**fields, sheet=sheet, usable=job.model in model_folders(manager.data_dir))

    @router.post("/jobs", status_code=202)
    def learn(body: LearnBody) -> JobInfo:
        """Queue a job that learns a new model from an upload."""
        return info(manager.learn(body.upload, body.preset, body.name, body.minutes))

    @router.post("/models/{model}/pictures", status_code=202)
    def add_pictures(model: str, body: AddPicturesBody) -> JobInfo:
        """Queue a job that adds an upload's pictures to the library of a model of yours."""
        return info(manager.add_pictures(model, body.upload))

    @router.get("/jobs")
    def list_jobs() -> JobList:
        """List the jobs in the order that they were queued. They run one at a time."""
        return JobList(jobs=list(map(info, jobs.all())))

    @router.get("/jobs/{id}")
    def job(id: str) -> JobInfo:
        """Get a job's progress. Poll this until its state is done, failed or cancelled."""
        return info(jobs.find(id))

    @router.get("/jobs/{id}/sheet.jpg", response_class=Response)
    def sheet(id: str) -> Response:
        """Get the latest sheet of the parts that the job has found."""
        if not (path := jobs.folder / jobs.find(id).id / SHEET).exists():
            raise NotFound("id", "the job has drawn no sheet yet")
        return uncached(path.read_bytes(), "image/jpeg")

    @router.get("/jobs/{id}/skipped")
    def skipped_in_job(id: str) -> SkippedFiles:
        """List the files that the job or its upload skipped, with the reasons."""
        upload = manager.uploads.find(jobs.find(id).upload)
        return SkippedFiles.of(upload.skipped | jobs.progress(id).skipped)

    @router.post("/jobs/{id}/cancel")
    def cancel(id: str) -> JobInfo:
        """Stop a job. It keeps what it has learned, and can be resumed."""
        return info(manager.cancel(id))

    @router.post("/jobs/{id}/resume", status_code=202)
    def resume(id: str, body: ResumeBody | None = None) -> JobInfo:
        """Queue a job that has stopped. With more `minutes`, one that is done goes further."""
        return info(manager.resume(id, body.minutes if body else None))

    @router.delete("/jobs/{id}", status_code=204)
    def delete_job(id: str) -> None:
        """Delete a job that has stopped, with its run and its upload. Its model stays."""
        manager.delete_job(id)

    return router
