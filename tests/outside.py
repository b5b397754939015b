"""An outside system's view: confluent-kafka, fastavro and schemas/, and no Pageline code."""

import io
import json
import time
import uuid
from pathlib import Path

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from fastavro.schema import fingerprint, to_parsing_canonical_form

SCHEMAS = {
    path.name: json.loads(path.read_text())
    for path in (Path(__file__).parent.parent / "schemas").glob("*.avsc")
}
QUIET = {"log_level": 0, "broker.address.family": "v4"}


def header(schema):
    return b"\xc3\x01" + bytes.fromhex(
        fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    )


BY_HEADER = {header(schema): fastavro.parse_schema(schema) for schema in SCHEMAS.values()}


def encode_event(event):
    schema, body = SCHEMAS["intake-event.v1.avsc"], io.BytesIO()
    fastavro.schemaless_writer(body, schema, event)
    return header(schema) + body.getvalue()


def decode(value):
    return fastavro.schemaless_reader(io.BytesIO(value[10:]), BY_HEADER[value[:10]])


def produce(kafka, topic, value, *, key=None, compression="none", partition=-1, headers=None):
    """Returns the record's partition and offset."""
    producer = Producer({"bootstrap.servers": kafka, "compression.type": compression, **QUIET})
    reports = []
    producer.produce(
        topic,
        value,
        key,
        partition,
        headers=headers,
        on_delivery=lambda *report: reports.append(report),
    )
    assert producer.flush(60) == 0
    ((error, record),) = reports
    assert error is None
    return record.partition(), record.offset()


def read_records(kafka, topic):
    """All that is committed on the topic now."""
    consumer = Consumer(
        {
            "bootstrap.servers": kafka,
            "group.id": str(uuid.uuid4()),
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            **QUIET,
        }
    )
    try:
        unread = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        records, deadline = [], time.monotonic() + 120
        while unread:
            assert time.monotonic() < deadline
            if (record := consumer.poll(1)) is None:
                continue
            if record.error() is None:
                records.append(record)
            elif record.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(record.partition())
        return records
    finally:
        consumer.close()


def read(kafka, topic, **wanted):
    events = (decode(record.value()) for record in read_records(kafka, topic))
    return [event for event in events if wanted.items() <= event.items()]


def eventually(find, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found
