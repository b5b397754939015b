"""The services. Each is a folder whose service.py has `run(runtime)`. None imports another."""

SERVICES = ("intake", "preprocessing", "ocr", "validation", "publisher", "ledger", "cleanup")
