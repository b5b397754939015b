import os
import signal
import socket
import stat
from contextlib import suppress
from pathlib import Path

import httpx

from tests import markers
from tests.markers import MARKER
from tests.outside import eventually


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for one in lists for child in one.read_text().split()]


def begin_upload(stack):
    """Sends more than is kept in memory, and never the rest."""
    url = httpx.URL(stack.url)
    connection = socket.create_connection((url.host, url.port))
    head = (
        f"POST /v1/jobs HTTP/1.1\r\nHost: {url.host}\r\nContent-Length: 9000000\r\n"
        f"Authorization: Bearer {stack.env['PAGELINE_TOKEN']}\r\n\r\n"
    )
    connection.sendall(head.encode() + MARKER.encode() * 300_000)
    return connection


def unnamed_files(pid):
    found = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if (target := descriptor.readlink()).name.endswith("(deleted)"):
                found.append((target.parent, stat.S_IMODE(descriptor.stat().st_mode)))
    return found


def test_temporary_files_are_private_and_do_not_outlive_a_kill(stack):
    state, killed = stack.data / "state", [stack.pid("preprocessing"), stack.pid("intake")]
    for worker in children(killed[0]):
        os.kill(worker, signal.SIGSTOP)
    with begin_upload(stack):
        try:
            job = stack.client.submit(markers.typed_pdf(), metadata=markers.METADATA)
            (copy,) = map(Path, eventually(lambda: markers.leaks(markers.files(state))))
            modes = [stat.S_IMODE(path.stat().st_mode) for path in (copy, *copy.parents[:3])]
            arriving = eventually(lambda: unnamed_files(killed[1]))
        finally:
            for pid in killed:
                os.kill(pid, signal.SIGKILL)

    assert stack.client.wait(job.job_id).state == "ready"
    assert modes == [0o600, 0o700, 0o700, 0o700]
    assert job.job_id not in str(copy)
    assert arriving == [(state / "intake-0/tmp", 0o600)]
    assert not copy.exists()


def test_no_topic_log_metric_path_or_file_holds_content(stack):
    def put_in_inbox(key, data):
        stack.inbox_path(key).parent.mkdir(parents=True, exist_ok=True)
        stack.inbox_path(key).write_bytes(data)

    stack.inbox_path(markers.plant(stack, put_in_inbox)).unlink()

    # Scratch is looked at as it is, since a task removes its files before its job moves on.
    everything = markers.files(stack.data.parent), markers.topics(stack), markers.metrics(stack)
    assert markers.leaks(*everything) == set()
