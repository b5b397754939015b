"""S3's own faults. A scripted server gives the answers that MinIO cannot be made to give."""

import asyncio
import os
from contextlib import closing
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.storage.connect import open_store
from pageline.storage.store import StoreFullError


@pytest.fixture
def backend():
    return "s3"


def refusal(status, code):
    return web.Response(status=status, text=f"<Error><Code>{code}</Code></Error>")


@pytest.fixture
async def scripted(monkeypatch, tmp_path):
    """Gives its `answers` in turn, then 200. It also stands in for the metadata service."""
    script = SimpleNamespace(answers=[refusal(412, "PreconditionFailed")], bodies=[])

    async def answer(request):
        if "Expect" in request.headers:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        script.bodies.append(await request.read())
        step = script.answers.pop(0) if script.answers else web.Response()
        return await step(request) if callable(step) else step

    async with RawTestServer(answer, host="127.0.0.1") as server:
        url = str(server.make_url("/"))
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "")
        script.keyless = Settings(store="s3://bucket", s3_endpoint=url)
        script.settings = Settings(
            store="s3://bucket", s3_endpoint=url, s3_access_key="a", s3_secret_key="b"
        )
        yield script


async def test_a_missing_bucket_is_not_a_missing_object(store_env, minio):
    with closing(minio.client()) as client:
        client.create_bucket(Bucket="doomed")
        async with open_store(Settings(store="s3://doomed")) as store:
            await store.delete_prefix("system/")
            client.delete_bucket(Bucket="doomed")
            for call in (store.get, store.size, store.delete):
                with pytest.raises(OutageError, match="NoSuchBucket"):
                    await call("a")


async def test_denied_access_is_an_outage(store_env):
    with pytest.raises(OutageError, match="403"):
        async with open_store(Settings(s3_secret_key="wrong")):
            pass


@pytest.mark.parametrize("refuses", [False, True])
async def test_a_server_that_ignores_or_refuses_conditions_is_refused(scripted, refuses):
    scripted.answers = [refusal(501, "NotImplemented")] if refuses else []
    with pytest.raises(SetupError, match="If-None-Match"):
        async with open_store(scripted.settings):
            pass


async def test_a_conflicting_write_is_sent_again_whole(scripted):
    async with open_store(scripted.settings) as store:
        scripted.answers = [refusal(409, "ConditionalRequestConflict")]
        assert await store.create("a", b"body")
    assert scripted.bodies[1:] == [b"body", b"body"]


async def test_a_full_server_says_so(scripted):
    async with open_store(scripted.settings) as store:
        scripted.answers = [refusal(507, "XMinioStorageFull")]
        with pytest.raises(StoreFullError):
            await store.create("a", b"body")


@pytest.mark.parametrize("hangs", [False, True])
async def test_an_answer_that_breaks_off_is_an_outage(scripted, monkeypatch, hangs):
    async def half(request):
        response = web.StreamResponse(headers={"Content-Length": "8"})
        await response.prepare(request)
        await response.write(b"half")
        await asyncio.sleep(60 if hangs else 0.05)
        request.transport.close()
        return response

    async with open_store(scripted.settings) as store:
        monkeypatch.setattr("pageline.storage.store.PATIENCE_SECONDS", 0.5)
        scripted.answers = [half]
        with pytest.raises(OutageError):
            await store.get("a")


@pytest.mark.parametrize("disabled", ["", "false"])
async def test_instance_metadata_is_asked_only_on_request(scripted, monkeypatch, disabled):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", disabled)
    scripted.answers = [web.Response(status=404) for _ in range(4)]
    with pytest.raises(SetupError, match="no S3 credentials"):
        async with open_store(scripted.keyless):
            pass
    assert bool(scripted.bodies) == (disabled == "false")
