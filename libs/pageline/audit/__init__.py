"""The audit trail: one hash chain for each merchant, with a signed head."""
