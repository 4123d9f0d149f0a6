"""Read Slotpaint's stored files. Each has a format version, and damage is reported as an `InputError`."""

import json
import logging
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from pydantic import ValidationError
from safetensors import SafetensorError

from slotpaint.errors import InputError, Unavailable, check_version
from slotpaint.saving import whole_file
from slotpaint.validation import first_problem

logger = logging.getLogger(__name__)

# What parsing a truncated or altered file can raise.
DAMAGE = (OSError, EOFError, ValueError, TypeError, LookupError, AttributeError, RuntimeError, BadZipFile, zlib.error)


@contextmanager
def reporting_damage(field: str, path: Path | str, remedy: str = "") -> Iterator[None]:
    """Report an error in the block as damage to `path`."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, SafetensorError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(field, f"{path} is damaged: {cause}{remedy}") from error


def set_aside(cause: str) -> str:
    """Log that something damaged is not being used, and return the message. A file's name may not be UTF-8."""
    message = cause.encode(errors="backslashreplace").decode()
    _log_once(message)
    return message


@lru_cache(1024)
def _log_once(message: str) -> None:
    logger.warning("Set aside: %s", message)


@contextmanager
def optional_file(path: Path, problems: list[str]) -> Iterator[None]:
    """If the block cannot use `path`, add the reason to `problems` and go on."""
    try:
        with reporting_damage("", path):
            yield
    except Unavailable:
        raise
    except InputError as error:
        problems.append(set_aside(error.cause))


def versioned(field: str, path: Path | str, text: str | bytes, version: int) -> dict[str, Any]:
    """Parse a JSON object of `path`, refuse a version above `version`, and return the other keys."""
    stored: dict[str, Any] = json.loads(text)
    check_version(field, str(path), stored.pop("version"), version)
    return stored


@contextmanager
def stored_json(field: str, path: Path, version: int) -> Iterator[dict[str, Any]]:
    """Open a JSON file. An error in the block counts as damage too."""
    with reporting_damage(field, path):
        yield versioned(field, path, path.read_bytes(), version)


@contextmanager
def json_unless_failed(path: Path, version: int, content: dict[str, Any]) -> Iterator[None]:
    """Write a JSON file before the block, and put it in place only if the block succeeds."""
    with whole_file(path) as file:
        file.write(json.dumps({"version": version} | content, indent=2).encode() + b"\n")
        file.flush()
        yield


def write_json(path: Path, version: int, content: dict[str, Any]) -> None:
    with json_unless_failed(path, version, content):
        pass


@contextmanager
def database(path: Path, version: int, tables: str) -> Iterator[sqlite3.Connection]:
    """Open an SQLite file for one transaction. A new file gets `tables` first."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            if stored_version := connection.execute("PRAGMA user_version").fetchone()[0]:
                check_version("data folder", str(path), stored_version, version)
            else:
                connection.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {version}; COMMIT;")
            with connection:
                yield connection
    except (OSError, sqlite3.DatabaseError) as error:
        raise InputError("data folder", f"{path} cannot be used: {error}") from error
