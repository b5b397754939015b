"""The blocking file operations behind the folder store. Each call is safe in any thread.

Other programs write into this tree, so every path is walked one folder descriptor at a time and
no link is followed. An object is written and synced in the staging folder, then hard-linked to
its key, which fails if the key is taken. Two invariants save most folder syncs:

- A folder gets its first object only once the path to that folder is durable.
- An object keeps its staging link until its own name is durable.
"""

import errno
import fcntl
import os
import secrets
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from pageline.errors import OutageError
from pageline.storage.body import Body
from pageline.storage.store import CHUNK_BYTES, UnfitStoreError

# No key can name it. It also marks the root: an empty mount point is not an empty store.
STAGING = "~staging"
INBOX = "inbox"

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)
_LINK_ATTEMPTS = 100
_QUICK_BYTES = 256 * 1024
_IN_THE_WAY = "A link, folder or special file in the store's folder is in the way of an object."

Segments = Sequence[str]


class Tree:
    def __init__(self, root: Path) -> None:
        self._root = root

    def prepare(self) -> None:
        """Make the root if this is its first use, and clear what crashed writers left."""
        staging = self._root / STAGING
        for folder in reversed([path for path in (staging, *staging.parents) if not path.exists()]):
            folder.mkdir(mode=0o700, exist_ok=True)
            with _closing(os.open(folder.parent, os.O_RDONLY)) as parent:
                _sync(parent)
        with _closing(os.open(staging, _FOLDER)) as held:
            for name in os.listdir(held):  # noqa: PTH208 (a descriptor, not a path)
                _remove_if_abandoned(held, name)

    def create(self, key: Segments, body: Body) -> bool:
        if self._confirm(key):
            return False
        with self._written(body) as (staging, name):
            for _ in range(_LINK_ATTEMPTS):
                try:
                    self._link(staging, name, key)
                except FileExistsError:
                    if self._confirm(key):
                        return False
                except FileNotFoundError:
                    pass  # A deletion removed an empty folder on the way. Make it again.
                else:
                    return True
        raise OutageError(_IN_THE_WAY)

    def replace(self, key: Segments, old: bytes, body: Body) -> bool:
        with self._written(body) as (staging, name), self._walk(key[:-1]) as folders:
            if len(folders) < len(key):
                return False
            # A rename would also create the name, so removals from this folder must wait.
            fcntl.flock(folders[-1], fcntl.LOCK_EX)
            found = self.read(key, 0, len(old) + 1)
            if found is None or found[0] != old or not os.fstat(folders[-1]).st_nlink:
                return False
            os.link(name, spare := f"{name}.spare", src_dir_fd=staging, dst_dir_fd=staging)
            os.rename(spare, key[-1], src_dir_fd=staging, dst_dir_fd=folders[-1])
            _sync(folders[-1])
            return True

    def read(
        self, key: Segments, offset: int, count: int, *, quickly: bool = False
    ) -> tuple[bytes, os.stat_result] | None:
        """With `quickly`, raises BlockingIOError rather than sync or read much."""
        with self._open(key) as found:
            if found is None:
                return None
            folders, file, status = found
            if quickly and (status.st_nlink > 1 or min(count, status.st_size) > _QUICK_BYTES):
                raise BlockingIOError
            if status.st_nlink > 1 and offset == 0:
                _sync(folders[-1])  # Its writer has not finished. Nobody may act on it before.
            count = max(0, min(count, CHUNK_BYTES, status.st_size - offset))
            return os.pread(file, count, offset), status

    def scan(self, path: Segments) -> list[tuple[str, os.stat_result]]:
        """Everything directly in a folder, of any kind."""
        entries = []
        with self._walk(path) as folders:
            if len(folders) > len(path):
                with suppress(FileNotFoundError), os.scandir(folders[-1]) as found:
                    for entry in found:
                        with suppress(FileNotFoundError):
                            entries.append((entry.name, entry.stat(follow_symlinks=False)))
        return entries

    def remove(self, path: Segments, names: Sequence[str]) -> int:
        """Unlink names in one folder, drop the folders left empty, and count the objects."""
        removed = 0
        with self._walk(path) as folders:
            if len(folders) > len(path):
                if INBOX not in path[:1]:  # There, a producer could hold the lock for ever.
                    fcntl.flock(folders[-1], fcntl.LOCK_SH)
                removed = sum(_unlink(folders[-1], name) for name in names)
            # Even if nothing was there: whoever removed it may have died before its own sync.
            _sync(folders[-1])
            kept = 2 if path and path[0] == INBOX else 0
            with suppress(OSError):  # Not empty, or already gone.
                for depth in reversed(range(kept, len(folders) - 1)):
                    os.rmdir(path[depth], dir_fd=folders[depth])
        return removed

    @contextmanager
    def _written(self, body: Body) -> Iterator[tuple[int, str]]:
        """The staging folder, and the name in it of a synced copy of `body`."""
        with _closing(os.open(self._root / STAGING, _FOLDER)) as staging, _staged(staging) as new:
            name, file = new
            with open(file, "wb", closefd=False) as writer:
                writer.writelines(body.chunks())
            _sync(file)
            yield staging, name

    def _confirm(self, key: Segments) -> bool:
        """Whether the object exists. If so, it is durable on return."""
        with self._open(key) as found:
            if found is None:
                return False
            folders, file, status = found
            if key[0] == INBOX:  # Producers keep neither invariant.
                for descriptor in (file, *folders):
                    _sync(descriptor)
            elif status.st_nlink > 1:
                _sync(folders[-1])
            return True

    def _link(self, staging: int, name: str, key: Segments) -> None:
        with self._walk(key[:-1], make=True) as folders:
            if len(folders) < len(key):
                raise FileNotFoundError
            *ancestors, folder = folders
            if key[0] == INBOX or not _holds_object(folder):
                for ancestor in ancestors:
                    _sync(ancestor)
            try:
                os.link(name, key[-1], src_dir_fd=staging, dst_dir_fd=folder)
            except OSError as error:
                if error.errno in (errno.EPERM, errno.ENOTSUP):
                    raise UnfitStoreError("The file system refuses hard links.") from None
                raise
            _sync(folder)

    @contextmanager
    def _open(self, key: Segments) -> Iterator[tuple[list[int], int, os.stat_result] | None]:
        with self._walk(key[:-1]) as folders, ExitStack() as stack:
            found = None
            if len(folders) == len(key):
                with _unless_absent():
                    # Look first, because merely opening a FIFO or a device has effects.
                    if stat.S_ISREG(os.lstat(key[-1], dir_fd=folders[-1]).st_mode):
                        file = os.open(key[-1], _FILE, dir_fd=folders[-1])
                        stack.callback(os.close, file)
                        if stat.S_ISREG((status := os.fstat(file)).st_mode):
                            found = folders, file, status
            yield found

    @contextmanager
    def _walk(self, path: Segments, make: bool = False) -> Iterator[list[int]]:
        """Descriptors of the root and of each folder along `path`, as far as it exists."""
        folders = [os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)]
        try:
            os.lstat(STAGING, dir_fd=folders[0])
            with _unless_absent():
                for segment in path:
                    if make:
                        with suppress(FileExistsError):
                            os.mkdir(segment, 0o700, dir_fd=folders[-1])
                    folders.append(os.open(segment, _FOLDER, dir_fd=folders[-1]))
            yield folders
        finally:
            for folder in folders:
                os.close(folder)


@contextmanager
def _staged(staging: int) -> Iterator[tuple[str, int]]:
    """A new file, locked for as long as its writer lives so that no sweep takes it."""
    while True:
        name = secrets.token_hex(16)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with _closing(os.open(name, flags, 0o600, dir_fd=staging)) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.fstat(file).st_nlink:  # Otherwise a sweep came just before the lock.
                    yield name, file
                    return
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=staging)


def _remove_if_abandoned(staging: int, name: str) -> None:
    with (
        suppress(BlockingIOError),
        _unless_absent(),
        _closing(os.open(name, _FILE, dir_fd=staging)) as file,
    ):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if os.fstat(file).st_nlink > 1:
            os.sync()  # Its writer died after linking, and which folder it linked to is unknown.
        os.unlink(name, dir_fd=staging)


def _holds_object(folder: int) -> bool:
    # A wrong "no" costs only a few syncs, so a large folder of folders is not read through.
    with os.scandir(folder) as entries:
        return any(entry.is_file(follow_symlinks=False) for entry in islice(entries, 16))


def _unlink(folder: int, name: str) -> bool:
    with _unless_absent():
        mode = os.lstat(name, dir_fd=folder).st_mode
        if not stat.S_ISDIR(mode):
            os.unlink(name, dir_fd=folder)
            return stat.S_ISREG(mode)
    return False


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # There, fsync stops at the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_THERE:
            raise


@contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
