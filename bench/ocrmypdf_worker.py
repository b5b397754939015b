"""One warm OCRmyPDF process. It runs in OCRmyPDF's own environment, and takes a call a line."""

import json
import logging
import os
import sys
from importlib import import_module

if __name__ == "__main__":
    logging.disable()
    ocr = import_module("ocrmypdf").ocr
    for line in sys.stdin:
        source, target, options = json.loads(line)
        before = sum(os.times()[:4])
        try:
            ocr(source, target, progress_bar=False, **options)
            cpu_seconds = sum(os.times()[:4]) - before
        except Exception:
            cpu_seconds = -1
        print(cpu_seconds, flush=True)
