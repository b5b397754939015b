import secrets
import shutil
from contextlib import suppress

from pageline.settings import Settings
from pageline.storage.connect import open_store
from pageline.storage.vault import Vault
from tests.pipeline.batching import record


async def test_rotation_reaches_every_key_that_the_stack_has_made(stack, new_clinic, tmp_path):
    """On a copy. It fails if a new kind of box is missing from the rotation's roots."""
    new_clinic().archive(record())
    with suppress(shutil.Error):  # Work files come and go.
        shutil.copytree(stack.data / "objects", objects := tmp_path / "objects")
    keys = {"PAGELINE_MASTER_KEY": secrets.token_urlsafe(32)}
    keys["PAGELINE_OLD_MASTER_KEYS"] = (stack.data / "master.key").read_text()
    result = stack.run("key", "rotate", PAGELINE_STORE=str(objects), **keys)
    assert result.returncode == 0, result.stdout

    settings = Settings(store=str(objects), master_key=keys["PAGELINE_MASTER_KEY"])
    async with open_store(settings) as store:
        vault = await Vault.open(store, settings)
        boxes = [f"{key.parent.relative_to(objects)}/" for key in objects.rglob("key")]
        assert [await vault.open_box(prefix) for prefix in boxes]
