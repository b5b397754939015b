"""Open the object store that the settings name."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from pageline.errors import SetupError
from pageline.settings import Settings
from pageline.storage.folder import FolderStore
from pageline.storage.store import ObjectStore, UnfitStoreError

# It stays, so that replicas do not race to remove it and a full store can still be opened.
PROBE_KEY = "system/probe"


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[ObjectStore]:
    """Raises SetupError for a store that cannot serve, OutageError for one that may come back."""
    async with _choose(settings) as store:
        if not await _keeps_first_write(store):
            raise SetupError(
                "The store cannot write an object only if it is absent, so results could be "
                "overwritten. Use an S3 server that honours If-None-Match, or a folder on a file "
                "system with hard links."
            )
        yield store


def _choose(settings: Settings) -> AbstractAsyncContextManager[ObjectStore]:
    location = settings.store
    if location and location.startswith("s3://"):
        from pageline.storage.s3 import S3Store  # boto is slow to import.

        return S3Store.open(location, settings)
    if not location or "://" in location:
        raise SetupError("Set PAGELINE_STORE to a folder or to s3://bucket[/prefix].")
    return FolderStore.open(Path(location))


async def _keeps_first_write(store: ObjectStore) -> bool:
    with suppress(UnfitStoreError):
        for _ in range(2):
            if not await store.create(PROBE_KEY, b"probe"):
                return True
    return False
