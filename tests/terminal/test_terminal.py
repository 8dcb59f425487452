"""The commands on a real terminal, and as process 1. Needs divisor-game on the PATH."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PATIENCE = 60


@contextmanager
def on_terminal(arguments, columns=80, term="xterm", stdout=None):
    """Runs the command, and gives a function that reads what it shows, up to a text or its end."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    command, env = ["divisor-game", *arguments.split()], {"PATH": os.environ["PATH"], "TERM": term}
    streams = {"stdin": subprocess.DEVNULL, "stdout": stdout or theirs, "stderr": theirs}
    process = subprocess.Popen(command, env=env, **streams)
    os.close(theirs)

    def read(until=None):
        shown, deadline = b"", time.monotonic() + PATIENCE
        # Reading fails once the command has closed the terminal.
        with suppress(OSError):
            while until is None or until.encode() not in shown:
                assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], shown
                shown += os.read(ours, 4096)
        return shown.decode(errors="replace")

    try:
        yield read
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def shown_by(arguments, **terminal):
    with on_terminal(arguments, **terminal) as read:
        return read()


@pytest.mark.parametrize(
    ("columns", "arguments"),
    [
        (80, "replay 24 --opening 3"),
        (40, "replay 24 --opening 3"),
        (80, "replay 2^63-1 --alice random --bob random"),
        (80, "replay 2^63-1 --alice take-one --bob take-one --max-moves 5"),
        (80, "moves 720720 9999990"),
        (80, "solve 9 1e18 --explain"),
        (80, "moves 2^62 2^63-25"),
        (80, "play 2^62"),
        (40, "play 1e6 --as bob"),
    ],
)
def test_every_line_fits(columns, arguments):
    text = re.sub(r"\x1b\[[0-9;]*[mK]", "", shown_by(arguments, columns=columns))
    assert max(map(len, text.splitlines())) in range(20, columns + 1), text


def test_a_note_that_does_not_fit_keeps_its_words():
    assert "slip: wins in 11 moves, not 9; 1 is better" in shown_by("replay 24 --opening 3")


def test_a_dumb_terminal_gets_plain_characters():
    text = shown_by("replay 24 --opening 2", term="dumb")
    assert "####" in text and text.isascii() and "\x1b" not in text


def test_a_long_build_shows_progress_and_a_short_one_none():
    with on_terminal("solve 2e9 --table-limit 2e9") as read:
        assert "Building the table" in read(until="%")
    assert "Building" not in shown_by("solve 1000")


def test_a_long_solve_into_a_file_shows_progress(tmp_path):
    with (tmp_path / "rows").open("w") as rows, on_terminal("solve 1..1e9", stdout=rows) as read:
        assert "Solving" in read(until="Solving")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("arguments", ["solve 1..1e18", "replay 1000 --pace 1m", "play 10"])
def test_a_signal_ends_process_1(arguments, how):
    namespace = ["unshare", "--user", "--map-root-user", "--pid", "--kill-child"]
    command = [*namespace, "divisor-game", *arguments.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer:
        try:
            assert outer.stdout.read(1)
            os.kill(int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()), how)
            is_goodbye = arguments.startswith("play") and how == signal.SIGINT
            assert outer.wait(PATIENCE) == (0 if is_goodbye else 128 + how)
        finally:
            outer.kill()
