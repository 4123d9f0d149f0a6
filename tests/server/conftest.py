import pytest
from fastapi.testclient import TestClient

from slotpaint.server.app import create_app


@pytest.fixture(scope="session")
def start():
    return lambda data_dir, **options: TestClient(create_app(data_dir, "cpu", **options), "http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def client(start, tmp_path_factory):
    with start(tmp_path_factory.mktemp("data")) as client:
        yield client


@pytest.fixture(scope="module")
def post(client):
    def post(path, **body):
        reply = client.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    return post
