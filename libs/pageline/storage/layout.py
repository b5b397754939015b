"""Where things stand in the object store. Keys hold names of merchants, ids and numbers only."""

ADMISSION = "admission"
BUNDLE = "bundle"
ENDED = "-ended"
WORK = "work/"


def box(merchant: str, job_id: str, upload: int) -> str:
    """The prefix of all that one upload's key encrypts. The names below are relative to it."""
    return f"jobs/{merchant}/{job_id}/u{upload}/"


def source(sha256: str) -> str:
    """Two files can race for one referral's upload, so the name tells them apart."""
    return f"source-{sha256[:16]}"


def archives(merchant: str, period: str, job_id: str) -> str:
    """A referral's reports. The job id is the keyed hash of its referral id."""
    return f"archive/{merchant}/{period}/{job_id}/"


def archive(revision: int, epoch: int) -> str:
    """An epoch that failed may have written this revision already, from another source."""
    return f"r{revision}-e{epoch}"


def archive_epoch(key: str) -> int:
    return int(key.rpartition("-e")[2])


def tombstone(upload_id: str) -> str:
    """Once this exists, nothing may be stored for the upload."""
    return f"deleted/{upload_id}"


def brand(merchant: str, version: str) -> str:
    return f"brands/{merchant}/{version}/"


def batch(merchant: str, batch_id: str) -> str:
    return f"batches/{merchant}/{batch_id}/"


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
