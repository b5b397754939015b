"""A loopback server that speaks the part of Confluent's REST API that serializers use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

USER, PASSWORD = "pageline", "p:ss wörd"
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        posted = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = [unquote(part) for part in urlsplit(self.path).path.strip("/").split("/")]
        status, answer = self.server.answer(path, posted, self.headers.get("Authorization"))
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


class RegistryServer(ThreadingHTTPServer):
    """While `fault` holds a status and a body, every request gets those."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.fault, self.requests = [], {}, None, 0
        self.settings = {
            "schema_registry": self.url,
            "schema_registry_user": USER,
            "schema_registry_password": PASSWORD,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        self.client = SchemaRegistryClient({"url": self.url, "basic.auth.user.info": "other:other"})
        return self

    def __exit__(self, *details):
        self.client.__exit__(*details)
        self.shutdown()
        self.server_close()

    def answer(self, path, posted, authorization):
        self.requests += 1
        known = (f"{USER}:{PASSWORD}", "other:other")
        if authorization not in [
            f"Basic {base64.b64encode(one.encode()).decode()}" for one in known
        ]:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if self.fault:
            return self.fault
        match path:
            case ["subjects", subject, "versions"] if posted:
                return 200, self.add(subject, json.loads(posted))
            case ["subjects", subject, "versions", number]:
                return 200, self.subjects[subject][int(number) - 1]
            case ["schemas", "ids" | "guids", wanted]:
                found = [one for one in self.schemas if wanted in (str(one["id"]), one["guid"])]
                return (200, found[0]) if found else (404, {"error_code": 40403, "message": "No"})
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def add(self, subject, posted):
        same = (one for one in self.schemas if one["schema"] == posted["schema"])
        if not (entry := next(same, None)):
            entry = posted | {"id": 300 + len(self.schemas), "guid": str(uuid.uuid4())}
            self.schemas.append(entry)
        self.subjects.setdefault(subject, []).append(entry)
        return entry

    def serialize(self, schema, event, *, in_header=False):
        """The value and the headers that Confluent's own serializer gives an intake event."""
        placing = header_schema_id_serializer if in_header else prefix_schema_id_serializer
        options = BY_TOPIC | {"schema.id.serializer": placing}
        serializer = AvroSerializer(self.client, json.dumps(schema), conf=options)
        context = SerializationContext("pageline.intake", MessageField.VALUE, [])
        return serializer(event, context), context.headers

    def deserialize(self, record):
        context = SerializationContext(record.topic(), MessageField.VALUE, record.headers())
        return AvroDeserializer(self.client, conf=BY_TOPIC)(record.value(), context)


# An upstream's own schema: no optional field, another order, and a field that Pageline lacks.
UPSTREAM_SCHEMA = {
    "type": "record",
    "name": "IntakeEvent",
    "namespace": "org.example",
    "fields": [
        {"name": name, "type": "string"}
        for name in ("ward", "merchant", "event_id", "sha256", "object_key")
    ],
}
