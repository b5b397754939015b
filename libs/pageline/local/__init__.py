"""The whole stack on one machine: a Kafka broker and the services, as supervised processes."""
