import fcntl
import os
import signal
import subprocess
import sys
import time

from pageline.local.supervisor import LOG_BYTES, Child, Exit, Supervisor


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def shell(script, name="child"):
    return Child(name, ["/bin/sh", "-c", script])


def text_of(file):
    try:
        return file.read_text()
    except FileNotFoundError:
        return ""


def is_unlocked(file):
    with file.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_killed_child_is_started_again(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        process = supervisor.start(shell("exec sleep 60"))
        first = eventually(lambda: text_of(process.pid_file))
        os.kill(int(first), signal.SIGKILL)

        eventually(lambda: text_of(process.pid_file) not in ("", first))
        assert process.last_exit.status == -signal.SIGKILL
    assert not process.pid_file.exists()


def test_an_exit_is_reported_with_the_last_line_written(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        process = supervisor.start(shell("echo first; echo '100%s wrong' >&2; exit 78"))

        assert eventually(lambda: process.last_exit) == Exit(78, "100%s wrong")
    assert process.log_file.read_text().startswith("first\n100%s wrong\n")


def test_a_command_that_cannot_run_counts_as_an_exit(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        process = supervisor.start(Child("absent", [str(tmp_path / "absent")]))

        assert eventually(lambda: process.last_exit).status == 127


def test_stopping_lets_a_child_drain_and_kills_one_that_will_not(tmp_path):
    idle = "echo up; while :; do sleep 0.05; done"
    with Supervisor(tmp_path) as supervisor:
        willing = supervisor.start(shell(f"trap 'sleep 0.1; echo drained; exit' TERM; {idle}", "a"))
        stubborn = supervisor.start(shell(f"trap '' TERM; {idle}", "b"))
        eventually(lambda: text_of(willing.log_file) and text_of(stubborn.log_file))

        supervisor.stop(["a"])
        supervisor.stop(["b"], grace_seconds=0.1)

        assert willing.log_file.read_text() == "up\ndrained\n"
        assert not stubborn.pid_file.exists()


def test_a_log_keeps_its_newest_lines_within_a_bound(tmp_path):
    chatter = f"for _ in range({4 * LOG_BYTES // 10000}): print('x' * 10000)\nprint('end')"
    command = [sys.executable, "-uc", f"{chatter}; import time; time.sleep(60)"]
    with Supervisor(tmp_path) as supervisor:
        process = supervisor.start(Child("chatty", command))
        eventually(lambda: text_of(process.log_file).endswith("end\n"))

    assert sum(file.stat().st_size for file in (tmp_path / "logs").iterdir()) <= 2 * LOG_BYTES


def test_no_child_or_grandchild_outlives_a_killed_supervisor(tmp_path):
    # Every descendant inherits the lock, so it comes free only when all are gone.
    program = """
import fcntl, pathlib, time
from pageline.local.supervisor import Child, Supervisor
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
child = Child("child", ["/bin/sh", "-c", "sleep 60 & echo up; wait"])
Supervisor(pathlib.Path(), [lock.fileno()]).start(child)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as supervisor:
        try:
            eventually(lambda: text_of(tmp_path / "logs/child.log"))
            assert not is_unlocked(tmp_path / "lock")
        finally:
            supervisor.kill()

    eventually(lambda: is_unlocked(tmp_path / "lock"))
