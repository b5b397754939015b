import asyncio
from contextlib import closing

from pageline.settings import Settings
from pageline.storage import layout
from pageline.storage.connect import open_store
from pageline.storage.vault import Vault
from tests.outside import eventually
from tests.stack import scan


def test_what_crashes_left_is_swept_and_what_a_queued_job_needs_is_not(stack, s3):
    def keys(job_id):
        with closing(s3.client()) as client:
            found = client.list_objects_v2(Bucket=s3.bucket, Prefix="jobs/")["Contents"]
        return [one["Key"] for one in found if job_id in one["Key"]]

    done, gone = (stack.client.wait(stack.client.submit(scan("Done")).job_id) for _ in range(2))
    late_write = keys(gone.job_id)[0]
    stack.client.withdraw(gone.job_id)
    stack.await_event("pageline.audit", job_id=gone.job_id, reason="everything")
    stack.ask("pause", "ocr")
    try:
        queued = stack.client.submit(scan("Queued")).job_id
        eventually(lambda: any("raster" in key for key in keys(queued)))
        raster = keys(done.job_id)[0].rpartition("/")[0] + "/work/e1-raster-1"
        for key in (late_write, raster):
            s3.put(key, b"left behind")
        dead = stack.data / "state/publisher-9"
        (dead / "tmp").mkdir(parents=True)
        files = [dead / "tmp/source", stack.data / "state/ocr-0/tmp/stray"]
        for file in files:
            file.write_bytes(b"left behind")
        (dead / "holder").symlink_to("publisher-9-dead")

        eventually(lambda: not keys(gone.job_id) and raster not in keys(done.job_id))
        eventually(lambda: not any(file.exists() for file in files))
    finally:
        stack.ask("resume", "ocr")

    assert stack.client.wait(queued).state == "ready"
    assert stack.run("verify").returncode == 0
    stack.await_event("pageline.audit", job_id=done.job_id, action="deleted", reason="swept")
    stack.await_event("pageline.audit", actor="publisher-9-dead", count=1)


def test_the_key_of_an_archive_that_the_topics_do_not_know_is_kept(stack, s3):
    finished, abandoned = (layout.box("demo", digit * 32, 1) for digit in "12")
    own = {name.removeprefix("PAGELINE_").lower(): value for name, value in s3.env.items()}
    settings = Settings(master_key=(stack.data / "master.key").read_text().strip(), **own)

    async def leave_both_until_swept():
        async with open_store(settings) as store:
            vault = await Vault.open(store, settings)
            await (await vault.create_box(finished)).put(layout.ended(1), b"")
            await vault.create_box(abandoned)
            await asyncio.to_thread(stack.await_event, "pageline.audit", job_id="2" * 32)
            return [await store.size(f"{box}key") is not None for box in (finished, abandoned)]

    assert asyncio.run(leave_both_until_swept()) == [True, False]
