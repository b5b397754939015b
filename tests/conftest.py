"""Tests run in several processes. Those that share a stack or a server stay in one."""

import signal
from pathlib import Path

import pytest

_SHARED = ("pipeline", "watched", "privacy", "storage", "documents")

# A shell's background job starts with SIGINT ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folder = item.path.relative_to(Path(__file__).parent).parts[0]
        own_stack = folder == "pipeline" and "stack" not in item.fixturenames
        group = folder if folder in _SHARED and not own_stack else f"{folder}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
