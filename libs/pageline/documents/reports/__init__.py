"""Branded reports: a JSON record as a PDF, or a cover in front of a searchable PDF."""
