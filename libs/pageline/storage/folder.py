"""The object store in a local folder. Writes, listings and long reads run in threads."""

import asyncio
import os
import stat
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

from pageline.observe.tracing import span
from pageline.storage.body import as_body
from pageline.storage.store import (
    CHUNK_BYTES,
    MissingObjectError,
    ObjectInfo,
    disk_faults_as_outages,
    is_key,
    join_chunks,
    seconds_to_write,
    split_key,
    split_prefix,
)
from pageline.storage.tree import Segments, Tree

T = TypeVar("T")
_Entries = list[tuple[str, os.stat_result]]

# Syncs that overlap share a journal commit, so this is more than the cores would suggest.
_THREADS = 16
_REMOVALS_PER_HOP = 1000


class FolderStore:
    def __init__(self, tree: Tree, threads: Executor) -> None:
        self._tree = tree
        self._threads = threads

    @classmethod
    @asynccontextmanager
    async def open(cls, root: Path) -> AsyncIterator["FolderStore"]:
        # Its own threads, so that a stuck disk cannot starve the loop's name lookups.
        threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="store")
        try:
            store = cls(Tree(root.expanduser().absolute()), threads)
            await store._run(store._tree.prepare)
            yield store
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    async def create(self, key: str, body: bytes | BinaryIO) -> bool:
        segments = split_key(key)
        with disk_faults_as_outages():
            source = as_body(body)
        with span("store create"):
            return await self._run(lambda: self._tree.create(segments, source), source.size)

    async def replace(self, key: str, old: bytes, new: bytes) -> bool:
        segments = split_key(key)
        with span("store replace"):
            return await self._run(lambda: self._tree.replace(segments, old, as_body(new)))

    async def get(self, key: str) -> bytes:
        return await join_chunks(self.read(key))

    async def read(self, key: str, offset: int = 0) -> AsyncGenerator[bytes, None]:
        # No descriptor stays open between chunks, so an abandoned read holds nothing.
        version = None
        while found := await self._read(key, offset, CHUNK_BYTES):
            chunk, status = found
            version = version or (status.st_ino, status.st_mtime_ns)
            if version != (status.st_ino, status.st_mtime_ns):
                break
            if chunk:
                yield chunk
            offset += len(chunk)
            if offset >= status.st_size or not chunk:
                return
        raise MissingObjectError

    async def size(self, key: str) -> int | None:
        found = await self._read(key, 0, 0)
        return found[1].st_size if found else None

    async def delete(self, key: str) -> None:
        *path, name = split_key(key)
        await self._remove(path, [name])

    async def list(self, prefix: str) -> AsyncGenerator[ObjectInfo, None]:
        split_prefix(prefix)
        pending = await self._scan(prefix)
        while pending:
            key, status = pending.pop()
            if key.endswith("/"):
                pending += await self._scan(key)
            elif stat.S_ISREG(status.st_mode) and is_key(key):
                yield ObjectInfo(key, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))

    async def delete_prefix(self, prefix: str) -> int:
        split_prefix(prefix)
        removed, pending = 0, [prefix]
        while pending:
            folder = pending.pop()
            keys = [key for key, _ in await self._scan(folder)]
            pending += [key for key in keys if key.endswith("/")]
            names = [key.removeprefix(folder) for key in keys if not key.endswith("/")]
            if names or not keys:  # Otherwise it goes with the last of its subfolders.
                for start in range(0, len(names) or 1, _REMOVALS_PER_HOP):
                    batch = names[start : start + _REMOVALS_PER_HOP]
                    removed += await self._remove(split_prefix(folder), batch)
        return removed

    async def _scan(self, prefix: str) -> _Entries:
        """One folder's entries, last key first. A folder that keys can reach ends in "/"."""
        entries = []
        for name, status in await self._run(lambda: self._tree.scan(split_prefix(prefix))):
            key = prefix + name
            entries.append((key + "/" * (stat.S_ISDIR(status.st_mode) and is_key(key)), status))
        return sorted(entries, reverse=True)

    async def _read(self, key: str, offset: int, count: int) -> tuple[bytes, os.stat_result] | None:
        segments = split_key(key)
        with span("store read"), disk_faults_as_outages():
            if not offset:
                # Most reads are of small, fresh objects, and cost far less than a hop to a thread.
                await asyncio.sleep(0)
                with suppress(BlockingIOError):
                    return self._tree.read(segments, 0, count, quickly=True)
            return await self._run(lambda: self._tree.read(segments, offset, count))

    async def _remove(self, path: Segments, names: Segments) -> int:
        with span("store delete"):
            return await self._run(lambda: self._tree.remove(path, names))

    async def _run(self, work: Callable[[], T], size: int = 0) -> T:
        with disk_faults_as_outages():
            async with asyncio.timeout(seconds_to_write(size)):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
