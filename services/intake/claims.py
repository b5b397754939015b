"""First answers to idempotency keys and intake events, so that a repeat gets the same."""

import msgspec

from pageline.jobs.events import Receipt
from pageline.runtime import Runtime
from pageline.storage import layout
from pageline.storage.store import MissingObjectError


class Claims:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def claim(self, merchant: str, claim_id: str, answer: bytes) -> bytes:
        """Record `answer` unless there is one already. Returns the one that stands."""
        key = layout.claim(merchant, claim_id)
        store = self._runtime.store
        return answer if await store.create(key, answer) else await store.get(key)

    def event_claim_id(self, merchant: str, event_id: str) -> str:
        return self._runtime.vault.derive_id("event", merchant, event_id)

    async def answer_to(self, merchant: str, event_id: str) -> Receipt | None:
        key = layout.claim(merchant, f"{self.event_claim_id(merchant, event_id)}-answer")
        try:
            return msgspec.json.decode(await self._runtime.store.get(key), type=Receipt)
        except MissingObjectError:
            return None

    async def record_answer(self, merchant: str, event_id: str, receipt: Receipt) -> Receipt:
        """Returns the answer that stands."""
        claim_id = f"{self.event_claim_id(merchant, event_id)}-answer"
        stored = await self.claim(merchant, claim_id, msgspec.json.encode(receipt))
        return msgspec.json.decode(stored, type=Receipt)
