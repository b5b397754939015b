"""Whether a data folder's stack runs, and keeping it from starting."""

from collections.abc import Iterator
from contextlib import contextmanager

from pageline.errors import SetupError
from pageline.local.data_folder import DataFolder
from pageline.storage.scratch import locked


def is_running(folder: DataFolder) -> bool:
    if not (lock := folder.path / "lock").exists():
        return False
    with locked(lock) as free:
        return not free


@contextmanager
def kept_stopped(folder: DataFolder) -> Iterator[None]:
    (lock := folder.path / "lock").touch(0o600)
    with locked(lock) as free:
        if not free:
            raise SetupError(
                f"The stack in {folder.path} is running, so its topics and objects would not "
                "match. Stop `pageline up`, and try again."
            )
        yield
