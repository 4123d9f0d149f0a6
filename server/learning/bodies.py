"""The bodies of the requests and replies about uploads, jobs and users' own models."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, Field

from slotpaint.server.fields import Body, Name
from slotpaint.server.learning.jobs import Job, JobProgress, State
from slotpaint.server.learning.kinds import Kind
from slotpaint.server.learning.limits import Limits
from slotpaint.server.learning.uploads import Upload
from slotpaint.server.paths import public
from slotpaint.verdict import Verdict

MOST_MINUTES = 24 * 60
Minutes = Annotated[float, Field(gt=0, le=MOST_MINUTES, description="The job's total time, counting earlier runs.")]


class UploadBody(Body):
    """`name` says what the pictures are of. A model's name and description are made from it."""

    name: Name = "pictures"


class LearnBody(Body):
    upload: Name
    preset: Name
    name: Name | None = None
    minutes: Minutes | None = None


class ResumeBody(Body):
    minutes: Minutes | None = None


class AddPicturesBody(Body):
    upload: Name


class NameBody(Body):
    name: Name


class ResizeBody(Body):
    count: int


class MergeBody(Body):
    names: Annotated[list[Name], Field(min_length=2, max_length=64)]


class KeysBody(Body):
    keys: Annotated[list[Name], Field(min_length=1)]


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


class JobInfo(BaseModel):
    """A job. With no `preset`, it adds pictures to its model."""

    id: str
    model: str
    upload: str
    preset: str | None
    minutes: float | None
    state: State
    stage: str | None
    done: float
    total: float | None
    unit: str
    seconds_left: float | None
    """Of the whole job if its kind takes all its minutes, and otherwise of this stage."""
    usable: bool
    """Whether the model can be edited with, though the job may still be filling its library."""
    sheet: str | None
    """The URL of the latest sheet of parts. It changes with the sheet."""
    skipped: int
    """How many files the job could not use, besides those that the upload skipped."""
    verdict: Verdict | None
    summary: str | None
    problem: str | None

    @classmethod
    def of(cls, job: Job, progress: JobProgress, usable: bool) -> Self:
        idle = {} if job.state == "running" else {"stage": None, "total": None, "seconds_left": None}
        sheet = public(f"/jobs/{job.id}/sheet.jpg?number={progress.sheets}") if progress.sheets else None
        derived = {"usable": usable, "sheet": sheet, "skipped": len(progress.skipped)}
        return cls.model_validate(vars(progress) | vars(job) | idle | derived)


class JobList(BaseModel):
    jobs: list[JobInfo]


class OwnModel(BaseModel):
    name: str
    verdict: Verdict | None
    can_review: bool


class OwnModels(BaseModel):
    models: list[OwnModel]


class HeldPicture(BaseModel):
    key: str
    listed: bool
    """Whether the model's library lists it, and so whether an export has it."""
    thumbnail: str


class HeldPictures(BaseModel):
    pictures: list[HeldPicture]
    has_run: bool
    """Whether the model has a job or a run, which deleting any picture discards."""


class PartInfo(BaseModel):
    name: str
    area: float
    can_split: bool
    sheet: str
    """The URL of a sheet that shows the part on a dozen pictures."""


class Parts(BaseModel):
    """A model's parts, of which the first is the background, and the `fewest` and `most` that it can have."""

    parts: list[PartInfo]
    fewest: int
    most: int
    can_undo: bool
    lost_heads: bool
    """Whether a change has cost the model its `heads` ability, which undoing that change gives back."""
