"""What both stores promise."""

import asyncio
import io
import json
import random
import sys
import tempfile
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from subprocess import PIPE

import pytest

from pageline.errors import OutageError
from pageline.settings import Settings
from pageline.storage.connect import open_store
from pageline.storage.store import CHUNK_BYTES, MissingObjectError
from pageline.storage.vault import Vault

pytestmark = pytest.mark.parametrize("backend", ["folder", "s3"])

RACER = """
import asyncio, json, sys
from pageline.settings import Settings
from pageline.storage.connect import open_store
from pageline.storage.vault import Vault

async def race(mine):
    async with open_store(Settings()) as store:
        print(flush=True)
        input()
        vault = await Vault.open(store, Settings())
        won = [await store.create(f"race/{n}/result", mine * 50_000) for n in range(30)]
        await (await vault.create_box("box/")).put(mine.decode(), mine)
        print(json.dumps([won, vault.derive_id("a")]))

asyncio.run(race(sys.argv[1].encode()))
"""


async def keys(store, prefix):
    return [info.key async for info in store.list(prefix)]


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 3 * CHUNK_BYTES + 7])
async def test_the_first_write_stands(store, size):
    body = random.Random(size).randbytes(size)
    assert await store.create("a/b", body) is True
    assert await store.create("a/b", body + b"other") is False
    assert await store.get("a/b") == body
    assert await store.size("a/b") == size
    assert all([len(chunk) <= CHUNK_BYTES async for chunk in store.read("a/b")])


async def test_a_file_is_stored_whole_and_stays_usable(store):
    body = random.Random(1).randbytes(2 * CHUNK_BYTES + 1)
    with tempfile.NamedTemporaryFile() as file:
        file.write(body)
        assert await store.create("one", file)
        assert await store.create("two", file)
    assert await store.get("one") == await store.get("two") == body


async def test_a_missing_object_is_told_from_an_empty_one(store):
    await store.create("a/empty", b"")
    for key in ("a", "a/other", "a/empty/below", "b/c/d"):
        assert await store.size(key) is None
        with pytest.raises(MissingObjectError):
            await store.get(key)


async def test_deleting_can_be_repeated_and_frees_the_key(store):
    await store.create("a/b", b"1")
    await store.delete("a/b")
    await store.delete("a/b")
    assert await store.size("a/b") is None
    assert await store.create("a/b", b"2")


async def test_a_listing_is_ordered_and_stays_within_its_prefix(store):
    inside = ["j/1/a-b", "j/1/a.b", "j/1/a/z", "j/1/a0", "j/1/b/c/d"]
    for key in [*reversed(inside), "j/10/a", "k"]:
        await store.create(key, key.encode())
    listed = [info async for info in store.list("j/1/")]
    assert [(info.key, info.size) for info in listed] == [(key, len(key)) for key in inside]
    assert abs(listed[0].modified - datetime.now(UTC)) < timedelta(hours=1)
    assert await store.delete_prefix("j/1/") == 5
    assert await store.delete_prefix("j/1/") == 0
    assert await keys(store, "j/") == ["j/10/a"]


async def test_a_prefix_may_hold_more_than_one_page_of_objects(store):
    for start in range(0, 1008, 16):
        await asyncio.gather(*(store.create(f"p/{n}", b"") for n in range(start, start + 16)))
    assert await store.delete_prefix("p/") == 1008
    assert await keys(store, "p/") == []


async def test_bad_keys_and_prefixes_are_refused(store):
    for key in ("", "/a", "a/", "a//b", "a/../b", ".", "a b", "a\n", "é", "~staging", "a" * 256):
        for call in (store.get, store.size, store.delete, lambda key: store.create(key, b"")):
            with pytest.raises(ValueError, match="A key"):
                await call(key)
    for prefix in ("", "/", "a", "../"):
        for call in (store.delete_prefix, lambda prefix: keys(store, prefix)):
            with pytest.raises(ValueError, match=r"A key|A prefix"):
                await call(prefix)


async def test_an_abandoned_read_does_not_disturb_the_next(store):
    await store.create("big", bytes(4 * CHUNK_BYTES))
    async with aclosing(store.read("big")) as chunks:
        await anext(chunks)
    assert await store.get("big") == bytes(4 * CHUNK_BYTES)


async def test_one_of_several_large_writes_wins(store):
    bodies = [bytes([n]) * 4 * CHUNK_BYTES for n in range(4)]
    won = await asyncio.gather(*(store.create("big", body) for body in bodies))
    assert sum(won) == 1
    assert await store.get("big") == bodies[won.index(True)]


async def test_racing_processes_agree_on_one_winner_and_one_key(store):
    racers = [
        await asyncio.create_subprocess_exec(
            sys.executable, "-c", RACER, name, stdin=PIPE, stdout=PIPE
        )
        for name in "abc"
    ]
    for racer in racers:
        await racer.stdout.readline()
    outputs = await asyncio.gather(*(racer.communicate(b"\n") for racer in racers))
    wins, ids = zip(*(json.loads(out) for out, _ in outputs), strict=True)
    for n, won in enumerate(zip(*wins, strict=True)):
        assert sum(won) == 1
        assert await store.get(f"race/{n}/result") == "abc"[won.index(True)].encode() * 50_000
    vault = await Vault.open(store, Settings())
    assert set(ids) == {vault.derive_id("a")}
    box = await vault.open_box("box/")
    assert [await box.get(name) for name in "abc"] == [b"a", b"b", b"c"]


async def test_a_box_streams_a_file_in_and_out(store):
    body = random.Random(2).randbytes(3 * CHUNK_BYTES + 5)
    box = await (await Vault.open(store, Settings())).create_box("job/")
    assert await box.put("source", io.BytesIO(body))
    await box.download("source", copy := io.BytesIO())
    assert copy.getvalue() == body


async def test_a_store_that_is_away_is_an_outage_until_it_returns(store, backend, root, request):
    await store.create("private/name", b"1")
    minio = request.getfixturevalue("minio") if backend == "s3" else None
    minio.stop() if minio else root.rename(root.with_name("away"))
    try:
        faults = await asyncio.gather(
            store.create("private/name", b"2"),
            store.get("private/name"),
            store.size("private/name"),
            store.delete("private/name"),
            keys(store, "private/"),
            store.delete_prefix("private/"),
            return_exceptions=True,
        )
        if minio:
            with pytest.raises(OutageError):
                async with open_store(Settings()):
                    pass
    finally:
        minio.start() if minio else root.with_name("away").rename(root)
    assert all(isinstance(fault, OutageError) for fault in faults)
    assert "private" not in repr(faults)
    assert await store.get("private/name") == b"1"


async def test_a_replacement_needs_the_object_as_it_was_read(store):
    assert await store.replace("a/b", b"old", b"new") is False
    await store.create("a/b", b"old")
    for other in (b"", b"ol", b"older"):
        assert await store.replace("a/b", other, b"new") is False
    assert await store.replace("a/c", b"old", b"new") is False
    won = await asyncio.gather(*(store.replace("a/b", b"old", b"%d" % n) for n in range(8)))
    assert (sum(won), await store.get("a/b")) == (1, b"%d" % won.index(True))
    assert await keys(store, "a/") == ["a/b"]
