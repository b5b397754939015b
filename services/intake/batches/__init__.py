"""Sealing a batch of referrals, following its members, and closing it."""
