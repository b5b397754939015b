"""Batches of referrals, and the proof that one is complete."""
