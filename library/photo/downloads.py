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

    address = os.environ.get(ADDRESS_SETTING) or address
    missing = len(records)
    flaws = []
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
            flaws = [str(error)]
            cure = f"Check that {folder} has room and can be written to, and try again"
    if flaws:
        raise Unavailable(
            "model", f"{missing} of the portraits could not be fetched from {address} ({flaws[0]}). {cure}"
        )


def downloaded(folder: Path, record: Record) -> Path:
    return folder / f"{record.checksum}{Path(record.name).suffix}"
