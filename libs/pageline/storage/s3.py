"""The object store in an S3 bucket, through aioboto3."""

import asyncio
import base64
import hashlib
import os
import random
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, BinaryIO

import aioboto3
import aiohttp
from aiobotocore.config import AioConfig
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.storage.body import Body, as_body
from pageline.storage.store import (
    CHUNK_BYTES,
    AccessDeniedError,
    MissingObjectError,
    ObjectInfo,
    StoreFullError,
    UnfitStoreError,
    disk_faults_as_outages,
    is_key,
    join_chunks,
    seconds_to_write,
    split_key,
    split_prefix,
)

_CONFLICT_ATTEMPTS = 8
_PARALLEL_DELETES = 16
_FULL = ("XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded")


class _RefusedError(OutageError):
    """An error answer. It is an outage unless the caller knows what its code means."""

    def __init__(self, status: int, code: str) -> None:
        self.code = code if code.isalnum() and len(code) <= 64 else "unknown"
        super().__init__(f"The S3 store answered {status} ({self.code}).")

    def __reduce__(self) -> tuple[Any, ...]:
        return OutageError, self.args


class S3Store:
    def __init__(self, client: Any, bucket: str, prefix: str) -> None:
        self._client = client
        self._bucket = bucket
        self._prefix = prefix

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, settings: Settings) -> AsyncIterator["S3Store"]:
        bucket, _, prefix = url.removeprefix("s3://").removesuffix("/").partition("/")
        if not is_key(bucket) or (prefix and not is_key(prefix)) or len(prefix) > 255:
            raise SetupError("PAGELINE_STORE must look like s3://bucket or s3://bucket/prefix.")
        async with AsyncExitStack() as stack:
            try:
                client = await stack.enter_async_context(await _make_client(settings))
            except (BotoCoreError, ValueError) as error:
                raise SetupError(
                    f"The S3 client cannot start ({type(error).__name__}). Check "
                    "PAGELINE_S3_ENDPOINT, PAGELINE_S3_REGION and any AWS_* variables."
                ) from None
            yield cls(client, bucket, prefix and prefix + "/")

    async def create(self, key: str, body: bytes | BinaryIO) -> bool:
        target = self._locate(key)
        with disk_faults_as_outages():
            source = as_body(body)
        large = source.size > CHUNK_BYTES
        # A server may hang up on a large body that it does not want, which looks like an outage.
        if large and await self.size(key) is not None:
            return False
        with disk_faults_as_outages():
            small = isinstance(body, bytes) and not large
            md5 = _md5(source) if small else await asyncio.to_thread(_md5, source)
        return await self._put(target, source, md5, IfNoneMatch="*")

    async def replace(self, key: str, old: bytes, new: bytes) -> bool:
        target, source = self._locate(key), as_body(new)
        with suppress(MissingObjectError):
            async with _answered():
                answer = await self._client.get_object(**target)
                async with answer["Body"]:
                    stored = await answer["Body"].read()
            if stored == old:
                return await self._put(target, source, _md5(source), IfMatch=answer["ETag"])
        return False

    async def _put(self, target: dict[str, str], source: Body, md5: str, **condition: str) -> bool:
        for attempt in range(_CONFLICT_ATTEMPTS):
            source.seek(0)
            try:
                async with _answered(source.size):
                    await self._client.put_object(
                        **target, Body=source, ContentMD5=md5, **condition
                    )
            except _RefusedError as refusal:
                if refusal.code == "PreconditionFailed":
                    return False
                if refusal.code == "NotImplemented":
                    raise UnfitStoreError("The S3 store refuses conditional writes.") from None
                if refusal.code != "ConditionalRequestConflict":
                    raise
                # Another request on this key is under way. It may yet fail, so ask again.
                await asyncio.sleep(random.uniform(0, 0.02 * 2**attempt))
            else:
                return True
        raise OutageError("The S3 store keeps reporting a conflicting write.")

    async def get(self, key: str) -> bytes:
        return await join_chunks(self.read(key))

    async def read(self, key: str, offset: int = 0) -> AsyncGenerator[bytes, None]:
        target = self._locate(key) | ({"Range": f"bytes={offset}-"} if offset else {})
        async with _answered():
            stream = (await self._client.get_object(**target))["Body"]
        async with stream:
            while True:
                async with _answered():
                    chunk = await stream.read(CHUNK_BYTES)
                if not chunk:
                    return
                yield chunk

    async def size(self, key: str) -> int | None:
        # The answer to HEAD has no body, so it cannot tell a missing key from a missing bucket.
        target = self._locate(key)
        try:
            async with _answered():
                answer = await self._client.get_object(**target, Range="bytes=0-0")
                async with answer["Body"]:
                    if "ContentRange" not in answer:
                        return int(answer["ContentLength"])
                    await answer["Body"].read()
                    return int(answer["ContentRange"].rpartition("/")[2])
        except MissingObjectError:
            return None
        except _RefusedError as refusal:
            if refusal.code == "InvalidRange":
                return 0
            raise

    async def delete(self, key: str) -> None:
        await self._delete(self._locate(key)["Key"])

    async def list(self, prefix: str) -> AsyncGenerator[ObjectInfo, None]:
        async for page in self._pages(prefix):
            for entry in page:
                if is_key(key := entry["Key"].removeprefix(self._prefix)):
                    yield ObjectInfo(key, entry["Size"], entry["LastModified"])

    async def delete_prefix(self, prefix: str) -> int:
        # Not DeleteObjects: servers disagree on the checksum header that it must carry.
        removed = 0
        async for page in self._pages(prefix):
            for start in range(0, len(page), _PARALLEL_DELETES):
                batch = page[start : start + _PARALLEL_DELETES]
                deletions = (self._delete(entry["Key"]) for entry in batch)
                for fault in await asyncio.gather(*deletions, return_exceptions=True):
                    if fault:
                        raise fault
            removed += len(page)
        return removed

    async def _delete(self, full_key: str) -> None:
        with suppress(MissingObjectError):
            async with _answered():
                await self._client.delete_object(Bucket=self._bucket, Key=full_key)

    async def _pages(self, prefix: str) -> AsyncIterator[Sequence[dict[str, Any]]]:
        split_prefix(prefix)
        query = {"Bucket": self._bucket, "Prefix": self._prefix + prefix}
        while True:
            async with _answered():
                answer = await self._client.list_objects_v2(**query)
            yield answer.get("Contents", [])
            if not answer.get("IsTruncated"):
                return
            query["ContinuationToken"] = answer["NextContinuationToken"]

    def _locate(self, key: str) -> dict[str, str]:
        split_key(key)
        return {"Bucket": self._bucket, "Key": self._prefix + key}


async def _make_client(settings: Settings) -> Any:
    access, secret = settings.s3_access_key, settings.s3_secret_key
    if (access is None) != (secret is None):
        raise SetupError("Set both PAGELINE_S3_ACCESS_KEY and PAGELINE_S3_SECRET_KEY, or neither.")
    # This variable is the one switch that covers all of boto's uses of the metadata address.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    session = aioboto3.Session(
        aws_access_key_id=access.get_secret_value() if access else None,
        aws_secret_access_key=secret.get_secret_value() if secret else None,
        region_name=settings.s3_region,
    )
    if await session.get_credentials() is None:
        raise SetupError(
            "There are no S3 credentials. Set PAGELINE_S3_ACCESS_KEY and PAGELINE_S3_SECRET_KEY, "
            "or AWS_EC2_METADATA_DISABLED=false to use an EC2 instance's role."
        )
    config = AioConfig(
        connect_timeout=5,
        read_timeout=20,
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=64,
        # boto would hash each body on the event loop. The signed Content-MD5 covers it instead.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        s3={"payload_signing_enabled": False},
    )
    return session.client("s3", endpoint_url=settings.s3_endpoint, config=config)


def _md5(body: Body) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for chunk in body.chunks():
        digest.update(chunk)
    return base64.b64encode(digest.digest()).decode()


@asynccontextmanager
async def _answered(size: int = 0) -> AsyncIterator[None]:
    """Bound one exchange in time, and replace boto's errors, which quote keys."""
    try:
        async with asyncio.timeout(seconds_to_write(size)):
            yield
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = error.response.get("Error", {}).get("Code") or ""
        if code == "NoSuchKey":
            raise MissingObjectError from None
        if status == 507 or code in _FULL:
            raise StoreFullError("The S3 store is full.") from None
        if status == 403:
            raise AccessDeniedError(str(_RefusedError(status, code))) from None
        raise _RefusedError(status, code) from None
    except (BotoCoreError, ResponseParserError, aiohttp.ClientError, OSError) as error:
        raise OutageError(f"The S3 store is unavailable ({type(error).__name__}).") from None
