"""Private working folders for one process."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path


@contextmanager
def claim_folder(parent: Path, name: str) -> Iterator[Path]:
    """Hold the first free folder of parent/name-0, name-1 and so on, with what it contains.

    The kernel drops the lock when the process dies, so a restart finds its folder free again.
    """
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count():
        folder = parent / f"{name}-{number}"
        folder.mkdir(mode=0o700, exist_ok=True)
        held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            os.fchmod(held, 0o700)
            yield folder
            return
        finally:
            os.close(held)


@contextmanager
def scratch_folder(claimed: Path) -> Iterator[Path]:
    """Send this process's temporary files to claimed/tmp, which starts and ends empty."""
    folder = claimed.absolute() / "tmp"
    _empty(folder)
    previous, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield folder
    finally:
        tempfile.tempdir = previous
        _empty(folder)


def _empty(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
    folder.mkdir(mode=0o700, exist_ok=True)


def file_statuses(folder: Path) -> list[os.stat_result]:
    """Of the files below a folder that is in use."""
    statuses = []
    for parent, folders, names in os.walk(folder):
        # WeasyPrint keeps a brand's fonts there for a worker's life. They are no document's.
        folders[:] = [name for name in folders if not name.startswith("weasyprint-")]
        for name in names:
            with suppress(OSError):
                statuses.append(Path(parent, name).lstat())
    return statuses


def holder_of(claimed: Path) -> str:
    """A name for a working folder that no other has, on any machine."""
    link = claimed / "holder"
    # A link is made whole or not at all, even if the process dies.
    with suppress(FileExistsError):
        link.symlink_to(f"{claimed.name}-{secrets.token_hex(4)}")
    return str(link.readlink())
