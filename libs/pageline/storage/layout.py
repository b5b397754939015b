"""Where things stand in the object store. Keys hold names of merchants, ids and numbers only."""

import re

JOBS = "jobs/"
BRANDS = "brands/"
BATCHES = "batches/"
WEBHOOKS = "webhooks/"
BOX_ROOTS = (JOBS, BRANDS, BATCHES, WEBHOOKS)
"""A box outside these would be lost when the master key is rotated."""
ARCHIVE = "archive/"
ADMISSION = "admission"
BUNDLE = "bundle"
ENDED = "-ended"
WORK = "work/"

_IN_BOX = re.compile(r"jobs/([^/]+)/../([0-9a-f]{32})-u(\d+)/")


def box(merchant: str, job_id: str, upload: int) -> str:
    """The prefix of all that one upload's key encrypts. The names below are relative to it."""
    return f"{JOBS}{merchant}/{job_id[:2]}/{job_id}-u{upload}/"


def box_of(key: str) -> tuple[str, str, int] | None:
    """The merchant, job and upload that an object belongs to."""
    found = _IN_BOX.match(key)
    return (found[1], found[2], int(found[3])) if found else None


def source(sha256: str) -> str:
    """Two files can race for one referral's upload, so the name tells them apart."""
    return f"source-{sha256[:16]}"


def archives(merchant: str, period: str, job_id: str) -> str:
    """A referral's reports. The job id is the keyed hash of its referral id."""
    return f"{ARCHIVE}{merchant}/{period}/{job_id}/"


def archive(revision: int, epoch: int) -> str:
    """An epoch that failed may have written this revision already, from another source."""
    return f"r{revision}-e{epoch}"


def archive_epoch(key: str) -> int:
    return int(key.rpartition("-e")[2])


def tombstone(upload_id: str) -> str:
    """Once this exists, nothing may be stored for the upload."""
    return f"deleted/{upload_id}"


def brand(merchant: str, version: str) -> str:
    return f"{BRANDS}{merchant}/{version}/"


def batch(merchant: str, batch_id: str) -> str:
    return f"{BATCHES}{merchant}/{batch_id}/"


def raster(epoch: int, number: int) -> str:
    return f"{WORK}e{epoch}-raster-{number}"


def page(epoch: int, number: int) -> str:
    return f"{WORK}e{epoch}-page-{number}"


def work_epoch_and_kind(key: str) -> tuple[int, str]:
    epoch, kind, _ = key.rpartition("/")[2].split("-")
    return int(epoch[1:]), kind


def artifact(epoch: int, name: str) -> str:
    return f"e{epoch}-{name}"


def ended(epoch: int) -> str:
    """Once this exists, the epoch's tasks do nothing."""
    return f"e{epoch}{ENDED}"


def claim(merchant: str, claim_id: str) -> str:
    """The first answer to an idempotency key or an intake event. It holds no content."""
    return f"claims/{merchant}/{claim_id}"
