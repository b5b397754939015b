"""An operator's calls."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from urllib.parse import quote

import msgspec

from pageline.api.figures import Figures
from pageline.api.jobs import JobStatus
from pageline.api.operations import (
    AddedMerchant,
    DeadLetterEntry,
    Decision,
    DecisionRequest,
    JobDetail,
    JobFilter,
    JobPage,
    LegalHold,
    MerchantSettings,
    Overview,
    ReplayProgress,
    ReplayRequest,
    VerifyProgress,
)
from pageline.api.tokens import IssuedToken, TokenRequest, TokenStatus
from pageline.client.evidence import Evidence
from pageline.jobs.model import Stage
from pageline.merchants.model import Mode

_PAGE = 500
_TOKENS = "/v1/operator/tokens"


class Operator(Evidence):
    token_variable = "PAGELINE_OPERATOR_TOKEN"
    batches_path = "/v1/operator/batches"

    def add_merchant(self, merchant: MerchantSettings) -> AddedMerchant:
        return self._json(AddedMerchant, "POST", "/v1/merchants", json=asdict(merchant))

    def merchants(self) -> list[MerchantSettings]:
        return self._get(list[MerchantSettings], "/v1/merchants")

    def change_merchant(self, name: str, **changes: object) -> MerchantSettings:
        path = f"/v1/merchants/{quote(name, safe='')}"
        return self._json(MerchantSettings, "PATCH", path, json=changes)

    def revoke_merchant(self, name: str) -> MerchantSettings:
        return self._json(MerchantSettings, "POST", f"/v1/merchants/{quote(name, safe='')}/revoke")

    def restore_merchant(self, name: str) -> AddedMerchant:
        return self._json(AddedMerchant, "POST", f"/v1/merchants/{quote(name, safe='')}/restore")

    def tokens(self) -> list[TokenStatus]:
        return self._get(list[TokenStatus], _TOKENS)

    def add_token(self, request: TokenRequest) -> IssuedToken:
        return self._json(IssuedToken, "POST", _TOKENS, json=asdict(request))

    def rotate_token(self, token_id: str, grace_seconds: int) -> IssuedToken:
        path = f"{_TOKENS}/{quote(token_id or '-', safe='')}/rotate"
        return self._json(IssuedToken, "POST", path, json={"grace_seconds": grace_seconds})

    def revoke_token(self, token_id: str) -> TokenStatus:
        return self._json(TokenStatus, "DELETE", f"{_TOKENS}/{quote(token_id or '-', safe='')}")

    def withdraw(self, job_id: str) -> JobStatus:
        path = f"/v1/operator/jobs/{quote(job_id or '-', safe='')}"
        return self._patiently(lambda: self._json(JobStatus, "DELETE", path))

    def set_brand(self, merchant: str, bundle: bytes | None) -> MerchantSettings:
        """None goes back to no brand."""
        path = f"/v1/merchants/{quote(merchant, safe='')}/brand"
        return self._json(MerchantSettings, "PUT" if bundle else "DELETE", path, content=bundle)

    def holds(self) -> list[LegalHold]:
        return self._get(list[LegalHold], "/v1/operator/holds")

    def set_hold(self, hold: LegalHold) -> LegalHold:
        return self._json(LegalHold, "PUT", "/v1/operator/holds", json=asdict(hold))

    def write_off_scratch(self, holder: str) -> None:
        """State that a working folder no longer exists, so that it keeps no batch open."""
        with self._reachable():
            self._checked(self._http.delete(f"/v1/operator/scratch/{quote(holder, safe='')}"))

    def jobs(self, wanted: JobFilter, limit: int | None = None) -> Iterator[JobStatus]:
        """Newest first."""
        return islice(self._all_jobs(wanted, min(limit or _PAGE, _PAGE)), limit)

    def _all_jobs(self, wanted: JobFilter, size: int) -> Iterator[JobStatus]:
        after, params = None, msgspec.to_builtins(wanted)
        while True:
            page = self._get(JobPage, "/v1/operator/jobs", **params, after=after, limit=size)
            yield from page.jobs
            if not (after := page.next):
                return

    def job(self, job_id: str) -> JobDetail:
        return self._get(JobDetail, f"/v1/operator/jobs/{quote(job_id or '-', safe='')}")

    def refused_events(self, wanted: JobFilter, limit: int = 100) -> list[DeadLetterEntry]:
        params = msgspec.to_builtins(wanted) | {"limit": min(limit, _PAGE)}
        return self._get(list[DeadLetterEntry], "/v1/operator/refused-events", **params)

    def decide(self, request: DecisionRequest) -> list[Decision]:
        body = msgspec.to_builtins(request)
        return self._patiently(
            lambda: self._json(list[Decision], "POST", "/v1/operator/decisions", json=body)
        )

    def overview(self) -> Overview:
        return self._get(Overview, "/v1/operator/stages")

    def figures(self, minutes: int = 60) -> Figures:
        """The monitor's figures, with a series of the last `minutes`, at most 180."""
        return self._get(Figures, "/v1/operator/figures", minutes=minutes)

    def set_mode(self, target: Stage | int, mode: Mode) -> Overview:
        path = f"/v1/operator/modes/{target}"
        return self._patiently(lambda: self._json(Overview, "PUT", path, json={"mode": mode}))

    def replay(self, request: ReplayRequest) -> Iterator[ReplayProgress]:
        """The replay runs while this is read, and stops when it is closed."""
        return self._lines(ReplayProgress, "/v1/operator/replay", json=msgspec.to_builtins(request))

    def verify(self, merchant: str | None = None) -> Iterator[VerifyProgress]:
        params = {} if merchant is None else {"merchant": merchant}
        return self._lines(VerifyProgress, "/v1/operator/verify", params=params)
