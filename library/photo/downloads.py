"""Download the pictures of a shipped library."""

import os
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from slotpaint.errors import Unavailable
from slotpaint.library.photo.file import Record, checksum
from slotpaint.saving import whole_file

if TYPE_CHECKING:
    import httpx

FOLDER_SETTING = "SLOTPAINT_PORTRAITS"
ADDRESS_SETTING = "SLOTPAINT_PORTRAITS_URL"
AT_ONCE = 6
TIMEOUT_SECONDS = 15


def _fetch(client: "httpx.Client", address: str, record: Record) -> bytes | str:
    """Return the picture's bytes, or a message on what is wrong with it. An unreachable server raises an error."""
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


def fetch_pictures(address: str, records: Sequence[Record], folder: Path, on_saved: Callable[[Record], None]) -> None:
    """Download each picture, and save it only once it is complete. One bad picture does not stop the others."""
    import httpx

    address = os.environ.get(ADDRESS_SETTING) or address
    missing = len(records)
    problems = []
    remedy = f"Check the connection and try again, or set {FOLDER_SETTING} to a folder of portraits"

    def fetch(record: Record) -> tuple[Record, bytes | str]:
        outcome = _fetch(client, address, record)
        return record, outcome if isinstance(outcome, bytes) else _fetch(client, address, record)

    # This pool's threads, unlike an executor's, do not hold up a process that is asked to stop.
    with httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=True) as client, ThreadPool(AT_ONCE) as pool:
        try:
            for record, outcome in pool.imap_unordered(fetch, records):
                if isinstance(outcome, str):
                    problems.append(outcome)
                    continue
                folder.mkdir(parents=True, exist_ok=True)
                with whole_file(downloaded(folder, record)) as file:
                    file.write(outcome)
                missing -= 1
                on_saved(record)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problems.insert(0, f"it is out of reach: {str(error) or type(error).__name__}")
        except OSError as error:
            problems = [str(error)]
            remedy = f"Check that {folder} has room and can be written to, and try again"
    if problems:
        raise Unavailable(
            "model", f"{missing} of the portraits could not be fetched from {address} ({problems[0]}). {remedy}"
        )


def downloaded(folder: Path, record: Record) -> Path:
    """Return the path that a picture is downloaded to."""
    return folder / f"{record.checksum}{Path(record.name).suffix}"
