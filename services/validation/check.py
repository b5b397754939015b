"""What the validation service runs in its child process."""

from pathlib import Path

from pageline.documents.artifacts import read_pages
from pageline.documents.model import Rules
from pageline.documents.reports.records import check_record
from pageline.documents.validation import validate_pages
from pageline.jobs.model import Referral
from pageline.merchants.model import Merchant
from pageline.services.validation.referrals import check_owner


def check_pages(pages_file: Path, page_count: int, rules: Rules) -> None:
    validate_pages(read_pages(pages_file), page_count, rules)


def check_record_of(data: bytes, referral: Referral, merchant: Merchant) -> None:
    check_owner(check_record(data, merchant.record_schema), referral, merchant)
