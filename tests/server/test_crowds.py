import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

import slotpaint
from slotpaint.server import admission, budget, stalls
from slotpaint.server.access import Access

HAIR = {"slots": [{"concept": "hair"}]}


def admitting(route, deadlines=None):
    claims = budget.Claims(admission.Admission(route), budget.MemoryBudget(lambda *_: False))
    return stalls.Stalls(claims, deadlines or stalls.Deadlines())


def crowd(bodies, gone=()):
    """Sends them to a route that is held up. Gives how many it took at once, what it served, and the replies."""
    served, replies, release = [], {}, asyncio.Event()

    async def route(scope, receive, send):
        served.append(bytes((await receive())["body"]))
        await release.wait()
        await send({"type": "http.response.start", "status": 200, "headers": []})

    async def client(app, body):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": body})
        if body in gone:
            messages.put_nowait({"type": "http.disconnect"})

        async def send(message):
            replies.setdefault(body, message)

        await app({"type": "http", "method": "POST", "path": "/compose", "headers": []}, messages.get, send)

    async def everyone():
        app = admitting(route)
        clients = [asyncio.create_task(client(app, body)) for body in bodies]
        await asyncio.sleep(0.05)
        at_once = len(served)
        release.set()
        await asyncio.gather(*clients)
        await client(app, b"later")
        return at_once

    return asyncio.run(everyone()), served, replies


def test_a_full_queue_refuses_with_retry_after_and_recovers(monkeypatch):
    monkeypatch.setattr(admission, "WORKING", 2)
    monkeypatch.setattr(admission, "WAITING", 2)
    at_once, served, replies = crowd([b"a", b"b", b"c", b"d", b"e"], gone=[b"c"])
    assert at_once == 2 and served == [b"a", b"b", b"d", b"later"]
    assert replies[b"e"]["status"] == 503 and (b"retry-after", b"1") in replies[b"e"]["headers"]


def test_bodies_that_are_held_are_bounded_too(monkeypatch):
    monkeypatch.setattr(admission, "HELD_BYTES", 10)
    _, served, replies = crowd([b"123456", b"abcdef", b"xy"])
    assert served == [b"123456", b"xy", b"later"] and replies[b"abcdef"]["status"] == 503


async def echo(scope, receive, send):
    body = (await receive())["body"]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": body})


def post_to(app, body, more_body=False, reads=True):
    """Starts a request. Its task gives the reply's status and what was read of its body."""
    messages, reply = asyncio.Queue(), []
    messages.put_nowait({"type": "http.request", "body": body, "more_body": more_body})

    async def send(message):
        reply.append(message)
        if not reads and "body" in message:
            await asyncio.Event().wait()

    async def exchange():
        await app({"type": "http", "method": "POST", "path": "/compose", "headers": []}, messages.get, send)
        return reply[0]["status"], b"".join(message["body"] for message in reply[1:])

    return asyncio.create_task(exchange())


def test_stalled_uploads_block_neither_others_nor_the_shutdown(monkeypatch):
    monkeypatch.setattr(admission, "HELD_BYTES", 2**20)
    monkeypatch.setattr(stalls, "STOPPING_SECONDS", 0)
    body = bytes(range(256)) * 3000

    async def everyone():
        app = admitting(echo, deadlines := stalls.Deadlines())
        stalled = [post_to(app, bytes(10_000), more_body=True) for _ in range(200)]
        assert await post_to(app, body) == (200, body)
        assert not any(task.done() for task in stalled)
        deadlines.stop()
        assert {status for status, _ in await asyncio.wait_for(asyncio.gather(*stalled), 20)} == {408}

    asyncio.run(everyone())


def test_clients_that_stop_sending_or_reading_are_given_up(monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.01)

    async def both():
        app = admitting(echo)
        return await asyncio.gather(post_to(app, b"a", more_body=True), post_to(app, bytes(2**20), reads=False))

    (status, _), (_, read) = asyncio.run(both())
    assert status == 408 and len(read) == stalls.PIECE_BYTES


def test_a_token_is_needed_for_all_but_health(start, tmp_path):
    with start(tmp_path, access=Access("open-sesame")) as client:
        assert client.get("/health").is_success
        for path in ("/", "/models", "/metrics", "/?token=wrong", "/?token=é"):
            assert client.get(path).status_code == 401
        assert client.post("/compose", json=HAIR, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.post("/compose", json=HAIR, headers={"Authorization": "Bearer open-sesame"}).is_success
        assert "token" not in str(client.get("/?token=open-sesame").raise_for_status().url)
        assert client.post("/compose", json=HAIR).is_success
    with pytest.raises(slotpaint.InputError, match="token: must be"):
        Access("")


def test_read_only_draws_but_stores_nothing(start, tmp_path, kit):
    with start(tmp_path, access=Access(read_only=True)) as client:
        image = client.post("/compose", json=HAIR | {"recipe": True}).json()["image"]
        replies = [
            client.post("/prompts", json={"name": "a", "image": image}),
            client.post("/models/avatars/slots", json={"image": image, "selector": {"concept": "hair"}}),
            client.patch("/models/avatars/concepts/hair", json={"label": "Wigs"}),
            client.delete("/prompts/a"),
        ]
        assert all(reply.status_code == 403 and "read-only" in reply.json()["detail"] for reply in replies)
    assert not list(tmp_path.iterdir())


def test_metrics_count_requests_by_route(start, tmp_path):
    with start(tmp_path) as client:
        client.post("/compose", json=HAIR)
        client.get("/models/my-secret/concepts")
        text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counts = {(s.labels["route"], s.labels["status"]): s.value for s in samples if s.name.endswith("seconds_count")}
    assert counts == {("/compose", "200"): 1, ("/models/{model}/concepts", "404"): 1}
