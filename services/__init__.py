"""The services. Each is a folder whose service.py has `run(runtime)`. None imports another."""

SERVICES = (
    "intake",
    "preprocessing",
    "ocr",
    "validation",
    "publisher",
    "ledger",
    "cleanup",
    "notifier",
    "monitor",
)
OPTIONAL_SERVICES = ("monitor",)
"""Nothing depends on these being up."""
