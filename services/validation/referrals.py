"""Whether a merchant may archive this referral."""

from collections.abc import Mapping

from pageline.errors import Reason, RejectError
from pageline.jobs.model import Referral
from pageline.merchants.model import Merchant


def check_referral(referral: Referral, merchant: Merchant) -> None:
    if not referral.referral_id.startswith(merchant.referral_prefix or ""):
        raise RejectError(Reason.NOT_OWNER, "the referral id lacks the merchant's prefix")
    period = referral.period
    if not (merchant.first_period or period) <= period <= (merchant.last_period or period):
        raise RejectError(Reason.PERIOD_NOT_ALLOWED, "the merchant does not allow this period")


def check_owner(record: Mapping[str, object], referral: Referral, merchant: Merchant) -> None:
    """A record that says whose it is must not be filed under another's name."""
    for field, own in (("organisation_id", merchant.name), ("referral_id", referral.referral_id)):
        if record.get(field) is not None and str(record[field]) != own:
            raise RejectError(Reason.NOT_OWNER, f"the record has another {field}")
