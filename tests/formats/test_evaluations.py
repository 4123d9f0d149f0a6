"""A report and a votes file as a release wrote them. Never rewrite either. A script cast the votes."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

import slotpaint
from slotpaint.evaluation.report import summary
from slotpaint.evaluation.votes import FILE, Tally, Votes

HERE = Path(__file__).parent


@pytest.fixture
def votes(tmp_path):
    shutil.copyfile(HERE / "votes-1.sqlite3", tmp_path / FILE)
    return Votes(tmp_path)


def test_a_study_keeps_its_votes_and_takes_more(votes):
    assert votes.tallies("red", "1111") == [Tally("blue", votes=3, won=2, voters=2)]
    pair = votes.pair()
    red = "left" if Image.open(io.BytesIO(pair.left)).getpixel((0, 0)) == (255, 0, 0) else "right"
    votes.cast(pair.study, pair.id, red, "c" * 16)
    assert votes.tallies("blue", "2222") == [Tally("red", votes=4, won=1, voters=3)]


def test_newer_or_damaged_votes_are_refused_by_name(votes):
    with closing(sqlite3.connect(votes.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(slotpaint.InputError, match="format version 99"):
        votes.pair()
    votes.path.write_bytes(b"not a database" * 100)
    with pytest.raises(slotpaint.InputError, match=f"{FILE} cannot be used"):
        votes.tallies("red", "1111")


def test_a_report_is_summarised():
    report = json.loads((HERE / "report-1.json").read_text())
    assert f"{report['models'][0]['composition']['frechet']:.1f}  scenes" in summary(report)
