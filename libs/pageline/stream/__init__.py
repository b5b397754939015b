"""Stream code: all that talks to Kafka."""
