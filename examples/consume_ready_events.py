"""Follow the ready events, and fetch and check each job's text. Ctrl-C stops it.

Usage, with the variables of client.env set: consume_ready_events.py MERCHANT
"""

import hashlib
import io
import json
import os
import sys
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import fastavro
from confluent_kafka import Consumer, KafkaException
from fastavro.schema import fingerprint, to_parsing_canonical_form

SCHEMAS = Path(__file__).resolve().parent.parent / "schemas"
# The token and the text must not pass through a proxy that the shell happens to name.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def header(schema: dict) -> bytes:
    # fastavro's hex digits are already little-endian. Do not reverse them.
    mark = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    return b"\xc3\x01" + bytes.fromhex(mark)


def fetch(artifact: dict) -> bytes:
    request = urllib.request.Request(
        os.environ["PAGELINE_URL"] + artifact["path"],
        headers={"Authorization": f"Bearer {os.environ['PAGELINE_TOKEN']}"},
    )
    with HTTP.open(request, timeout=60) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != artifact["sha256"]:
        sys.exit(f"{artifact['path']} did not have its checksum.")
    return content


def index(event: dict) -> None:
    """A real indexer upserts here, by merchant, job id and revision."""
    artifacts = {artifact["name"]: artifact for artifact in event["artifacts"]}
    words = len(fetch(artifacts["text"]).decode().split())
    print(f"{event['job_id']} revision {event['revision']}: {words} words", flush=True)


def main(merchant: str) -> None:
    schemas = [json.loads(path.read_bytes()) for path in SCHEMAS.glob("ready-event.v*.avsc")]
    by_header = {header(schema): schema for schema in schemas}
    options = {
        "bootstrap.servers": os.environ["PAGELINE_KAFKA"],
        "group.id": f"example-indexer-{merchant}",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
    }
    with closing(Consumer(options)) as consumer, suppress(KeyboardInterrupt):
        consumer.subscribe(["pageline.ready"])
        while True:
            if (record := consumer.poll(1)) is None:
                continue
            if record.error():
                raise KafkaException(record.error())
            value = record.value()
            if (schema := by_header.get(value[:10])) is None:
                sys.exit("An event has an unknown fingerprint. Update schemas/.")
            event = fastavro.schemaless_reader(io.BytesIO(value[10:]), schema)
            if event["merchant"] == merchant:
                index(event)
            consumer.commit(record, asynchronous=False)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
