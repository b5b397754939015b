import os
import pty
import select
import signal
import socket
import subprocess
from contextlib import contextmanager

from tests.outside import eventually
from tests.stack import PAGELINE, scan


@contextmanager
def live_top(env):
    """Runs it on a terminal. Yields a function that waits for some words to be drawn anew."""
    ours, theirs = pty.openpty()
    env = env | {"TERM": "xterm", "COLUMNS": "120", "LINES": "60"}

    def await_words(words):
        drawn = bytearray()

        def seen():
            while select.select([ours], [], [], 0)[0]:
                drawn.extend(os.read(ours, 65536))
            return words.encode() in drawn

        eventually(seen)

    with subprocess.Popen([*PAGELINE, "top"], env=env, stdin=theirs, stdout=theirs) as top:
        try:
            yield await_words
        finally:
            top.send_signal(signal.SIGINT)
    os.close(ours)
    os.close(theirs)
    assert top.returncode == 0


def test_a_held_job_shows_in_its_lane_stage_and_partition(stack, new_merchant):
    name, client = new_merchant()
    with live_top(stack.env) as await_words:
        await_words("Batch admission is open")
        with stack.frozen("ocr"):
            job = client.submit(scan("Held"))
            await_words(name)
            lines = stack.run("top", "--once").stdout.splitlines()
            overview = stack.ask("top")["overview"]
        assert client.wait(job.job_id).state == "ready"
        await_words("Pages a minute")

    assert [line.split()[0] for line in lines[:3]] == ["LANE", "interactive", "batch"]
    _, oldest, limit, *_, jobs, _ = lines[1].split()
    assert (oldest != "0.0s", limit, int(jobs) > 0) == (True, "1m00s", True)
    assert name in [one["busiest_merchant"] for one in overview["partitions"]]


def test_it_keeps_running_while_the_api_is_away(stack):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = {"PAGELINE_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        with live_top(stack.env | away) as await_words:
            await_words("No answer from")
            once = stack.run("top", "--once", **away)
            await_words("No answer from")
    assert (once.returncode, "No answer from" in once.stderr) == (1, True)
