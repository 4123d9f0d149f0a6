"""Two replicas on Ray Serve. Ray looks for its network and its cloud, so this runs where there is only loopback."""

import socket
import time
from importlib.util import find_spec

import httpx
import pytest

pytestmark = [
    pytest.mark.skipif(not find_spec("ray"), reason="the extra `ray` is not installed"),
    pytest.mark.skipif(socket.if_nameindex() != [(1, "lo")], reason="run it with no network: .ci/check-ray"),
]
WHOLE = {"slots": [{"concept": "hair"}, {"concept": "face"}], "seed": 3, "temperature": 0.5}


def test_two_replicas_agree_share_kept_slots_and_outlive_a_kill(tmp_path, kit, post):
    import psutil
    import ray
    from ray import serve

    from slotpaint.server.cluster import build

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, expected = f"http://127.0.0.1:{port}", post("/compose", **WHOLE)

    def replicas():
        return [p for p in psutil.Process().children(True) if "ServeReplica" in " ".join(p.cmdline())]

    def through_each(request):
        """The proxy picks a replica at random, so one is missed once in 2**24 times."""
        return [httpx.post(f"{url}/compose", json=request, timeout=60).raise_for_status().json() for _ in range(25)]

    ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(build({"replicas": "2", "data_dir": str(tmp_path)}))
        assert through_each(WHOLE) == [expected] * 25
        counts = [httpx.get(f"{url}/metrics").text for _ in range(25)]
        assert all('route="/compose"' in text for text in counts), "each replica should have served some"

        body = {"image": kit.base64(kit.avatar()), "selector": {"concept": "hair"}}
        kept = httpx.post(f"{url}/models/avatars/slots", json=body, timeout=60).raise_for_status().json()["id"]
        assert all(reply["slots"][0]["id"] == kept for reply in through_each({"slots": [{"id": kept}]}))

        first, _ = replicas()
        first.kill()
        time.sleep(1)
        assert through_each(WHOLE) == [expected] * 25
    finally:
        serve.shutdown()
        ray.shutdown()
