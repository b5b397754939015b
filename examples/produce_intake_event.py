"""Put a file in a folder store's inbox, send its intake event, and print the receipt.

Usage, with the variables of client.env set: produce_intake_event.py MERCHANT FILE
"""

import hashlib
import io
import json
import os
import sys
import time
import uuid
from pathlib import Path

import fastavro
from confluent_kafka import Consumer, KafkaException, Producer
from fastavro.schema import fingerprint, to_parsing_canonical_form

SCHEMAS = Path(__file__).resolve().parent.parent / "schemas"
WAIT_SECONDS = 60


def header(schema: dict) -> bytes:
    # fastavro's hex digits are already little-endian. Do not reverse them.
    mark = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    return b"\xc3\x01" + bytes.fromhex(mark)


def write_to_inbox(merchant: str, document: bytes) -> str:
    """Returns the object's key. The name is random, because it goes on a topic."""
    inbox = os.environ["PAGELINE_INBOX"]
    if inbox.startswith("s3://"):
        sys.exit("This example needs a folder store. For S3, see docs/upstream.md.")
    folder, name = Path(inbox, merchant), uuid.uuid4().hex
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{name}"
    with partial.open("xb") as file:
        file.write(document)
        file.flush()
        os.fsync(file.fileno())
    partial.rename(folder / name)
    descriptor = os.open(folder, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)
    return f"inbox/{merchant}/{name}"


def send(event: dict) -> None:
    schema = json.loads((SCHEMAS / "intake-event.v1.avsc").read_bytes())
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, event)

    def check(error: object, _: object) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer(
        {
            "bootstrap.servers": os.environ["PAGELINE_KAFKA"],
            "enable.idempotence": True,
            "delivery.timeout.ms": 1000 * WAIT_SECONDS,
        }
    )
    value = header(schema) + body.getvalue()
    producer.produce("pageline.intake", value, event["merchant"], on_delivery=check)
    producer.flush()


def await_receipt(event: dict) -> dict:
    schemas = [json.loads(path.read_bytes()) for path in SCHEMAS.glob("receipt.v*.avsc")]
    by_header = {header(schema): schema for schema in schemas}
    key = f"{event['merchant']}/{event['event_id']}".encode()
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["PAGELINE_KAFKA"],
            "group.id": f"example-{uuid.uuid4()}",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
        }
    )
    consumer.subscribe(["pageline.receipts"])
    deadline = time.monotonic() + WAIT_SECONDS
    try:
        while time.monotonic() < deadline:
            record = consumer.poll(1)
            if record is not None and record.key() == key:
                value = record.value()
                return fastavro.schemaless_reader(io.BytesIO(value[10:]), by_header[value[:10]])
    finally:
        consumer.close()
    sys.exit(f"No receipt for {event['event_id']} in {WAIT_SECONDS} s.")


def main(merchant: str, file: str) -> None:
    document = Path(file).read_bytes()
    event = {
        "event_id": str(uuid.uuid4()),
        "merchant": merchant,
        "object_key": write_to_inbox(merchant, document),
        "sha256": hashlib.sha256(document).hexdigest(),
    }
    send(event)
    receipt = await_receipt(event)
    print(receipt["outcome"], receipt["job_id"] or receipt["reason"])
    sys.exit(receipt["outcome"] == "refused")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
