"""Batches, proofs and the audit trail, which merchants and operators both read."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from pageline.api.audit import AuditFilter
from pageline.api.batches import BatchStatus
from pageline.client.transport import Transport


class Evidence(Transport):
    batches_path = "/v1/batches"

    def batches(self, merchant: str | None = None, limit: int = 50) -> list[BatchStatus]:
        """The open ones first, then the newest."""
        return self._get(list[BatchStatus], self.batches_path, merchant=merchant, limit=limit)

    def batch(self, batch_id: str) -> BatchStatus:
        return self._get(BatchStatus, self._batch_path(batch_id))

    def proof(self, batch_id: str) -> bytes:
        """A closed batch's proof, as the JSON that `pageline.batches.proof` checks."""
        return self._bytes(f"{self._batch_path(batch_id)}/proof")

    def audit(
        self, wanted: AuditFilter | None = None, merchant: str | None = None
    ) -> Iterator[dict[str, Any]]:
        """One chain's records, oldest first. With no filter, its signed head comes last."""
        params = msgspec.to_builtins(wanted or {}) | {"merchant": merchant}
        given = {name: value for name, value in params.items() if value is not None}
        return self._lines(dict[str, Any], "/v1/audit", "GET", params=given)

    def public_key(self) -> bytes:
        """The PEM of the key that checks proofs and audit chains."""
        return self._bytes("/v1/public-key")

    def _bytes(self, path: str) -> bytes:
        return self._patiently(lambda: self._checked(self._http.get(path))).content

    def _batch_path(self, batch_id: str) -> str:
        return f"{self.batches_path}/{quote(batch_id.strip('.') or '-', safe='')}"
