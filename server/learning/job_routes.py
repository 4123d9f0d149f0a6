"""The routes that take pictures, and start and follow the jobs that learn from them."""

import threading
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from slotpaint.errors import InputError, NotFound
from slotpaint.folders import model_folders
from slotpaint.imaging.pictures import MAX_PIXELS, SUFFIXES, jpeg_bytes
from slotpaint.memory import DECODING_BYTES, need
from slotpaint.server.learning import bodies
from slotpaint.server.learning.jobs import SHEET, Job
from slotpaint.server.learning.kinds import KINDS
from slotpaint.server.learning.limits import LIMITS
from slotpaint.server.learning.manager import ModelManager
from slotpaint.server.learning.receiving import Receiver, multipart_schema
from slotpaint.training.kinds import suggest_preset

# DINOv2, and its work on a few small pictures.
GLANCING_BYTES = 300 * 10**6


def upload_routes(manager: ModelManager, receiver: Receiver) -> APIRouter:
    router = APIRouter(tags=["Uploads"])
    uploads = manager.uploads
    suggesting = threading.Lock()

    @router.get("/learning")
    def options() -> bodies.LearningOptions:
        """List the kinds of model that can be learned, and the limits on uploads."""
        return bodies.LearningOptions(kinds=KINDS, limits=LIMITS, suffixes=sorted(SUFFIXES))

    @router.post("/uploads", status_code=201)
    def create_upload(body: bodies.UploadBody | None = None) -> bodies.UploadInfo:
        """Begin an upload. One that no job uses is deleted after a day."""
        with manager.jobs.locked():
            uploads.sweep(manager.used_uploads())
            return bodies.UploadInfo.of(uploads.create((body or bodies.UploadBody()).name))

    @router.post("/uploads/{id}/files", openapi_extra=multipart_schema("files", many=True))
    async def add_files(id: str, request: Request) -> bodies.UploadInfo:
        """Add pictures, or zips of pictures. Send a large folder in several requests."""
        await run_in_threadpool(manager.check_unused, id)
        add = partial(uploads.add, id, check=manager.check_unused)
        return bodies.UploadInfo.of(await receiver.take(request, "files", LIMITS.request_files, add))

    @router.get("/uploads/{id}")
    def upload(id: str) -> bodies.UploadInfo:
        """Count an upload's pictures, their bytes, and the files that were skipped."""
        return bodies.UploadInfo.of(uploads.find(id))

    @router.get("/uploads/{id}/skipped")
    def skipped_in_upload(id: str) -> bodies.SkippedFiles:
        """List the files that were skipped, with the reasons."""
        return bodies.SkippedFiles.of(uploads.find(id).skipped)

    @router.get("/uploads/{id}/preview.jpg", response_class=Response)
    def preview(id: str) -> Response:
        """See ten of an upload's pictures, side by side."""
        return Response(jpeg_bytes(uploads.preview(uploads.find(id)), 85), media_type="image/jpeg")

    @router.post("/uploads/{id}/suggestion")
    def suggestion(id: str) -> bodies.SuggestedKind:
        """Look at some of the pictures, and suggest a kind of model. It takes a few seconds."""
        if not (files := uploads.files(uploads.find(id))):
            raise InputError("upload", "it has no pictures")
        need(GLANCING_BYTES + DECODING_BYTES * MAX_PIXELS)
        with suggesting:
            preset, why = suggest_preset(files, manager.catalogue.device.type)
        return bodies.SuggestedKind(preset=preset, why=why)

    @router.delete("/uploads/{id}", status_code=204)
    def delete_upload(id: str) -> None:
        """Delete an upload that no job uses."""
        manager.delete_upload(id)

    return router


def job_routes(manager: ModelManager) -> APIRouter:
    router = APIRouter(tags=["Jobs"])
    jobs = manager.jobs

    def info(job: Job) -> bodies.JobInfo:
        return bodies.JobInfo.of(job, jobs.progress(job.id), job.model in model_folders(manager.data_dir))

    @router.post("/jobs", status_code=202)
    def learn(body: bodies.LearnBody) -> bodies.JobInfo:
        """Queue a job that learns a new model from an upload."""
        return info(manager.learn(body.upload, body.preset, body.name, body.minutes))

    @router.post("/models/{model}/pictures", status_code=202)
    def add_pictures(model: str, body: bodies.AddPicturesBody) -> bodies.JobInfo:
        """Queue a job that adds an upload's pictures to the library of a model of yours."""
        return info(manager.add_pictures(model, body.upload))

    @router.get("/jobs")
    def list_jobs() -> bodies.JobList:
        """List the jobs in the order that they were queued. They run one at a time."""
        return bodies.JobList(jobs=list(map(info, jobs.all())))

    @router.get("/jobs/{id}")
    def job(id: str) -> bodies.JobInfo:
        """Get a job's progress. Poll this until its state is done, failed or cancelled."""
        return info(jobs.find(id))

    @router.get("/jobs/{id}/sheet.jpg", response_class=Response)
    def sheet(id: str) -> Response:
        """Get the latest sheet of the parts that the job has found."""
        if not (path := jobs.folder / jobs.find(id).id / SHEET).exists():
            raise NotFound("id", "the job has drawn no sheet yet")
        return Response(path.read_bytes(), media_type="image/jpeg", headers={"Cache-Control": "no-store"})

    @router.get("/jobs/{id}/skipped")
    def skipped_in_job(id: str) -> bodies.SkippedFiles:
        """List the files that the job or its upload skipped, with the reasons."""
        upload = manager.uploads.find(jobs.find(id).upload)
        return bodies.SkippedFiles.of(upload.skipped | jobs.progress(id).skipped)

    @router.post("/jobs/{id}/cancel")
    def cancel(id: str) -> bodies.JobInfo:
        """Stop a job. It keeps what it has learned, and can be resumed."""
        return info(manager.cancel(id))

    @router.post("/jobs/{id}/resume", status_code=202)
    def resume(id: str, body: bodies.ResumeBody | None = None) -> bodies.JobInfo:
        """Queue a job that has stopped. With more `minutes`, one that is done goes further."""
        return info(manager.resume(id, body.minutes if body else None))

    @router.delete("/jobs/{id}", status_code=204)
    def delete_job(id: str) -> None:
        """Delete a job that has stopped, with its run and its upload. Its model stays."""
        manager.delete_job(id)

    return router
