import sys

import pytest

from slotpaint import events


@pytest.fixture
def report(monkeypatch):
    """Report a stage of 100 seconds in 1,000 steps, on a clock that only it moves."""

    def run():
        clock = [0.0]
        monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
        with events.listening(events.Terminal()):
            for _ in events.track(range(1000), "Reading"):
                clock[0] += 0.1
            events.say("Done.")

    return run


def test_a_log_gets_a_whole_line_now_and_then(report, capsys):
    report()
    log = capsys.readouterr().err
    *lines, last = log.splitlines()
    assert "\r" not in log and last == "Done."
    assert len(lines) == 4 and all(line.startswith("Reading") for line in lines) and "100%" in lines[-1]


def test_a_terminal_gets_a_bar(report, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    report()
    assert capsys.readouterr().err.count("\rReading") > 100
