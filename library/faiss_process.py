"""A child process that runs FAISS, so that no process ever holds both its OpenMP runtime and torch's.

It is no `ProcessPoolExecutor`, whose child would import the user's script again, and torch with it.
"""

import pickle
import subprocess
import sys
import threading
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from slotpaint.errors import Unavailable

WORKER = Path(__file__).with_name("faiss_worker.py")


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


class FaissProcess:
    """Calls the methods of `faiss_worker.Worker`, one at a time. The process ends when this object or Python does."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._dropped = deque[int]()

    def start(self) -> subprocess.Popen[bytes]:
        """Start the process unless it is running, and do not wait for it. A new one has no indexes."""
        with self._lock:
            # After a fork, `poll` reports the other process's child as ended, so the two never share a pipe.
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", str(WORKER)]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                weakref.finalize(self, _end, self._process)
            return self._process

    def drop(self, key: int) -> None:
        """Free an index at the next call. It takes no lock, so the garbage collector may call it."""
        self._dropped.append(key)

    def call(self, method: str, *arguments: object, threads: int = 1) -> Any:
        """Return what the worker's method returns, or raise what it raises. If the process dies, another tries."""
        try:
            return self._call(method, arguments, threads)
        except Unavailable:
            return self._call(method, arguments, threads)

    def _call(self, method: str, arguments: object, threads: int) -> Any:
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            dropped = [self._dropped.popleft() for _ in range(len(self._dropped))]
            try:
                pickle.dump((method, arguments, threads, dropped), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                reply = pickle.load(process.stdout)
            except BaseException as error:
                # After an interrupt, the next caller would get this one's reply.
                _end(process)
                if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    cause = f"FAISS's process ended with the status {process.returncode}, perhaps for want of memory"
                    raise Unavailable("library", cause) from error
                raise
        if isinstance(reply, Exception):
            raise reply
        return reply


SHARED = FaissProcess()
