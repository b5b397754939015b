"""What intake and the notifier share about merchants' endpoints."""
