"""Merchants and their tokens, which live in the config topic."""
