"""Traces, metrics and health checks. They carry ids, codes and numbers, and never content."""
