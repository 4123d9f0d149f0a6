"""Real servers that are stopped, killed, and run side by side."""

import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from urllib.parse import urlsplit

import httpx
import pytest

HAIR = {"slots": [{"concept": "hair"}]}
SCHEMATHESIS = "from schemathesis.cli import schemathesis; schemathesis()"


@contextmanager
def serving(data_dir):
    words = [sys.executable, "-m", "slotpaint", "serve", "--port", "0", "--no-browser", "--data-dir", data_dir]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().split()[3], timeout=60) as client:
                client.get("/health").raise_for_status()
                yield process, client
        finally:
            process.kill()


def test_two_writers_that_are_killed_lose_nothing_that_they_acknowledged(tmp_path, start):
    saved = [[], []]

    def write(client, names):
        image = client.post("/compose", json=HAIR | {"recipe": True}).json()["image"]
        with suppress(httpx.TransportError):
            for name in map(f"{id(names)} {{}}".format, count()):
                client.post("/prompts", json={"name": name, "image": image}).raise_for_status()
                names.append(name)

    with ThreadPoolExecutor(4) as pool, ExitStack() as stack:
        servers = [stack.enter_context(serving(tmp_path)) for _ in saved]
        writers = [pool.submit(write, client, names) for (_, client), names in zip(servers, saved, strict=True)]
        while min(map(len, saved)) < 20 and not any(writer.done() for writer in writers):
            time.sleep(0.01)
        for process, _ in servers:
            process.kill()
        for writer in writers:
            writer.result()
    with start(tmp_path) as client:
        prompts = client.get("/prompts").json()["prompts"]
        assert {*saved[0], *saved[1]} <= {prompt["name"] for prompt in prompts} and len(prompts) >= 40
        assert len({client.get(prompt["image"]).content for prompt in prompts}) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle")
def test_shutdown_finishes_a_request_in_flight_and_drops_a_stalled_one(tmp_path):
    body = json.dumps(HAIR).encode()
    head = f"POST /compose HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with serving(tmp_path) as (process, client):
        address = "127.0.0.1", urlsplit(str(client.base_url)).port
        with socket.create_connection(address, 60) as connection, socket.create_connection(address, 20) as stalled:
            stalled.sendall(f"{head}\r\n\r\n{{".encode())
            connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in connection.recv(1000)
            process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            connection.sendall(body)
            reply = connection.makefile("rb").read()
            assert stalled.makefile("rb").read().startswith(b"HTTP/1.1 408")
        assert reply.startswith(b"HTTP/1.1 200") and json.loads(reply.partition(b"\r\n\r\n")[2])["image"]
        assert process.wait(30) in (0, -signal.SIGTERM)


def test_schemathesis_finds_no_server_error(tmp_path):
    with serving(tmp_path) as (_, client):
        flags = [
            "--checks",
            "not_a_server_error",
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--phases",
            "examples,fuzzing",
        ]
        words = [sys.executable, "-c", SCHEMATHESIS, "run", f"{client.base_url}/openapi.json", *flags]
        run = subprocess.run([*words, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:]
