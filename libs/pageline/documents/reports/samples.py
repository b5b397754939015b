"""Made-up content for previews, and for trying a brand before it is accepted."""

from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from pageline.documents.reports.model import Subject

RECORD_SUBJECT = Subject(
    merchant="sample",
    job_id="0" * 32,
    revision=1,
    source_sha256=sha256(b"sample").hexdigest(),
    received_at=datetime(2026, 3, 9, 8, 41, tzinfo=UTC),
    referral_id="SAMPLE-0042",
    period="2026-03",
)
REFERRAL_SUBJECT = replace(RECORD_SUBJECT, source_pages=3)
SCAN_SUBJECT = replace(
    REFERRAL_SUBJECT,
    referral_id=None,
    period=None,
    metadata={"invoice_number": "INV-20418", "supplier": "Sample Supplies Ltd"},
)
RECORD: dict[str, Any] = {
    "specialty": "Cardiology",
    "priority": "Routine, within six weeks",
    "patient": {
        "name": "Sample Patient",
        "date_of_birth": "1961-04-17",
        "interpreter_needed": False,
        "allergies": ["Penicillin", "Latex"],
    },
    "reason_for_referral": (
        "Three months of breathlessness on exertion, now after one flight of stairs, with "
        "occasional palpitations at rest. No chest pain or fainting. The resting ECG shows sinus "
        "rhythm. Please assess, and advise on further tests and treatment."
    ),
    "medications": [
        {"name": "Ramipril", "dose_mg": 5, "schedule": "Every morning", "since": "2023-06-01"},
        {"name": "Atorvastatin", "dose_mg": 20, "schedule": "At night", "since": "2024-01-15"},
        {"name": "Metformin", "dose_mg": 500, "schedule": "Twice daily", "since": "2025-09-30"},
    ],
}
