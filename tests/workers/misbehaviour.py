"""Functions for a worker to run."""

import errno
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def raise_error(error):
    raise error


def quote_document():
    print("confidential")
    print("confidential", file=sys.stderr)
    raise KeyError("confidential")


def fill_disk():
    raise OSError(errno.ENOSPC, "confidential")


def write_temporary_file():
    path = Path(tempfile.gettempdir()) / "page"
    path.write_text("confidential")
    return path, path.stat().st_mode & 0o777


def hang_with_a_child(pid_file):
    """Holds the GIL, as a stuck parser does."""
    write_temporary_file()
    child = subprocess.Popen(["sleep", "120"])
    pid_file.with_suffix(".new").write_text(f"{os.getpid()} {child.pid}")
    pid_file.with_suffix(".new").rename(pid_file)
    re.match("(a*)*b", "a" * 32)


def append(file, text):
    with file.open("a") as log:
        log.write(text)


def environment():
    return dict(os.environ)
