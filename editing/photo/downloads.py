"""What a photo model fetches on first use: its frozen network, and its library's pictures."""

import hashlib
import io
import os
from collections.abc import Callable, Sequence
from functools import cache
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tqdm import tqdm

from slotpaint.editing.photo.library_file import Record, checksum
from slotpaint.editing.tasks import Report, Task
from slotpaint.errors import Unavailable
from slotpaint.model.families.photo.settings import PhotoSettings
from slotpaint.saving import whole_file

if TYPE_CHECKING:
    import httpx

BACKBONE_SETTING, FOLDER_SETTING, ADDRESS_SETTING = "SLOTPAINT_DINOV2", "SLOTPAINT_PORTRAITS", "SLOTPAINT_PORTRAITS_URL"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
# By revision.
CHECKSUMS = {
    "ed25f3a31f01632728cabb09d1542f84ab7b0056": {
        CONFIG: "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    },
}
AT_ONCE, TIMEOUT_SECONDS = 6, 15


@cache
def _file_checksum(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_altered(file: Path, settings: PhotoSettings) -> bool:
    status, expected = file.stat(), CHECKSUMS.get(settings.backbone_revision, {}).get(file.name)
    return expected is not None and _file_checksum(file, status.st_size, status.st_mtime_ns) != expected


def _flaw(folder: Path, settings: PhotoSettings) -> str | None:
    """Why a folder does not hold the network."""
    for name in (WEIGHTS, CONFIG):
        if not (folder / name).is_file():
            return f"it has no {name}"
        if _is_altered(folder / name, settings):
            return f"its {name} does not match its checksum"
    return None


def _discard(file: Path) -> None:
    """A file of the hub's cache may be a link to its contents."""
    file.resolve().unlink(missing_ok=True)
    file.unlink(missing_ok=True)


def _wanted(settings: PhotoSettings) -> str:
    return f"{CONFIG} and {WEIGHTS} of {settings.backbone} at revision {settings.backbone_revision}"


def local_backbone(settings: PhotoSettings) -> Path | None:
    """The frozen network's folder, if this machine has it whole. Nothing is asked of the network."""
    if named := os.environ.get(BACKBONE_SETTING):
        if flaw := _flaw(Path(named).expanduser(), settings):
            cure = f"Put {_wanted(settings)} there, or unset it to download them"
            raise Unavailable("model", f"{BACKBONE_SETTING} names {named}, but {flaw}. {cure}")
        return Path(named).expanduser()
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(settings.backbone, WEIGHTS, revision=settings.backbone_revision)
    return Path(cached).parent if isinstance(cached, str) and not _flaw(Path(cached).parent, settings) else None


def fetch_backbone(settings: PhotoSettings, report: Report) -> Path:
    if folder := local_backbone(settings):
        return folder
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    class Relay(tqdm):  # type: ignore[type-arg]
        """The hub's progress bar, which shows nothing itself."""

        def __init__(self, *arguments: Any, total: int | None = None, initial: int = 0, **_: Any) -> None:
            # It leaves the terminal's first line to the bar that does show.
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False, position=1)

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            report(int(self.n), int(self.total or 0))

    cure = f"Check the connection and try again, or set {BACKBONE_SETTING} to a folder with {_wanted(settings)}"
    repository, revision = settings.backbone, settings.backbone_revision
    for name in (CONFIG, WEIGHTS):
        try:
            cached = try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(cached, str) and _is_altered(Path(cached), settings):
                _discard(Path(cached))
            # With no network this fails at once, where a download would go on trying for half a minute.
            get_hf_file_metadata(hf_hub_url(repository, name, revision=revision))
            file = Path(hf_hub_download(repository, name, revision=revision, tqdm_class=Relay))
        # The hub raises errors of its own, of its HTTP client and of the disk, with no base in common.
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
            raise Unavailable("model", f"DINOv2 could not be downloaded ({cause}). {cure}") from error
        if _is_altered(file, settings):
            _discard(file)
            raise Unavailable("model", f"DINOv2's {name} does not match its checksum, and has been discarded. {cure}")
    return file.parent


def backbone_folder(settings: PhotoSettings) -> Path:
    """The frozen network's folder. If it must be downloaded, this waits, with progress in the terminal."""
    found: list[Path] = []
    Task("DINOv2", "bytes", lambda report: found.append(fetch_backbone(settings, report))).finish()
    return found[0]


def _fetch(client: "httpx.Client", address: str, record: Record) -> bytes | str:
    """The picture, or what is wrong with it. A server that is out of reach raises an error."""
    import httpx

    body = b""
    try:
        with client.stream("GET", f"{address.rstrip('/')}/{quote(record.name)}") as reply:
            if not reply.is_success:
                return f"{record.name} got the answer {reply.status_code} {reply.reason_phrase}"
            for chunk in reply.iter_bytes():
                if len(body := body + chunk) > record.size:
                    break
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.DecodingError):
        return f"{record.name} was cut short"
    return body if checksum(body) == record.checksum else f"{record.name} does not match its checksum"


def fetch_pictures(address: str, records: Sequence[Record], folder: Path, arrived: Callable[[Record], None]) -> None:
    """Download each picture, and save it only once it is whole. One bad picture does not stop the others."""
    import httpx

    address, missing, flaws = os.environ.get(ADDRESS_SETTING) or address, len(records), []
    cure = f"Check the connection and try again, or set {FOLDER_SETTING} to a folder of portraits"

    def fetch(record: Record) -> tuple[Record, bytes | str]:
        got = _fetch(client, address, record)
        return record, got if isinstance(got, bytes) else _fetch(client, address, record)

    # This pool's threads, unlike an executor's, do not hold up a process that is asked to stop.
    with httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=True) as client, ThreadPool(AT_ONCE) as pool:
        try:
            for record, got in pool.imap_unordered(fetch, records):
                if isinstance(got, str):
                    flaws.append(got)
                    continue
                folder.mkdir(parents=True, exist_ok=True)
                with whole_file(downloaded(folder, record)) as file:
                    file.write(got)
                missing -= 1
                arrived(record)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            flaws.insert(0, f"it is out of reach: {str(error) or type(error).__name__}")
        except OSError as error:
            flaws, cure = [str(error)], f"Check that {folder} has room and can be written to, and try again"
    if flaws:
        raise Unavailable(
            "model", f"{missing} of the portraits could not be fetched from {address} ({flaws[0]}). {cure}"
        )


def downloaded(folder: Path, record: Record) -> Path:
    return folder / f"{record.checksum}{Path(record.name).suffix}"
