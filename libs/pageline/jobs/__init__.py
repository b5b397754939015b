"""Jobs and the messages about them, as plain values. Each message has a schema in schemas/."""
