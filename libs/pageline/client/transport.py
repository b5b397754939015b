"""Requests, with problem details as errors, and patience while the service is away."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any, Self, TypeVar

import httpx
import msgspec

from pageline.api.jobs import Problem
from pageline.errors import ApiError, SetupError

_BUSY = 429
_LATER = (502, 503, 504, 507)
_FIRST_CONTACT_SECONDS = 3

T = TypeVar("T")


class Transport:
    token_variable = "PAGELINE_TOKEN"

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 120,
        on_busy: Callable[[ApiError], object] = lambda _: None,
    ) -> None:
        """The URL and token default to the environment's.

        Once the service has answered, calls that are safe to repeat outlast `patience` seconds of
        its absence. While it is only busy they wait without limit, unless `patience` is 0, and
        call `on_busy` before each wait.
        """
        self._url = url or _variable("PAGELINE_URL")
        if not self._url.startswith(("http://", "https://")):
            raise SetupError("The URL must start with http:// or https://.")
        self._patience = patience
        self._on_busy = on_busy
        self._closed = Event()
        self._has_answered = False
        try:
            self._http = httpx.Client(
                base_url=self._url,
                headers={"Authorization": f"Bearer {token or _variable(self.token_variable)}"},
                timeout=httpx.Timeout(120, connect=10),
                # Documents for this machine must not go to a proxy that the shell happens to name.
                trust_env=httpx.URL(self._url).host not in ("127.0.0.1", "localhost", "::1"),
            )
        except (httpx.InvalidURL, UnicodeError):
            raise SetupError("The URL or the token is not well formed.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._http.close()

    def _json(self, kind: type[T], method: str, path: str, **options: Any) -> T:
        with self._reachable():
            response = self._checked(self._http.request(method, path, **options))
        return msgspec.json.decode(response.content, type=kind)

    def _get(self, kind: type[T], path: str, **params: Any) -> T:
        given = {name: value for name, value in params.items() if value is not None}
        return self._patiently(lambda: self._json(kind, "GET", path, params=given))

    def _lines(self, kind: type[T], path: str, method: str = "POST", **options: Any) -> Iterator[T]:
        """Yield each line of the answer as it comes."""
        with self._reachable(), self._http.stream(method, path, **options) as response:
            for line in self._checked(response).iter_lines():
                if line == '"end"':
                    return
                if line.startswith('"'):
                    raise ApiError(msgspec.json.decode(line, type=str), 503, "unavailable")
                yield msgspec.json.decode(line, type=kind)
        raise ApiError("The answer broke off.", 0)

    def _checked(self, response: httpx.Response) -> httpx.Response:
        self._has_answered = True
        if response.is_success:
            return response
        try:
            problem = msgspec.json.decode(response.read(), type=Problem)
        except msgspec.DecodeError:
            detail = f"{self._url} answered {response.status_code}, and not as Pageline does."
            problem = Problem(response.reason_phrase, response.status_code, detail)
        after = response.headers.get("Retry-After", "")
        raise ApiError(
            problem.detail,
            problem.status,
            problem.reason,
            int(after) if after.isdigit() else 1,
            problem.job_id,
        )

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            detail = f"No answer from {self._url} ({type(error).__name__}). Is Pageline running?"
            raise ApiError(detail, 0) from error

    def _patiently(self, call: Callable[[], T]) -> T:
        failing_since = None
        while True:
            try:
                with self._reachable():
                    return call()
            except ApiError as error:
                failing_since = failing_since or time.monotonic()
                patience = self._patience if self._has_answered else _FIRST_CONTACT_SECONDS
                waited = time.monotonic() - failing_since
                if error.status == _BUSY and self._patience:
                    self._on_busy(error)
                    failing_since = None
                elif error.status not in (0, *_LATER) or waited >= min(patience, self._patience):
                    raise
                # Spread out, so that all who were put off do not come back at once.
                if self._closed.wait(error.retry_after * random.uniform(1, 1.25)):
                    raise


def _variable(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise SetupError(f"Set {name}. With `pageline up`: set -a; . DIR/client.env; set +a")
