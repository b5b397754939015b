"""One signed POST to an address that has been checked."""

import asyncio
import base64
import hmac
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple

import httpx

from pageline.services.notifier.notices import Notice
from pageline.webhooks.addresses import Networks, may_connect
from pageline.webhooks.endpoints import SECRET_PREFIX, Endpoint

DELIVERED = "delivered"
_SECONDS = 15
_CONNECT_SECONDS = 5


class Answer(NamedTuple):
    result: str
    status: int | None = None


class Poster:
    """One for each merchant: a name server that never answers holds up only its own thread."""

    def __init__(self, allowed: Networks, seconds: float = _SECONDS) -> None:
        self._allowed = allowed
        self._seconds = seconds
        self._lookups = ThreadPoolExecutor(1, thread_name_prefix="lookup")

    def close(self) -> None:
        self._lookups.shutdown(wait=False, cancel_futures=True)

    async def post(self, endpoint: Endpoint, notice: Notice, at: datetime) -> Answer:
        try:
            async with asyncio.timeout(self._seconds):
                return await self._post(
                    httpx.URL(endpoint.url), notice, signed(endpoint, notice, at)
                )
        except TimeoutError:
            return Answer("timed_out")
        except socket.gaierror:
            return Answer("name_not_found")
        except Exception:  # Whatever one endpoint provokes must not end the service for all.
            return Answer("unreachable")

    async def _post(self, url: httpx.URL, notice: Notice, headers: dict[str, str]) -> Answer:
        name = url.raw_host.decode()
        look_up = partial(socket.getaddrinfo, name, None, type=socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(self._lookups, look_up)
        addresses = [str(one[4][0]) for one in found]
        permitted = [one for one in addresses if may_connect(one, url.scheme, self._allowed)]
        for address in permitted:
            # The request names the checked address, so no second lookup can lead elsewhere.
            request = httpx.Request(
                "POST",
                url.copy_with(host=address),
                headers=headers | {"Host": url.netloc.decode()},
                content=notice.body,
                extensions={"sni_hostname": name, "timeout": {"connect": _CONNECT_SECONDS}},
            )
            # A bare transport knows no proxy, redirect or cookie, and logs no URL. It caps the
            # answer's headers, and the body is never read.
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                async with httpx.AsyncHTTPTransport(verify=_trust()) as transport:
                    response = await transport.handle_async_request(request)
                    result = DELIVERED if response.is_success else "refused"
                    return Answer(result, response.status_code)
        return Answer("unreachable" if permitted else "address_not_allowed")


def signed(endpoint: Endpoint, notice: Notice, at: datetime) -> dict[str, str]:
    """The headers that Standard Webhooks asks for."""
    timestamp = str(int(at.timestamp()))
    message = f"{notice.webhook_id}.{timestamp}.{notice.body}".encode()
    keys = (base64.b64decode(one.removeprefix(SECRET_PREFIX)) for one in endpoint.secrets(at))
    signatures = (base64.b64encode(hmac.digest(key, message, "sha256")).decode() for key in keys)
    return {
        "Content-Type": "application/json",
        "User-Agent": "Pageline",
        "webhook-id": notice.webhook_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()
