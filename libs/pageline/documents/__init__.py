"""Document code: plain functions over files and values, with no Kafka and no object store."""
