"""A stack of its own, which may be killed and fuzzed, and whose network calls are recorded."""

import sys

import pytest

from tests.stack import PAGELINE, Stack

STRACE = (
    *("strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "-qq", "--string-limit=0"),
    *("--signal=none", "--trace=bind,listen,connect,sendto,sendmsg,sendmmsg"),
)


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("These tests watch the stack through strace and /proc.")
    folder = tmp_path_factory.mktemp("privacy")
    (folder / "tmp").mkdir()
    watched = (*STRACE, "--output-append-mode", f"--output={folder / 'network'}", *PAGELINE)
    settings = {"TMPDIR": str(folder / "tmp")}
    with Stack(folder / "data", watched, **settings) as running:
        yield running
