import asyncio
import errno
import io
import os
import shutil
import stat
import subprocess
import sys
import threading

import pytest

from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.storage.connect import open_store
from pageline.storage.store import CHUNK_BYTES, MissingObjectError, StoreFullError

CRASHING_WRITER = """
import asyncio, os
from pageline.settings import Settings
from pageline.storage.connect import open_store

async def write():
    async with open_store(Settings()) as store:
        os.fsync = lambda _: os._exit(9)
        await store.create("a/b", b"body")

asyncio.run(write())
"""


class HeldFile(io.BytesIO):
    """Its reads wait, so that a test can act in the middle of a write."""

    def __init__(self, body):
        super().__init__(body)
        self.reached, self.release = threading.Event(), threading.Event()

    def read(self, count):
        self.reached.set()
        self.release.wait(60)
        return super().read(count)


def failing(code):
    def fail(*_, **__):
        raise OSError(code, "private")

    return fail


async def reopen():
    async with open_store(Settings()):
        pass


async def test_files_and_folders_are_private(store, root):
    await store.create("a/b/c", b"1")
    modes = {stat.filemode(path.stat().st_mode) for path in [root, *root.rglob("*")]}
    assert modes == {"drwx------", "-rw-------"}


async def test_only_plain_files_are_objects(store, root, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_bytes(b"not yours")
    (inbox := root / "inbox/m").mkdir(parents=True)
    (inbox / "link").symlink_to(outside / "file")
    (inbox / "through").symlink_to(outside)
    (inbox / "folder").mkdir()
    (inbox / "plain").write_bytes(b"1")
    (inbox / "not a key").write_bytes(b"1")
    os.mkfifo(inbox / "fifo")
    for name in ("link", "through/file", "folder", "fifo", "fifo/below"):
        assert await store.size(f"inbox/m/{name}") is None
        with pytest.raises(MissingObjectError):
            await store.get(f"inbox/m/{name}")
    for name in ("link", "through/new"):
        with pytest.raises(OutageError, match="in the way"):
            await store.create(f"inbox/m/{name}", b"1")
    assert [info.key async for info in store.list("inbox/")] == ["inbox/m/plain"]
    await store.delete("inbox/m/through/file")
    assert await store.delete_prefix("inbox/m/through/") == 0
    await store.delete_prefix("inbox/")
    assert list(inbox.iterdir()) == []
    assert list(outside.iterdir()) == [outside / "file"]


async def test_empty_folders_go_but_a_merchants_inbox_stays(store, root):
    for key in ("jobs/m/1/a/b", "jobs/m/1/c/d", "jobs/m/2/a", "inbox/m/a"):
        await store.create(key, b"")
    await store.delete_prefix("jobs/m/1/")
    await store.delete("jobs/m/2/a")
    await store.delete("inbox/m/a")
    assert not (root / "jobs").exists()
    assert (root / "inbox/m").is_dir()


async def test_removing_empty_folders_never_fails_a_writer(store):
    async def churn(key):
        for _ in range(60):
            assert await store.create(key, b"1")
            assert await store.get(key) == b"1"
            await store.delete(key)

    await asyncio.gather(*(churn(f"a/b/c/{n}") for n in range(3)))


async def test_a_write_syncs_its_bytes_then_its_path_then_its_name(store, root, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda held: synced.append(os.fstat(held).st_ino))

    def inodes(*keys):
        return [(root / key).stat().st_ino for key in keys]

    await store.create("a/b/1", b"")
    await store.create("a/b/2", b"")
    await store.delete("a/b/3")
    assert synced == inodes("a/b/1", "", "a", "a/b", "a/b/2", "a/b", "a/b")

    synced.clear()
    os.link(root / "a/b/1", root / "~staging/unfinished")
    assert await store.size("a/b/1") == 0
    assert not await store.create("a/b/1", b"")
    assert synced == inodes("a/b", "a/b")


async def test_a_crashed_write_is_never_seen_and_the_next_start_clears_it(store, root):
    assert subprocess.run([sys.executable, "-c", CRASHING_WRITER]).returncode == 9
    assert await store.size("a/b") is None
    assert list((root / "~staging").iterdir())
    await reopen()
    assert not list((root / "~staging").iterdir())


async def test_a_start_leaves_a_write_under_way_alone(store):
    file = HeldFile(b"body")
    write = asyncio.create_task(store.create("a", file))
    await asyncio.to_thread(file.reached.wait)
    await reopen()
    file.release.set()
    assert await write
    assert await store.get("a") == b"body"


async def test_a_stuck_write_is_an_outage_and_its_file_can_be_sent_again(store, monkeypatch):
    file = HeldFile(body := os.urandom(3 * CHUNK_BYTES))
    with monkeypatch.context() as patch:
        patch.setattr("pageline.storage.folder.seconds_to_write", lambda _: 0.1)
        with pytest.raises(OutageError, match="in time"):
            await store.create("a", file)
    file.release.set()
    await store.create("a", file)
    assert await store.get("a") == body


async def test_an_empty_folder_in_the_roots_place_is_an_outage(store, root):
    shutil.rmtree(root)
    root.mkdir()
    with pytest.raises(OutageError):
        await store.size("a")


async def test_a_full_disk_refuses_writes_and_still_opens(store, root, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(StoreFullError):
        await store.create("a", b"1")
    assert await store.size("a") is None
    assert not list((root / "~staging").iterdir())
    await reopen()


async def test_a_file_system_without_hard_links_is_refused(store_env, monkeypatch):
    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    with pytest.raises(SetupError, match="hard links"):
        await reopen()


@pytest.mark.parametrize("location", [None, "gs://bucket", "s3://", "s3://bucket/../a"])
async def test_a_bad_location_is_a_setup_error(location):
    with pytest.raises(SetupError, match="PAGELINE_STORE"):
        async with open_store(Settings(store=location)):
            pass
