"""Check a batch's proof with nothing but a public key. Pure."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pageline.audit.chain import BrokenChainError, checked
from pageline.audit.signing import digest, is_signed
from pageline.batches.model import Counts, MemberOutcome, Proof

_NAMED_ROWS = 20

Checksums = Callable[[MemberOutcome], str | None]
"""The SHA-256 of a member's archive as it is now, or None if there is no such file."""


class BadProofError(ValueError):
    pass


def archive_name(member: MemberOutcome) -> str:
    """Safe on any file system. The row keeps apart ids that differ only in case."""
    return f"{member.row:06}-{re.sub(r'[^A-Za-z0-9_-]', '_', member.referral_id or '')}.pdf"


def check_proof(
    document: bytes,
    audit: Iterable[dict[str, Any]],
    key: Ed25519PublicKey,
    checksums: Checksums | None,
) -> Iterator[str]:
    """Yield a sentence for each check that passes. The first to fail raises BadProofError."""
    try:
        plain = msgspec.json.decode(document)
        proof = msgspec.convert(plain, Proof)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadProofError(f"This is not a proof: {error}.") from None
    batch = proof.batch
    if not is_signed(key, plain["batch"]) or batch.state != "closed":
        raise BadProofError("The closing was changed, or signed with another key.")
    yield (
        f"Signature: this key closed batch {batch.batch_id} of {batch.merchant} "
        f"for {batch.period}, at {plain['batch']['closed_at']}."
    )
    if digest(plain["outcomes"]) != batch.outcomes_sha256:
        raise BadProofError("The outcomes are not those that were signed.")
    yield _check_counts(proof)
    yield from _check_trail(proof, audit, key)
    if checksums:
        yield _check_archives(proof, checksums)


def _check_counts(proof: Proof) -> str:
    batch, outcomes = proof.batch, proof.outcomes
    counts = Counts.of(one.outcome for one in outcomes)
    rows = {one.row for one in outcomes}
    if counts != batch.counts or not len(rows) == len(outcomes) == batch.expected:
        raise BadProofError("The outcomes do not add up to the signed counts.")
    _refuse(
        "A duplicate names no original",
        (one for one in outcomes if one.outcome == "duplicate" and not one.original),
    )
    return (
        f"Outcomes: they have the signed digest, and {batch.expected} expected = "
        f"{counts.archived} archived + {counts.duplicate} duplicate + "
        f"{counts.rejected} rejected + {counts.failed} failed."
    )


def _check_trail(
    proof: Proof, audit: Iterable[dict[str, Any]], key: Ed25519PublicKey
) -> Iterator[str]:
    batch = proof.batch
    members = [one for one in proof.outcomes if one.job_id]
    jobs = {one.job_id for one in members}
    count, reached, archives, deletions = 0, False, set(), set()
    try:
        for count, record in enumerate(checked(audit, key), 1):
            job_id, action = str(record.get("job_id")), record.get("action")
            if count == batch.audit_sequence:
                reached = record["hash"] == batch.audit_hash
            elif not reached and job_id in jobs and action == "archived":
                archives.add((job_id, str(record.get("sha256"))))
            elif not reached and job_id in jobs and action == "deleted":
                deletions.add((job_id, str(record.get("epoch"))))
    except BrokenChainError as error:
        raise BadProofError(f"The audit chain is broken. {error}") from None
    if not reached:
        raise BadProofError("The audit chain does not reach the proof's audit hash.")
    yield (
        f"Audit chain: {count} records link up to a signed head, "
        f"and record {batch.audit_sequence} has the proof's audit hash."
    )
    archived = _archived(proof)
    _refuse(
        "No `archived` record has the archive's checksum",
        (one for one in archived if (one.job_id, one.archive_sha256) not in archives),
    )
    _refuse(
        "The job has no `deleted` record",
        (one for one in members if (one.job_id, str(one.epoch)) not in deletions),
    )
    yield (
        f"Audit records: before the closing, {len(archived)} archived members have an `archived` "
        f"record with their checksum, and {len(jobs)} jobs have a `deleted` record."
    )


def _check_archives(proof: Proof, checksums: Checksums) -> str:
    found = [(one, checksums(one)) for one in _archived(proof)]
    _refuse(
        "The archive was changed",
        (one for one, sha256 in found if sha256 not in (None, one.archive_sha256)),
    )
    _refuse("The archive is missing", (one for one, sha256 in found if sha256 is None))
    return f"Archives: {len(found)} files have their checksums."


def _archived(proof: Proof) -> list[MemberOutcome]:
    return [one for one in proof.outcomes if one.outcome == "archived"]


def _refuse(fault: str, members: Iterable[MemberOutcome]) -> None:
    if rows := [f"row {one.row} ({one.referral_id})" for one in members]:
        more = f" and {len(rows) - _NAMED_ROWS} more" if len(rows) > _NAMED_ROWS else ""
        raise BadProofError(f"{fault}: {', '.join(rows[:_NAMED_ROWS])}{more}.")
