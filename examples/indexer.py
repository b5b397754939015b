"""A search index on SQLite FTS5 that uses only the contract in docs/indexers.md.

`follow` reads PAGELINE_KAFKA, PAGELINE_URL and PAGELINE_TOKEN (an index token). Run one at a time
on a file. To rebuild the index, delete the file.
"""

import argparse
import hashlib
import http.client
import io
import json
import os
import sqlite3
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import fastavro
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from fastavro.schema import fingerprint, to_parsing_canonical_form

TOPIC = (os.environ.get("PAGELINE_TOPIC_PREFIX") or "pageline.") + "ready"
SCHEMAS = Path(__file__).resolve().parent.parent / "schemas"
RETRY_SECONDS = 30
# The token and the text must not pass through a proxy that the shell happens to name.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LAYOUT = """
PRAGMA secure_delete = ON;  -- freed pages are overwritten
PRAGMA temp_store = MEMORY;
CREATE TABLE IF NOT EXISTS offsets (partition INTEGER PRIMARY KEY, next INTEGER);
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY, merchant, job_id, revision, path, sha256,
    fetch_at,  -- null once the text is indexed
    UNIQUE (merchant, job_id)
);
CREATE INDEX IF NOT EXISTS unfetched ON jobs (fetch_at) WHERE fetch_at NOT NULL;
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(text);  -- its rowid is the id in jobs
UPDATE jobs SET fetch_at = 0 WHERE fetch_at NOT NULL;
"""


def load_schemas() -> dict[bytes, dict]:
    """By fingerprint. fastavro's hex digits are already little-endian."""
    schemas = [json.loads(path.read_bytes()) for path in SCHEMAS.glob("ready-event.v*.avsc")]
    return {
        bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")): schema
        for schema in schemas
    }


def decode(record: Message, schemas: dict[bytes, dict]) -> dict:
    value = record.value() or b""
    if named := dict(record.headers() or ()).get("pageline-schema"):  # Confluent framing
        mark, body = bytes.fromhex(named.decode().partition(":")[2]), value[5:]
    else:
        mark, body = value[2:10], value[10:]
    if mark not in schemas:
        place = f"partition {record.partition()}, offset {record.offset()}"
        sys.exit(f"The event at {place} has an unknown fingerprint. Update schemas/.")
    return fastavro.schemaless_reader(io.BytesIO(body), schemas[mark])


def apply(index: sqlite3.Connection, event: dict) -> int:
    """Each event replaces all that is known of its job. Returns how many texts that removed."""
    key, job = (event["merchant"], event["job_id"]), "jobs WHERE merchant = ? AND job_id = ?"
    removed = index.execute(f"DELETE FROM texts WHERE rowid = (SELECT id FROM {job})", key).rowcount
    index.execute(f"DELETE FROM {job}", key)
    # A deletion has no artifacts, and a referral may have no text.
    if text := next((one for one in event["artifacts"] if one["name"] == "text"), None):
        wanted = (*key, event["revision"], text["path"], text["sha256"])
        index.execute("INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, 0)", wanted)
    return removed


def fetch(path: str) -> tuple[int, bytes]:
    """The status, which is 0 when there was no whole answer, and the body."""
    request = urllib.request.Request(
        os.environ["PAGELINE_URL"].rstrip("/") + path,
        headers={"Authorization": f"Bearer {os.environ['PAGELINE_TOKEN']}"},
    )
    try:
        with HTTP.open(request, timeout=30) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, b""
    except (OSError, http.client.HTTPException):
        return 0, b""


def fetch_next(index: sqlite3.Connection) -> bool:
    """Index one text that is due, and say whether there was one."""
    query = "SELECT id, path, sha256 FROM jobs WHERE fetch_at <= ? ORDER BY fetch_at LIMIT 1"
    if not (due := index.execute(query, [time.time()]).fetchone()):
        return False
    row, path, sha256 = due
    status, body = fetch(path)
    with index:
        if status == 200 and hashlib.sha256(body).hexdigest() == sha256:
            index.execute("INSERT INTO texts (rowid, text) VALUES (?, ?)", (row, body.decode()))
            index.execute("UPDATE jobs SET fetch_at = NULL WHERE id = ?", [row])
        elif status == 410:
            index.execute("DELETE FROM jobs WHERE id = ?", [row])
        elif status == 401:
            sys.exit("The API does not accept PAGELINE_TOKEN.")
        else:
            cause = {0: "no answer", 200: "wrong checksum"}.get(status, f"HTTP {status}")
            print(f"{path} must wait: {cause}.", file=sys.stderr)
            later = time.time() + RETRY_SECONDS
            index.execute("UPDATE jobs SET fetch_at = ? WHERE id = ?", (later, row))
    return True


def connect(index: sqlite3.Connection) -> Consumer:
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["PAGELINE_KAFKA"],
            "isolation.level": "read_committed",
            "group.id": "example-indexer",  # The client wants one. The offsets are in SQLite.
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 100,
        }
    )
    if not (numbers := consumer.list_topics(TOPIC, timeout=30).topics[TOPIC].partitions):
        sys.exit(f"PAGELINE_KAFKA has no topic {TOPIC}.")
    offsets = dict(index.execute("SELECT partition, next FROM offsets"))
    consumer.assign([TopicPartition(TOPIC, n, offsets.get(n, OFFSET_BEGINNING)) for n in numbers])
    return consumer


def follow(index: sqlite3.Connection, merchants: list[str] | None, once: bool) -> None:
    schemas, fetched = load_schemas(), False
    with closing(connect(index)) as consumer:
        behind = {place.partition for place in consumer.assignment()}
        while behind or fetched or not once:
            records, removed = consumer.consume(1000, 0 if fetched else 0.2), 0
            with index:  # The events and their offsets: all or nothing.
                for record in records:
                    if not (error := record.error()):
                        event = decode(record, schemas)
                        if not merchants or event["merchant"] in merchants:
                            removed += apply(index, event)
                        position = record.partition(), record.offset() + 1
                        index.execute("REPLACE INTO offsets VALUES (?, ?)", position)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        behind.discard(record.partition())
                    else:
                        raise KafkaException(error)
                if removed:  # FTS5 keeps a deleted text's words until its segments are merged.
                    index.execute("INSERT INTO texts (texts) VALUES ('optimize')")
            # Catching up first means that a rebuild fetches no text that is already replaced.
            fetched = not behind and fetch_next(index)
    if waiting := index.execute("SELECT count(*) FROM jobs WHERE fetch_at NOT NULL").fetchone()[0]:
        sys.exit(f"Texts not indexed yet: {waiting}. The next run tries them again.")


def search(index: sqlite3.Connection, words: list[str], merchants: list[str] | None) -> None:
    # In quotes, a word is never FTS5 syntax.
    query = " ".join('"' + word.replace('"', '""') + '"' for word in " ".join(words).split())
    rows = index.execute(
        "SELECT merchant, job_id, revision, snippet(texts, 0, '[', ']', '...', 12) FROM texts"
        " JOIN jobs ON id = texts.rowid WHERE texts MATCH ?1"
        " AND (?2 = 'null' OR merchant IN (SELECT value FROM json_each(?2)))"
        " ORDER BY rank LIMIT 20",
        (query or '""', json.dumps(merchants)),
    )
    for merchant, job_id, revision, snippet in rows:
        shown = "".join(one if one.isprintable() else " " for one in snippet)
        print(f"{merchant}/{job_id} revision {revision}: {' '.join(shown.split())}")


def main() -> None:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("file", type=Path, help="the index")
    shared.add_argument("--merchant", action="append", help="only this merchant; may be repeated")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    following = commands.add_parser("follow", parents=[shared], help="keep the index up to date")
    following.add_argument("--once", action="store_true", help="stop when it has caught up")
    searching = commands.add_parser("search", parents=[shared], help="the best 20 with all words")
    searching.add_argument("words", nargs="+")
    given = parser.parse_args()
    if given.command == "search" and not given.file.is_file():
        parser.error(f"There is no index at {given.file}. Run follow first.")
    unset = {"PAGELINE_KAFKA", "PAGELINE_URL", "PAGELINE_TOKEN"} - os.environ.keys()
    if given.command == "follow" and unset:
        parser.error(f"Set {', '.join(sorted(unset))}.")
    if given.command == "follow" and not os.environ["PAGELINE_TOKEN"].isprintable():
        parser.error("PAGELINE_TOKEN must hold the token alone.")  # A traceback would show it.
    os.umask(0o077)
    with closing(sqlite3.connect(given.file, timeout=60)) as index, suppress(KeyboardInterrupt):
        if given.command == "search":
            search(index, given.words, given.merchant)
        else:
            index.executescript(LAYOUT)
            follow(index, given.merchant, given.once)


if __name__ == "__main__":
    main()
