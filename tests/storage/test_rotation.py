import asyncio
import secrets

import pytest
from click.testing import CliRunner

from pageline.audit.signing import public_pem
from pageline.cli.main import main
from pageline.errors import OutageError, SetupError
from pageline.local.data_folder import DataFolder
from pageline.settings import Settings
from pageline.storage import layout
from pageline.storage.connect import open_store
from pageline.storage.folder import FolderStore
from pageline.storage.rotation import Rotation
from pageline.storage.vault import Vault

BOXES = [layout.box("m", f"{n:032x}", 1) for n in range(16)]
BOXES += [layout.brand("m", "v"), layout.batch("m", "b"), "webhooks/m/e/"]
NEW = secrets.token_urlsafe(32)
on_both_stores = pytest.mark.parametrize("backend", ["folder", "s3"])


async def fill(store, settings):
    vault = await Vault.open(store, settings)
    for prefix in BOXES:
        await (await vault.create_box(prefix)).put("text", prefix.encode())
    return vault


async def readable(store, settings, boxes=BOXES):
    """Reads every box, and returns what must never change."""
    vault = await Vault.open(store, settings)
    for prefix in boxes:
        assert await (await vault.open_box(prefix)).get("text") == prefix.encode()
    return vault.derive_id("a"), public_pem(vault.signing_key), await store.get(boxes[0] + "text")


def both_keys():
    return Settings(master_key=NEW, old_master_keys=[Settings().master_key])


async def rotate(store):
    return await Rotation(store, await Vault.open(store, both_keys())).run()


def before_replacing(monkeypatch, target, act):
    replace = target.replace

    async def hooked(*arguments):
        await act(arguments[-3])
        return await replace(*arguments)

    monkeypatch.setattr(target, "replace", hooked)


@on_both_stores
async def test_the_old_key_is_needed_until_a_rotation_has_finished(store, monkeypatch):
    await fill(store, Settings())
    before = await readable(store, Settings())

    async def fail(place):
        if place.startswith("webhooks/"):
            raise OutageError("Away.")

    with monkeypatch.context() as patch:
        before_replacing(patch, store, fail)
        with pytest.raises(OutageError):
            await rotate(store)
    assert await readable(store, both_keys()) == before
    with pytest.raises(SetupError, match="PAGELINE_OLD_MASTER_KEYS"):
        await Vault.open(store, Settings(master_key=NEW))

    assert (await rotate(store)).finished
    assert await readable(store, Settings(master_key=NEW)) == before
    again = await rotate(store)
    assert (again.rewrapped, again.finished) == (0, True)


@on_both_stores
async def test_withdrawals_and_late_writers_during_a_rotation(store, monkeypatch):
    behind, late = await fill(store, Settings()), layout.box("a", "0" * 32, 1)

    async def meanwhile(place):
        if place == BOXES[0] + "key":
            await store.create(layout.tombstone(behind.derive_id("upload", BOXES[0])), b"")
            await store.delete_prefix(BOXES[0])
            await (await behind.create_box(late)).put("text", late.encode())

    before_replacing(monkeypatch, store, meanwhile)
    assert (await rotate(store)).finished
    assert await store.size(BOXES[0] + "key") is None
    await readable(store, Settings(master_key=NEW), [late, *BOXES[1:]])


async def test_a_damaged_key_is_named_and_keeps_the_old_master_in_use(store, monkeypatch):
    vault = await fill(store, Settings())
    wrapped = await store.get(place := BOXES[3] + "key")
    await store.replace(place, wrapped, wrapped[:-1])
    monkeypatch.setenv("PAGELINE_OLD_MASTER_KEYS", Settings().master_key.get_secret_value())
    monkeypatch.setenv("PAGELINE_MASTER_KEY", NEW)
    result = await command()
    assert (result.exit_code, place in result.output) == (1, True)
    assert "Keep the old master key" in result.output

    await store.create(layout.tombstone(vault.derive_id("upload", BOXES[3])), b"")
    assert "No key needs an old master key" in (await command()).output
    assert await store.size(place) is None


async def command(*options):
    return await asyncio.to_thread(CliRunner().invoke, main, ["key", "rotate", *map(str, options)])


async def test_a_mistyped_store_or_folder_is_no_success(store_env, tmp_path):
    assert "holds no keys" in (await command()).output
    assert "There is no" in (await command("--data", tmp_path / "typo")).output
    assert not (tmp_path / "typo").exists()


async def test_a_data_folder_is_readable_at_every_step(tmp_path, monkeypatch):
    folder = DataFolder(tmp_path)
    old, steps = folder.master_key(), []

    def as_up_would():
        return Settings(store=str(folder.objects), master_key=folder.master_key())

    async def check_and_fail_once(place):
        async with open_store(as_up_would()) as own:
            assert await readable(own, as_up_would()) == before
        steps.append(place)
        if place == "system/id-key" and steps.count(place) == 1:
            raise OutageError("Away.")

    async with open_store(as_up_would()) as store:
        await fill(store, as_up_would())
        before = await readable(store, as_up_would())
        with folder.locked():
            assert "Stop it first" in (await command("--data", tmp_path)).output
        assert folder.master_key() == old

        before_replacing(monkeypatch, FolderStore, check_and_fail_once)
        assert "run this again" in (await command("--data", tmp_path)).output
        new, kept = folder.master_key().split()
        assert (await command("--data", tmp_path)).exit_code == 0
        assert (kept, folder.master_key()) == (old, new) != (old, old)
        assert await readable(store, as_up_would()) == before


async def test_in_a_folder_a_replacement_never_brings_back_a_deleted_object(store):
    async def keep_replacing(key):
        old = b"0"
        while await store.replace(key, old, old + b"0"):
            old += b"0"
            assert len(old) < 500

    async def delete_after(key, reads):
        for _ in range(reads):
            assert set(await store.get(key)) == set(b"0")
        await store.delete(key)

    await store.create("a/stays", b"")
    for turn in range(100):
        await store.create(key := f"a/{turn}", b"0")
        await asyncio.gather(keep_replacing(key), delete_after(key, turn % 10))
    assert [found.key async for found in store.list("a/")] == ["a/stays"]


@pytest.mark.parametrize("backend", ["s3"])
async def test_a_withdrawal_just_before_the_conditional_put_stands(store, monkeypatch):
    vault, put = await fill(store, Settings()), store._put

    async def withdraw_first(target, *body, **condition):
        if target["Key"].endswith(BOXES[0] + "key"):
            await store.create(layout.tombstone(vault.derive_id("upload", BOXES[0])), b"")
            await store.delete_prefix(BOXES[0])
        return await put(target, *body, **condition)

    monkeypatch.setattr(store, "_put", withdraw_first)
    assert (await rotate(store)).finished
    assert await store.size(BOXES[0] + "key") is None
