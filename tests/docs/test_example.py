"""Run the example notebook in a real Jupyter kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLE = Path(__file__).parents[2] / "examples" / "slotpaint.ipynb"


def test_the_example_runs_and_shows_its_results(kit, tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    notebook = nbformat.read(EXAMPLE, 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "store the example without its outputs"

    NotebookClient(notebook, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    me, opened, concepts, sheet, shapes, editor, edited = (cell.outputs[-1].data for cell in code)
    assert [shown["text/html"].count("<img") for shown in (me, opened, concepts)] == [1, 6, 16]
    assert kit.decoded(sheet["image/png"]).size == (6 * 132 - 4, 128)
    assert shapes["text/plain"].endswith("(6, 4, 64, 64))")
    assert editor["text/html"].startswith('<iframe src="http://127.0.0.1:')
    given = kit.decoded(me["text/html"].partition("base64,")[2].partition('"')[0])
    assert not kit.changed(kit.decoded(edited["image/png"]), given).any()
