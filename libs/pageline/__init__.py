"""Pageline: scans in, searchable text out, exactly once."""
