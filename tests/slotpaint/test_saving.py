"""A failed write or a kill leaves the earlier result or the new one, whole."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from slotpaint.cli import main
from slotpaint.folders import SHIPPED, models_in
from slotpaint.saving import whole_folder, write_whole


def publish(folder, text):
    with whole_folder(folder) as draft:
        for name in ("settings.json", "weights"):
            (draft / name).write_text(text)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def kills(tmp_path, monkeypatch):
    """Copies of `models`, as a kill would leave it after each rename and each deletion of a second publishing."""
    publish(tmp_path / "models" / "mine", "old")
    copies, numbers = [], count()

    def copying(step):
        def copied(*arguments, **options):
            step(*arguments, **options)
            copies.append(shutil.copytree(tmp_path / "models", tmp_path / f"killed-{next(numbers)}"))

        return copied

    with monkeypatch.context() as patch:
        for name in ("rename", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        publish(tmp_path / "models" / "mine", "new")
    assert not (copies[0] / "mine").exists()
    return copies


def test_a_kill_at_any_step_leaves_a_whole_model_that_stays_deleted(kills):
    for models in kills:
        assert set(contents(models_in(models)["mine"]).values()) == {b"new"}
        shutil.rmtree(models / "mine")
        assert models_in(models) == {}
        with whole_folder(models / "mine") as draft:
            (draft / "settings.json").touch()
            assert models_in(models) == {}


def test_a_failure_after_a_kill_does_not_lose_the_model(kills):
    with suppress(OSError), whole_folder(kills[0] / "mine"):
        raise OSError
    assert contents(kills[0]) == {Path("mine", name): b"new" for name in ("settings.json", "weights")}


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_reader_or_ctrl_c_between_the_renames(tmp_path, monkeypatch, interrupted):
    publish(tmp_path / "mine", "old")
    rename = os.rename

    def set_aside(*paths):
        monkeypatch.undo()
        rename(*paths)
        if interrupted:
            raise KeyboardInterrupt
        assert list(models_in(tmp_path)) == ["mine"]

    monkeypatch.setattr(os, "rename", set_aside)
    with suppress(KeyboardInterrupt):
        publish(tmp_path / "mine", "new")
    assert contents(tmp_path) == {Path("mine", name): b"new" for name in ("settings.json", "weights")}


@contextmanager
def files_limited_to(size):
    """Writes past this size fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("words", ["replace --target hair --remove", "cutout --target hair", "decompose"])
def test_a_failed_write_leaves_the_earlier_result(tmp_path, capsys, words):
    command = [*words.split(), str(SHIPPED / "avatars/samples/1.png"), "-o", str(tmp_path), "--data-dir", str(tmp_path)]
    assert main(command) == 0
    earlier = contents(tmp_path)
    with files_limited_to(2000):
        assert main(command) == 1
    assert contents(tmp_path) == earlier
    assert "File too large" in (said := capsys.readouterr().err) and ".partial" not in said


def test_files_of_one_result_are_replaced_together_through_links_and_keep_their_permissions(tmp_path):
    (real := tmp_path / "real").write_bytes(b"old")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with pytest.raises(FileNotFoundError, match="absent/second"):
        write_whole({link: b"new", tmp_path / "absent" / "second": b"new"})
    assert real.read_bytes() == b"old"
    write_whole({link: b"new"})
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)
