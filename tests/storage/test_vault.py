import hashlib
import io
import random
import tracemalloc

import pytest

from pageline.errors import Reason, ReviewError, SetupError
from pageline.settings import Settings
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import Digest, Vault

HEADER, SEGMENT = 36, 65536 + 16

# Written by the first release under the master key 00 01 .. 1f. Never regenerate these.
FIRST_RELEASE = {
    "system/id-key": (
        "504c4b01b1dc39408ca9cdbc504c4f0115a3c4488e45a9c6cc78c504ef67902d"
        "2fe1dc8183f56ac6b2b778c7891c018fe3829ae02372b5adb7af9948d56a82b7"
        "2147edf03d79d7dd3a3a64648f559291d9652153fbc71c483576245b76e8c570"
    ),
    "job/key": (
        "504c4b01b1dc39408ca9cdbc504c4f017d242f0028d76540d5acf2b7b4e8564c"
        "8bab2e92f25de4fcde6a7a1442b4893752982a1edb46618bf5d8524a775f005f"
        "a55bbd97163a7716bf0bdf191d23aafe85a80e826a424942f4c44715724fdc56"
    ),
    "job/text": (
        "504c4f0126abaa0b26c6e01a5ef783da244b5071302e1a3514a6be5e381af2e1"
        "3de97fccf71d9592d10dedecb4076df8382778ae79ecb46b41c4207c2d84"
    ),
}


@pytest.fixture
async def vault(store):
    return await Vault.open(store, Settings())


async def test_what_the_first_release_stored_still_opens(store):
    for key, stored in FIRST_RELEASE.items():
        await store.create(key, bytes.fromhex(stored))
    vault = await Vault.open(store, Settings())
    assert vault.derive_id("demo", "é") == "d16324f3c78b92fe5e2d11474a7d2ac9"
    assert await (await vault.open_box("job/")).get("text") == b"Invoice 42"


async def test_a_box_returns_what_was_put_and_stores_none_of_it(vault, store):
    body = b"marker" * 30_000
    box = await vault.create_box("job/")
    assert not await box.exists("a/text")
    assert await box.put("a/text", body)
    assert not await box.put("a/text", b"other")
    again = await vault.create_box("job/")
    assert await again.exists("a/text")
    assert await again.get("a/text") == body
    copy = io.BytesIO(bytes(999_999))
    expected = Digest(hashlib.sha256(body).hexdigest(), len(body))
    assert await again.download("a/text", copy) == await again.digest("a/text") == expected
    assert copy.getvalue() == body
    assert b"marker" not in await store.get("job/a/text")
    with pytest.raises(ValueError, match="own key"):
        await box.put("key", b"")


async def test_deleting_the_key_ends_the_box(vault, store):
    await (await vault.create_box("job/")).put("text", b"1")
    await vault.open_box("job/")
    await store.delete("job/key")
    with pytest.raises(MissingObjectError):
        await vault.open_box("job/")
    with pytest.raises(ReviewError):
        await (await vault.create_box("job/")).get("text")


@pytest.mark.parametrize(
    "damage",
    [
        lambda s: b"",
        lambda s: s[:HEADER],
        lambda s: s[: HEADER + SEGMENT],
        lambda s: s[:-1],
        lambda s: s + b"\0",
        lambda s: s[:3] + b"\2" + s[4:],
        lambda s: s[:99] + bytes([s[99] ^ 1]) + s[100:],
        lambda s: (
            s[:HEADER]
            + s[HEADER + SEGMENT :][:SEGMENT]
            + s[HEADER:][:SEGMENT]
            + s[HEADER + 2 * SEGMENT :]
        ),
    ],
    ids=["empty", "header", "one-segment", "cut", "longer", "version", "flipped", "reordered"],
)
async def test_a_damaged_object_goes_to_review(vault, root, damage):
    box = await vault.create_box("job/")
    await box.put("text", random.Random(0).randbytes(150_000))
    (root / "job/text").write_bytes(damage((root / "job/text").read_bytes()))
    with pytest.raises(ReviewError) as caught:
        await box.get("text")
    assert caught.value.reason == Reason.OBJECT_DAMAGED


async def test_a_moved_object_or_key_does_not_open(vault, store):
    box = await vault.create_box("job/")
    await box.put("text", b"1")
    await store.create("job/moved", await store.get("job/text"))
    await store.create("other/key", await store.get("job/key"))
    with pytest.raises(ReviewError):
        await box.get("moved")
    with pytest.raises(ReviewError):
        await vault.open_box("other/")


async def test_a_large_object_streams_in_flat_memory(vault, tmp_path):
    box = await vault.create_box("job/")
    with (tmp_path / "large").open("w+b") as file:
        file.truncate(48 << 20)
        tracemalloc.start()
        try:
            await box.put("source", file)
            assert (await box.download("source", file)).size == 48 << 20
            assert tracemalloc.get_traced_memory()[1] < 12 << 20
        finally:
            tracemalloc.stop()


async def test_ids_keep_their_parts_apart(vault):
    splits = [("ab", "c"), ("a", "bc"), ("abc",), ("abc", ""), ("ab\0c",)]
    assert len({vault.derive_id(*parts) for parts in splits}) == len(splits)


@pytest.mark.parametrize("key", [None, "short", "+" * 43 + "=", "A" * 44, "A" * 43 + "="])
async def test_an_unset_malformed_or_different_master_key_is_refused(vault, store, key):
    with pytest.raises(SetupError, match="PAGELINE_MASTER_KEY"):
        await Vault.open(store, Settings(master_key=key))
