"""The forms of the names and ids that come from outside."""

import re

from pageline.errors import Reason, RejectError

MERCHANT = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
OPAQUE_ID = re.compile(r"[A-Za-z0-9._:-]{1,128}")
JOB_ID = re.compile(r"[0-9a-f]{32}")
SHA256 = re.compile(r"[0-9a-fA-F]{64}")
PERIOD = re.compile(r"[12][0-9]{3}-(0[1-9]|1[0-2])")
INBOX_KEY = re.compile(r"inbox/(?P<merchant>[a-z0-9_-]{1,63})/[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}")

_FORMS = {
    MERCHANT: "1 to 63 of a-z, 0-9, _ and -, starting with a letter or digit",
    OPAQUE_ID: "1 to 128 of A-Z, a-z, 0-9, ., _, : and -",
    PERIOD: "a real month, as YYYY-MM",
    SHA256: "64 hex digits",
    INBOX_KEY: "inbox/MERCHANT/NAME",
}


def check_identifier(name: str, value: str, form: re.Pattern[str]) -> re.Match[str]:
    if match := form.fullmatch(value):
        return match
    raise RejectError(Reason.INVALID_IDENTIFIER, f"{name} must be {_FORMS[form]}.")
