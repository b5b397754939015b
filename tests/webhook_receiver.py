"""A merchant's endpoint on loopback, which checks signatures with the reference library."""

import json
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook, WebhookVerificationError


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def event(self):
        return json.loads(self.body)

    def is_signed_by(self, secret):
        with suppress(WebhookVerificationError):
            return bool(Webhook(secret).verify(self.body, self.headers))
        return False


class Receiver(ThreadingHTTPServer):
    """`answer` is a status, bytes to send before it goes silent, or None to never answer."""

    def __init__(self, answer=204, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.posts, self.closing = answer, [], threading.Event()
        self.marker = secrets.token_hex(8)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key={self.marker}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def of(self, kind):
        return [post for post in self.posts if post.event["type"] == kind]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        answer, body = self.server.answer, self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(Post(self.path, dict(self.headers), body))
        with suppress(OSError):
            if isinstance(answer, int):
                self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: 0\r\n\r\n" % answer)
            else:
                self.wfile.write(answer or b"")
                self.server.closing.wait()
