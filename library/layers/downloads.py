"""Download the pictures of a shipped library."""

import logging
import os
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from urllib.parse import quote

from slotpaint.errors import Unavailable
from slotpaint.library.layers.file import Record

FOLDER_SETTING = "SLOTPAINT_PORTRAITS"
ADDRESS_SETTING = "SLOTPAINT_PORTRAITS_URL"
AT_ONCE = 6
TIMEOUT_SECONDS = 15


def fetch_pictures(address: str, records: Sequence[Record], folder: Path, on_saved: Callable[[Record], None]) -> None:
    """Download each picture, and save it only once it is complete. One bad picture does not stop the others."""
    import pooch
    import requests

    address = os.environ.get(ADDRESS_SETTING) or address
    names = {downloaded(folder, record).name: record for record in records}
    store = pooch.Pooch(
        folder,
        address,
        {name: record.checksum for name, record in names.items()},
        {name: f"{address.rstrip('/')}/{quote(record.name)}" for name, record in names.items()},
        retry_if_failed=1,
    )
    pooch.get_logger().setLevel(logging.WARNING)
    missing = len(records)
    problems = []
    remedy = f"Check the connection and try again, or set {FOLDER_SETTING} to a folder of portraits"

    def fetch(record: Record) -> Record | str:
        """Return the record once its picture is saved, or what is wrong with that picture."""
        try:
            store.fetch(downloaded(folder, record).name, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS))
        except requests.HTTPError as error:
            return f"{record.name} got the answer {error}"
        except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
            return f"{record.name} was cut short"
        except requests.RequestException:
            raise
        except ValueError:
            return f"{record.name} does not match its checksum"
        return record

    # This pool's threads, unlike an executor's, do not hold up a process that is asked to stop.
    with ThreadPool(AT_ONCE) as pool:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for outcome in pool.imap_unordered(fetch, records):
                if isinstance(outcome, str):
                    problems.append(outcome)
                else:
                    missing -= 1
                    on_saved(outcome)
        except requests.RequestException as error:
            problems.insert(0, f"it is out of reach: {type(error).__name__}")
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
