"""Saving under a mock of Windows, which renames nothing that is open, nor a folder that holds what is."""

import errno
import os
import time
from pathlib import Path

import psutil
import pytest
from PIL import Image

from slotpaint.errors import InUse
from slotpaint.saving import moved_unless_failed, recover_folders, whole_folder, write_whole
from slotpaint.training.data.dataset import Example, write_dataset


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Mock Windows. Each pause takes no time, and calls the next function that a test has put in this list."""
    during = []

    def as_on_windows(rename):
        def refusing(old, new):
            held = [Path(file.path) for file in psutil.Process().open_files()]
            if any(path.is_relative_to(old) or path == Path(new) for path in held):
                error = PermissionError(errno.EACCES, "Access is denied")
                error.winerror = 5
                raise error
            rename(old, new)

        return refusing

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name)))
    monkeypatch.setattr(time, "sleep", lambda _: during and during.pop(0)())
    return during


def publish(folder, text, while_writing=lambda file: None):
    with whole_folder(folder) as draft:
        (draft / "weights").write_text(text)
        while_writing(draft / "weights")


@pytest.fixture
def weights(tmp_path):
    publish(tmp_path / "mine", "old")
    return tmp_path / "mine" / "weights"


WRITERS = [lambda file: write_whole({file: b"new"}), lambda file: publish(file.parent, "new")]


@pytest.mark.parametrize("write", WRITERS)
def test_a_write_waits_for_a_reader(weights, pauses, write):
    with weights.open() as reader:
        pauses += [list, list, reader.close]
        write(weights)
    assert weights.read_text() == "new" and not pauses


@pytest.mark.parametrize("write", WRITERS)
def test_a_file_that_stays_open_is_named_and_left_as_it_was(weights, tmp_path, write):
    with weights.open(), pytest.raises(InUse, match=r"another program has it open.*mine"):
        write(weights)
    assert weights.read_text() == "old" and sorted(tmp_path.rglob("*")) == [weights.parent, weights]


def test_a_new_folder_that_a_scanner_holds_is_not_lost(weights, tmp_path):
    scanners = []
    for text in ("new", "newer"):
        with pytest.raises(InUse):
            publish(weights.parent, text, lambda file: scanners.append(file.open()))
    scanners[0].close()
    recover_folders(tmp_path)
    assert weights.read_text() == "new"


def test_folders_are_renamed_together_or_not_at_all(weights, tmp_path):
    (tmp_path / "run").mkdir()
    moves = [(tmp_path / name, tmp_path / f"new-{name}") for name in ("run", "mine")]
    with weights.open(), pytest.raises(InUse), moved_unless_failed(moves):
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "run"]


def test_a_data_set_lets_go_of_its_maps_before_it_is_put_in_place(tmp_path):
    examples = (Example(str(n), str(n), Image.new("RGB", (16, 16), (20 * n, 0, 0))) for n in range(12))
    assert write_dataset(tmp_path / "data", examples, (16, 16)).small[11, 0, 0, 0] == 220
