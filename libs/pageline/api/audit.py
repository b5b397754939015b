from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class AuditFilter:
    job_id: str | None = None
    batch_id: str | None = None
    action: str | None = None
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
