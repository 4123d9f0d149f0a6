import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_make_gpu_takes_every_step_in_miniature_and_goes_on_where_it_stopped(tmp_path):
    def steps_after(*flags):
        subprocess.run(
            [sys.executable, "benchmarks/gpu.py", "--device=cpu", "--out", tmp_path, *flags], cwd=ROOT, check=True
        )
        return json.loads((tmp_path / "gpu-miniature" / "report.json").read_text())["steps"]

    first = steps_after("--pieces", "1")
    assert [step["done"] for step in first.values()] == [True, True, True, False]
    last = steps_after()
    assert list(last) == ["Device", "Tests", "Decoding", "Training", "Swaps"]
    assert all(step["done"] for step in last.values())
    assert last["Decoding"] == first["Decoding"] and last["Training"]["output"].startswith(first["Training"]["output"])
    report = (tmp_path / "gpu-miniature" / "report.md").read_text()
    assert "2 passed" in report and "to 100% of training" in report and "swap the object" in report
