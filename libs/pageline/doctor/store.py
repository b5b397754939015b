"""Whether the store answers, and the master key opens it."""

import os
import shutil
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from pageline.doctor.findings import Finding, Level
from pageline.errors import OutageError, SetupError
from pageline.settings import MIB, Settings
from pageline.storage.connect import PROBE_KEY, open_store
from pageline.storage.folder import FolderStore
from pageline.storage.store import ObjectStore
from pageline.storage.tree import Tree
from pageline.storage.vault import ID_KEY, Vault

_NEW_STORE = (
    "If it is new, run `pageline provision`. If not, check PAGELINE_STORE and mount its volume."
)


async def check_store(settings: Settings) -> tuple[list[Finding], Vault | None]:
    """The findings on the store and the keys, and the vault if it opens."""
    try:
        async with _as_it_is(settings) as store:
            if await store.size(ID_KEY) is None:
                fault = Finding("store", Level.FAULT, f"It has no {ID_KEY}.", _NEW_STORE)
            else:
                keys, vault = await _check_keys(store, settings)
                return [await _check_writing(store, settings), keys], vault
    except SetupError as error:
        fault = Finding("store", Level.FAULT, "It cannot be used.", str(error))
    except OutageError as error:
        fix = "Check that PAGELINE_STORE exists, and the PAGELINE_S3_* settings or its permissions."
        fault = Finding("store", Level.FAULT, str(error), fix)
    return [fault, Finding("keys", Level.SKIPPED, "They need the store.")], None


@asynccontextmanager
async def _as_it_is(settings: Settings) -> AsyncIterator[ObjectStore]:
    """Opening a store as a service does would make a missing one."""
    location = settings.store or ""
    if location.startswith("s3://"):
        from pageline.storage.s3 import S3Store  # boto is slow to import.

        async with S3Store.open(location, settings) as store:
            yield store
    elif not location or "://" in location:
        raise SetupError("Set PAGELINE_STORE to a folder or to s3://bucket[/prefix].")
    elif not (root := Path(location).expanduser().absolute()).is_dir():
        raise SetupError(f"{root} is not a folder. {_NEW_STORE}")
    else:
        with ThreadPoolExecutor(1) as thread:
            yield FolderStore(Tree(root), thread)


async def _check_keys(store: ObjectStore, settings: Settings) -> tuple[Finding, Vault | None]:
    try:
        vault = await Vault.open(store, settings)
    except SetupError as error:
        return Finding("keys", Level.FAULT, "The store does not open.", str(error)), None
    return Finding("keys", Level.OK, "The master key opens the store."), vault


async def _check_writing(store: ObjectStore, settings: Settings) -> Finding:
    if isinstance(store, FolderStore):
        return check_disk("store", Path(settings.store or "").expanduser(), settings)
    if await store.size(PROBE_KEY) is None:
        return Finding("store", Level.WARNING, "Writing was not tried.", "Start a service once.")
    # A service's own test. The probe is there, so a fit store writes nothing.
    async with open_store(settings):
        return Finding("store", Level.OK, f"{settings.store} answers, and keeps a first write.")


def check_disk(check: str, folder: Path, settings: Settings) -> Finding:
    """The folder itself need not exist yet."""
    existing = next(one for one in (folder, *folder.absolute().parents) if os.access(one, os.F_OK))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        fix = "Make it a folder that the services' user owns."
        return Finding(check, Level.FAULT, f"This user cannot write to {folder}.", fix)
    free = shutil.disk_usage(existing).free
    detail = f"{folder} has {free // MIB} MiB free."
    if free < settings.min_free_bytes:
        fix = f"Free some space: new work is refused below {settings.min_free_bytes // MIB} MiB."
        return Finding(check, Level.FAULT, detail, fix)
    return Finding(check, Level.OK, detail)
