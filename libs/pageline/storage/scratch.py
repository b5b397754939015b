"""Private working folders. Whatever is in use is locked, and a dead process's locks are gone."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

BRAND_FONTS = "weasyprint-"
"""WeasyPrint keeps a brand's fonts under this prefix for a worker's life. They are no document."""


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Yields False if someone else holds it, in this process or another."""
    held = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            got = True
        except BlockingIOError:
            got = False
        yield got
    finally:
        os.close(held)


@contextmanager
def claim_folder(parent: Path, name: str) -> Iterator[Path]:
    """Hold the first free folder of parent/name-0, name-1 and so on, with what it contains."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count():
        folder = parent / f"{name}-{number}"
        folder.mkdir(mode=0o700, exist_ok=True)
        with locked(folder) as ours:
            if ours:
                folder.chmod(0o700)
                yield folder
                return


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


@contextmanager
def work_folder(scratch: Path, prefix: str = "") -> Iterator[Path]:
    """A folder with a random name, which no sweep takes while the block runs."""
    with (
        tempfile.TemporaryDirectory(dir=scratch, prefix=prefix, ignore_cleanup_errors=True) as name,
        locked(Path(name)),
    ):
        yield Path(name)


def _empty(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
    folder.mkdir(mode=0o700, exist_ok=True)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def file_statuses(folder: Path) -> list[os.stat_result]:
    """Of the files below a folder that may be in use."""
    statuses = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(BRAND_FONTS)]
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
