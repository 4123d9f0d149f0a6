"""Run a command over many files: choose where each result goes, and carry on past a bad file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from slotpaint.editing.psd import PSD
from slotpaint.errors import InputError, Unavailable
from slotpaint.events import say, track
from slotpaint.imaging.exporting import USUAL_FORMATS
from slotpaint.imaging.files import pictures_in
from slotpaint.imaging.pictures import SUFFIXES

FORMATS = USUAL_FORMATS | {PSD: "PSD"}


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path


def _names_a_picture(out: Path) -> bool:
    return out.suffix.lower() in {*SUFFIXES, f".{PSD}"} and not out.is_dir()


def output_suffix(out: Path, format: str | None) -> str:
    """Return the suffix of a command's results: that of `out` if it names a file, or else that of `--format`."""
    if not _names_a_picture(out):
        return f".{format or 'png'}"
    if (named := FORMATS.get(out.suffix[1:].lower())) is None:
        raise InputError("--out", "give a folder, or a name that ends in .png, .jpg, .webp or .psd")
    if format and FORMATS[format] != named:
        raise InputError("--format", f"it is {format}, but --out ends in {out.suffix}; leave it out")
    return out.suffix


def picture_jobs(inputs: Sequence[Path], out: Path, suffix: str = ".png") -> list[Job]:
    """Pair each input picture with its output path, which is a folder if there is no `suffix`.

    A folder's layout is mirrored under `out`, and inputs that would share a name are numbered.
    """
    sources: dict[Path, Path] = {}
    for given in inputs:
        if not given.is_dir():
            sources[given] = Path(given.name)
            continue
        # Results of an earlier run, in a folder inside the input, are not inputs.
        nested = given.resolve() in out.resolve().parents
        files = [file for file in pictures_in(given) if not (nested and out.resolve() in file.resolve().parents)]
        if not files:
            raise InputError(str(given), "there are no pictures in this folder")
        sources |= {file: file.relative_to(given) for file in files}

    if _names_a_picture(out):
        if not suffix:
            raise InputError("--out", "give a folder")
        if len(sources) > 1:
            raise InputError("--out", f"there are {len(sources)} pictures, so give a folder and not a file")
        return [Job(source, out) for source in sources]
    jobs: dict[str, Job] = {}
    for source, relative in sources.items():
        output = out / relative.with_name(relative.stem + suffix)
        copy = 1
        while str(output).casefold() in jobs:
            copy += 1
            output = output.with_name(f"{relative.stem}-{copy}{suffix}")
        jobs[str(output).casefold()] = Job(source, output)
    return list(jobs.values())


def _identities(paths: Sequence[Path]) -> set[tuple[int, int]]:
    """Return the device and inode of each existing path, which links and other spellings of it share."""
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in paths if path.exists())}


def run_jobs(jobs: Sequence[Job], work: Callable[[Job], list[str]], other_inputs: Sequence[Path] = ()) -> int:
    """Run `work` on each job and show the warnings that it returns. Return the exit status: 1 if any job failed."""
    inputs = _identities([*(job.source for job in jobs), *other_inputs])
    failed = 0
    for job in track(jobs, "Pictures"):
        try:
            if inputs & _identities(list(job.output.iterdir()) if job.output.is_dir() else [job.output]):
                raise InputError("--out", f"writing {job.output} would overwrite an input; choose another place")
            job.output.parent.mkdir(parents=True, exist_ok=True)
            messages = work(job)
        except Unavailable:
            # No file is at fault, and each of the rest would wait for the same download to fail.
            raise
        except (InputError, OSError) as error:
            failed += 1
            messages = [str(error).removeprefix(f"{job.source}: ")]
        for message in messages:
            say(f"{job.source}: {message}")
    where = jobs[0].output if len(jobs) == 1 else commonpath([job.output for job in jobs])
    print(f"Wrote {len(jobs) - failed} of {len(jobs)} to {where}".encode(errors="replace").decode())
    return 1 if failed else 0
