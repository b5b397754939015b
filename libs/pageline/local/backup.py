"""A stopped stack's data folder as one encrypted file, and back."""

import base64
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pageline.errors import SetupError
from pageline.local.data_folder import DataFolder
from pageline.local.sealed_stream import SealingWriter, UnsealingReader
from pageline.local.stopped import kept_stopped
from pageline.storage.private_files import write_private
from pageline.storage.scratch import remove
from pageline.storage.tree import STAGING

_KEY = "master.key"
# `up` makes these again, and state/ may hold unencrypted temporary files.
_LEFT_OUT = {_KEY, "state", "logs", "run", "lock", "client.env", "targets.json", "lost+found"}
_BUFFER_BYTES = 256 * 1024


def back_up(folder: DataFolder, target: Path, key_copy: Path) -> int:
    """Returns the number of files. No file is replaced, and a failure leaves no backup."""
    if not folder.kafka.is_dir():
        raise SetupError(f"{folder.path} is not a folder that `pageline up` has used.")
    for path in (target, key_copy):
        if path.resolve().is_relative_to(folder.path):
            raise SetupError(f"{path} would be lost with the data. Name a place outside it.")
        if not path.parent.is_dir():
            raise SetupError(f"{path.parent} is not a folder.")
    if os.path.lexists(target) or key_copy.resolve() == target.resolve():
        raise SetupError(f"{target} is taken. Name a new file.")
    with kept_stopped(folder), tempfile.NamedTemporaryFile(dir=target.parent, prefix=".") as draft:
        key = _read_key(folder.path / _KEY)
        if key_copy.exists() and _read_key(key_copy) != key:
            raise SetupError(f"{key_copy} holds another key. Name a new file.")
        sealed = SealingWriter(draft.file, _decoded(key))  # type: ignore[arg-type]
        with tarfile.open(fileobj=sealed, mode="w|", bufsize=_BUFFER_BYTES) as archive:
            count = sum(_add(archive, path, folder.path) for path in _contents(folder))
        sealed.finish()
        draft.flush()
        os.fsync(draft.fileno())
        if not key_copy.exists():
            write_private(key_copy, f"{key}\n")
        os.link(draft.name, target)
    os.sync()
    return count


def restore(backup: Path, key_file: Path, folder: DataFolder) -> int:
    """Returns the number of files. A failure leaves the folder empty."""
    key = _read_key(key_file)
    if folder.path.exists() and set(os.listdir(folder.path)) - {"lost+found"}:  # noqa: PTH208
        raise SetupError(f"{folder.path} is not empty. Restore into a new folder.")
    with backup.open("rb") as file:
        sealed = UnsealingReader(file, _decoded(key))
        with folder.claimed():
            # Until the key is there too, `up` refuses the folder, even after a power cut.
            folder.kafka.mkdir(mode=0o700)
            try:
                count = _unpack(sealed, folder.path)
                # Holds placed since the backup are gone, so nothing may expire yet.
                folder.retention_pause.touch()
                os.sync()
                write_private(folder.path / _KEY, f"{key}\n")
            except BaseException:
                for path in folder.path.iterdir():
                    if path.name != "lost+found":
                        remove(path)
                raise
    return count


def _read_key(file: Path) -> str:
    if not file.is_file():
        raise SetupError(f"The master key is not at {file}.")
    key = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    if len(key.split()) == 2:
        raise SetupError(f"{file} holds two keys. Finish the rotation with `pageline key rotate`.")
    if not re.fullmatch(r"[A-Za-z0-9_-]{43}=?", key):
        raise SetupError(f"{file} does not hold a master key.")
    return key


def _decoded(key: str) -> bytes:
    return base64.urlsafe_b64decode(key[:43] + "=")


def _contents(folder: DataFolder) -> Iterator[Path]:
    """A link at the top is followed, as when objects/ is on another disk."""

    def below(path: Path) -> Iterator[Path]:
        yield path
        for entry in sorted(path.iterdir()) if path.is_dir() else ():
            if entry.is_symlink() or not (entry.is_dir() or entry.is_file()):
                # To the store, such a thing is no object.
                if not entry.is_relative_to(folder.objects):
                    raise SetupError(f"{entry} is not a plain file or folder.")
            elif entry != folder.objects / STAGING:
                yield from below(entry)

    for top in sorted(folder.path.iterdir()):
        if top.name not in _LEFT_OUT:
            yield from below(top)


def _add(archive: tarfile.TarFile, path: Path, root: Path) -> bool:
    member, status = tarfile.TarInfo(str(path.relative_to(root))), path.stat()
    member.mtime = int(status.st_mtime)
    if path.is_dir():
        member.type = tarfile.DIRTYPE
        archive.addfile(member)
    elif path.is_file():
        member.size = status.st_size
        with path.open("rb") as file:
            archive.addfile(member, file)
    _forget_members(archive)
    return path.is_file()


def _unpack(sealed: UnsealingReader, root: Path) -> int:
    count = 0
    try:
        with tarfile.open(fileobj=sealed, mode="r|", bufsize=_BUFFER_BYTES) as archive:
            while member := archive.next():
                path = root / _safe_name(member)
                if content := archive.extractfile(member):
                    with open(path, "xb", opener=_private) as file:
                        shutil.copyfileobj(content, file)
                    os.utime(path, (member.mtime, member.mtime))
                    count += 1
                else:
                    path.mkdir(mode=0o700, exist_ok=True)
                _forget_members(archive)
    except (tarfile.TarError, ValueError, OverflowError, FileExistsError, FileNotFoundError):
        raise SetupError(
            "The backup holds something that `pageline backup` never writes."
        ) from None
    sealed.finish()
    return count


def _safe_name(member: tarfile.TarInfo) -> PurePosixPath:
    name = PurePosixPath(member.name)
    plain = member.type in (tarfile.REGTYPE, tarfile.DIRTYPE) and not member.issparse()
    inside = name.parts and not name.is_absolute() and ".." not in name.parts
    if not (plain and inside) or name.parts[0] in _LEFT_OUT:
        raise ValueError("not a plain entry below the folder")
    return name


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _forget_members(archive: tarfile.TarFile) -> None:
    """tarfile lists every member in memory, even of a stream, and a store may have millions."""
    archive.members.clear()  # type: ignore[attr-defined]
