import subprocess
import sys

SLOW = ("scipy.ndimage", "scipy.special", "h5py", "joblib", "transformers", "tensorboard", "torch._dynamo", "faiss")
FIRST_EDIT = """
import pathlib, sys
from fastapi.testclient import TestClient
from slotpaint.server.run import create_app

with TestClient(create_app(pathlib.Path(sys.argv[1]), "cpu"), base_url="http://127.0.0.1") as client:
    files = {"image": pathlib.Path(sys.argv[2]).read_bytes()}
    client.post("/replace_slot", data={"target": "hair", "replacement": "hair"}, files=files).raise_for_status()
print(*sys.modules)
"""


def test_a_servers_first_edit_imports_no_slow_library_that_it_does_not_use(kit, tmp_path):
    kit.avatar(512).save(picture := tmp_path / "avatar.png")
    run = subprocess.run([sys.executable, "-c", FIRST_EDIT, tmp_path, picture], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert set(SLOW) & set(run.stdout.split()) == set()
