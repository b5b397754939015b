"""Proofs that are well signed and still untrue, which no running service would make."""

import csv
import io
import json
import random

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from pageline.audit.chain import linked
from pageline.audit.export import read_lines, write_csv
from pageline.audit.model import AuditRecord, Head
from pageline.audit.signing import digest, sign
from pageline.batches.model import Batch, Counts, MemberOutcome, Proof
from pageline.batches.proof import BadProofError, check_proof
from pageline.jobs.model import now

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
MEMBER = MemberOutcome(2, "archived", "A", "source", "job", epoch=1, archive_sha256="pdf")
ARCHIVED = {"action": "archived", "job_id": "job", "epoch": 1, "sha256": "pdf"}
DELETED = {"action": "deleted", "job_id": "job", "epoch": 1}
CLOSED = {"action": "batch_closed"}


def signed(statement):
    return replace(statement, signature=sign(KEY, statement))


def make(trail=(ARCHIVED, DELETED, CLOSED), member=MEMBER, **changes):
    chain, last = [], None
    for fields in trail:
        chain.append(last := linked(AuditRecord("m", now(), actor="pageline", **fields), last))
    closing = chain[trail.index(CLOSED)]
    batch = Batch("m", "b", "2030-01", "closed", 1, "members", now(), now())
    batch = replace(batch, counts=Counts.of([member.outcome]), outcomes_sha256=digest([member]))
    batch = replace(batch, audit_sequence=closing.sequence, audit_hash=closing.hash)
    lines = [*chain[:-1], signed(last), signed(Head("m", last.sequence, last.hash, now()))]
    proof = Proof(signed(replace(batch, **changes)), [member])
    return msgspec.json.encode(proof), msgspec.json.Encoder().encode_lines(lines)


def check(document, export, checksum="pdf"):
    lines = read_lines(io.BytesIO(export))
    return list(check_proof(document, lines, KEY.public_key(), lambda _: checksum))


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"trail": (DELETED, CLOSED)}, "No `archived` record"),
        ({"trail": (ARCHIVED | {"sha256": "other"}, DELETED, CLOSED)}, "No `archived` record"),
        ({"trail": (ARCHIVED, DELETED | {"epoch": 2}, CLOSED)}, "no `deleted` record: row 2"),
        ({"trail": (ARCHIVED, CLOSED, DELETED)}, "no `deleted` record"),
        ({"audit_hash": "other"}, "does not reach"),
        ({"audit_sequence": 4}, "does not reach"),
        ({"expected": 2}, "do not add up"),
        ({"counts": Counts(failed=1)}, "do not add up"),
        ({"member": replace(MEMBER, outcome="duplicate")}, "names no original"),
    ],
)
def test_a_signature_alone_proves_nothing(changes, fault):
    with pytest.raises(BadProofError, match=fault):
        check(*make(**changes))


def test_a_missing_archive_or_a_shortened_export_fails():
    document, export = make()
    assert len(check(document, export)) == 5

    with pytest.raises(BadProofError, match="missing: row 2"):
        check(document, export, checksum=None)
    lines = export.splitlines(keepends=True)
    for number in range(len(lines)):
        with pytest.raises(BadProofError, match="chain is broken"):
            check(document, b"".join(lines[:number] + lines[number + 1 :]))


def test_any_changed_byte_fails():
    chance, files = random.Random(1), make()
    for _ in range(1000):
        changed = [bytearray(file) for file in files]
        file = chance.choice(changed)
        file[chance.randrange(len(file) - 1)] ^= 1 << chance.randrange(8)

        with pytest.raises(BadProofError):
            check(*map(bytes, changed))


def test_a_csv_export_stays_text_in_a_spreadsheet():
    values, file = ["=1+1", "-a", "@a", "\t=1", "123e45", "2030-01"], io.StringIO()
    head = json.loads(make()[1].splitlines()[-1])

    write_csv([*({"reason": value, "count": 3} for value in values), head], file)

    rows = list(csv.DictReader(io.StringIO(file.getvalue())))
    assert [(row["reason"], row["count"]) for row in rows] == [(f"'{v}", "3") for v in values]
