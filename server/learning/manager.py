"""What a user can do with their own models and jobs. Each change holds the jobs' lock, so no two take one name."""

import time
from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from slotpaint.editing.catalogue import Catalogue
from slotpaint.errors import InputError
from slotpaint.folders import SHIPPED, model_folder, model_folders, models_in
from slotpaint.identity import keeping_id, new_id, other_names, settle_id, write_ids
from slotpaint.library.rebuilt import rebuilt_folder
from slotpaint.saving import finish_removals, move, moved_unless_failed, remove_drafts, remove_folder
from slotpaint.server.learning.jobs import Job
from slotpaint.server.learning.kinds import kind_of
from slotpaint.server.learning.limits import LIMITS
from slotpaint.server.learning.pictures import ModelPictures
from slotpaint.server.learning.runner import Runner
from slotpaint.server.learning.sharing import remove_abandoned_imports
from slotpaint.server.learning.uploads import Uploads
from slotpaint.training.names import checked_name, is_taken, run_name, sole_writer

# File systems allow 255, and a folder that is being written has a longer name.
NAME_BYTES = 240


class ModelManager:
    def __init__(self, catalogue: Catalogue, runner: Runner) -> None:
        self.catalogue = catalogue
        self.data_dir = catalogue.data_dir
        self.uploads = Uploads(self.data_dir)
        self.jobs = runner.jobs
        self._runner = runner

    def own_folder(self, name: str) -> Path:
        if (folder := model_folder(self.data_dir, name)).parent == SHIPPED:
            raise InputError("model", f"{name!r} is a shipped model, and this is only for your own")
        return folder

    def _run_folder(self, name: str) -> Path:
        return self.data_dir / "runs" / name

    def _folders(self, name: str) -> list[Path]:
        """Return the folders that are filed under a model's name, with the model's own last."""
        return [self._run_folder(name), rebuilt_folder(self.data_dir, name), self.data_dir / "models" / name]

    def _is_free(self, name: str) -> bool:
        queued = {job.model.casefold() for job in self.jobs.all()}
        return not is_taken(name, self.data_dir) and name.casefold() not in queued

    def free_name(self, name: str | None, like: str = "") -> str:
        """Return `name`, or refuse it if it is taken. With None, return an unused name that is `like` a text."""
        if name is None:
            plain = run_name(None, like[:50], self.data_dir)
            with suppress(InputError):
                plain = checked_name(like[:50])
            return next(free for number in count(1) if self._is_free(free := plain + f"-{number}" * (number > 1)))
        if len(checked_name(name).encode()) > NAME_BYTES:
            raise InputError("name", "it is too long to be a folder's name")
        if not self._is_free(name):
            raise InputError(
                "name", f"there is already a model, a job, a run or a library named {name!r}; choose another name"
            )
        return name

    def _idle_job(self, name: str) -> Job | None:
        """Return a model's job, if it has one. Refuse while that job or a command is working on the model."""
        if (job := self.jobs.of_model(name)) and job.is_active:
            raise InputError("model", f"a job is working on {name!r}; wait for it, or cancel it")
        for folder in filter(Path.exists, self._folders(name)[:-1]):
            with sole_writer(folder):
                pass
        return job

    def _finish_rename(self, folder: Path) -> None:
        """Bring to a model whatever a killed rename left under its other name, unless that name has been taken."""
        for other in other_names(folder):
            job = self.jobs.of_model(other)
            if other not in model_folders(self.data_dir) and not (job and job.is_active):
                pairs = zip(self._folders(other), self._folders(folder.name), strict=True)
                with moved_unless_failed([(left, own) for left, own in pairs if left.exists() and not own.exists()]):
                    self.catalogue.work.rename_model(other, folder.name)
                if job:
                    self.jobs.save(replace(job, model=folder.name))
            settle_id(folder, other)

    def _sweep(self) -> None:
        for parent in ("models", "runs", "libraries", "jobs"):
            finish_removals(self.data_dir / parent)
        remove_abandoned_imports(self.data_dir)
        self.uploads.sweep(self.used_uploads())

    def recover(self) -> None:
        """Finish what a server was doing when it was killed, and delete the pictures that it left hidden."""
        if any((self.data_dir / parent).exists() for parent in ("models", "jobs", "uploads")):
            with self.jobs.locked():
                self._sweep()
                for folder in models_in(self.data_dir / "models").values():
                    self._finish_rename(folder)

    def used_uploads(self) -> set[str]:
        return {job.upload for job in self.jobs.all()}

    def check_unused(self, id: str) -> None:
        """Refuse to change an upload that a job may yet resume from."""
        if self.uploads.find(id).id in self.used_uploads():
            raise InputError("upload", "a job uses it, so it cannot be changed; it is deleted with that job")

    def delete_upload(self, id: str) -> None:
        with self.jobs.locked():
            self.check_unused(id)
            self.uploads.delete(id)

    def _queue(self, job: Job, fewest: int) -> Job:
        if (pictures := len(self.uploads.find(job.upload).pictures)) < fewest:
            raise InputError("upload", f"it has {pictures} different readable pictures, and needs at least {fewest}")
        self.jobs.save(job)
        self._runner.wake()
        return job

    def learn(self, upload: str, preset: str, name: str | None, minutes: float | None) -> Job:
        kind = kind_of(preset)
        with self.jobs.locked():
            name = self.free_name(name, self.uploads.find(upload).name)
            return self._queue(Job(name, upload, kind.preset, minutes or kind.minutes), LIMITS.fewest_pictures)

    def add_pictures(self, name: str, upload: str) -> Job:
        """Queue a job in place of the model's last. To resume that one would publish a library without these."""
        with self.jobs.locked():
            name = self.own_folder(name).name
            earlier = self._idle_job(name)
            if earlier and earlier.state != "done":
                raise InputError("model", f"the last job of {name!r} did not finish; resume it, or discard it")
            job = self._queue(Job(name, upload), fewest=1)
            if earlier:
                self._discard(earlier)
        return job

    def cancel(self, id: str) -> Job:
        with self.jobs.changing(id) as job:
            if job.is_active:
                job.state = "cancelled" if job.state == "waiting" else "cancelling"
        return job

    def resume(self, id: str, minutes: float | None) -> Job:
        with self.jobs.changing(id) as job:
            if job.is_active:
                raise InputError("id", f"the job is {job.state}, and only one that has stopped can be resumed")
            if job.preset and minutes:
                job.minutes = minutes
            job.state = "waiting"
            job.problem = None
            job.queued = time.time()
        self._runner.wake()
        return job

    def _discard(self, job: Job) -> None:
        """Delete a job with its run, and its upload unless another job uses that."""
        self.jobs.delete(job.id)
        if job.preset:
            remove_drafts(self.data_dir / "models" / job.model)
            remove_folder(self._run_folder(job.model))
        if job.upload not in self.used_uploads():
            self.uploads.delete(job.upload)

    def delete_job(self, id: str) -> None:
        with self.jobs.locked():
            job = self.jobs.find(id)
            self._idle_job(job.model)
            self._discard(job)

    def install(self, folder: Path, name: str | None, former_name: str, id: str | None) -> str:
        """Move a model's folder into `models`, and return its name there. It keeps its `id` if that is free."""
        with self.jobs.locked():
            name = self.free_name(name, former_name)
            write_ids(folder, {name: id if id and id not in self.catalogue.ids().values() else new_id()})
            move(folder, self.data_dir / "models" / name)
        return name

    def rename(self, name: str, new: str) -> None:
        """Rename a model with its run, its job, its rebuilt library and its saved work, or change none of them."""
        with self.jobs.locked():
            name = (folder := self.own_folder(name)).name
            if new == name:
                return
            job = self._idle_job(name)
            if new.casefold() != name.casefold() or checked_name(new) in model_folders(self.data_dir):
                self.free_name(new)
            remove_drafts(folder)
            pairs = zip(self._folders(name), self._folders(new), strict=True)
            moves = [(old, renamed) for old, renamed in pairs if old.exists()]
            # A full disk can fail any write, so each step is undone by renaming alone.
            with (
                keeping_id(folder, folder.with_name(new)),
                self.jobs.saved_unless_failed(replace(job, model=new)) if job else nullcontext(),
                moved_unless_failed(moves),
            ):
                self.catalogue.work.rename_model(name, new)
        self.catalogue.forget(name)

    def has_run(self, name: str) -> bool:
        name = self.own_folder(name).name
        return self._run_folder(name).exists() or self.jobs.of_model(name) is not None

    def delete_pictures(self, name: str, keys: Collection[str]) -> None:
        """Delete some of a model's pictures, and its job and its run, which hold copies and would bring them back."""
        with self.jobs.locked():
            name = (folder := self.own_folder(name)).name
            job = self._idle_job(name)
            with sole_writer(rebuilt_folder(self.data_dir, name)):
                ModelPictures(self.catalogue, folder).delete(keys)
            if job:
                self._discard(job)
            remove_drafts(folder)
            remove_folder(self._run_folder(name))
        self.catalogue.forget(name)

    def delete(self, name: str) -> None:
        with self.jobs.locked():
            name = (folder := self.own_folder(name)).name
            if job := self._idle_job(name):
                self._discard(job)
            remove_drafts(folder)
            self._sweep()
            for each in self._folders(name):
                remove_folder(each)
            self.catalogue.work.rename_model(name, None)
        self.catalogue.forget(name)
