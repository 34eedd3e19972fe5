"""The HTTP server, on loopback."""

from __future__ import annotations

import contextlib
import json
import select
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.kit.scripted_model.script import Hold, Refusal, Scripts, Step
from tests.kit.scripted_model.wires import WIRES

_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


class _Handler(BaseHTTPRequestHandler):
    """Answers one connection."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests kill hosts in mid-request
            super().handle()

    def _send(self, status: int, payload: str, content_type="application/json", headers=()):
        data = payload.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        for name, value in dict(headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def _fail(self, status: int):
        self._refuse(Refusal(status))

    def _refuse(self, refusal: Refusal):
        status = refusal.status
        error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": f"scripted {status}"}
        error |= refusal.error
        if refusal.in_stream:
            event = {"type": "response.failed", "response": {"status": "failed", "error": error}}
            self._stream([f"event: response.failed\ndata: {json.dumps(event)}\n\n"])
        else:
            body = json.dumps({"type": "error", "error": error})
            self._send(status, body, headers=refusal.headers)

    def do_GET(self):
        self._fail(404)

    do_HEAD = do_GET

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        try:
            body = json.loads(raw)
        except ValueError:
            return self._fail(400)
        path = self.path.partition("?")[0]
        self.server.record(path, body)
        if path.endswith("/count_tokens"):
            return self._send(200, json.dumps({"input_tokens": 10}))
        wire = WIRES.get(path.rpartition("/")[2])
        if not wire:
            return self._fail(404)
        step = self.server.scripts.next_step(body)
        if isinstance(step, Refusal):
            return self._refuse(step)
        if isinstance(step, Hold):
            return self._wait(step)
        whole, events = wire(step, body.get("model", "scripted"))
        if body.get("stream"):
            return self._stream(events)
        return self._send(200, json.dumps(whole))

    def _stream(self, events: list[str | Hold]):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        for name, value in self.server.headers.items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(sum(len(e) for e in events if isinstance(e, str))))
        self.end_headers()
        for event in events:
            if isinstance(event, str):
                self.wfile.write(event.encode("ascii"))
            elif not self._wait(event):
                return

    def _wait(self, hold: Hold) -> bool:
        """Return whether the hold was released before the host hung up or the server closed."""
        hold.is_reached = True
        while not hold.released.wait(0.02):
            if self.server.closing.is_set() or select.select([self.connection], [], [], 0)[0]:
                self.close_connection = True
                return False
        return True


class ScriptedModel(ThreadingHTTPServer):
    """The server. `requests` holds {"time", "path", "body"} for every POST, oldest first."""

    daemon_threads = True

    def __init__(self, port: int = 0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port: int = self.server_address[1]
        self.requests: list[dict] = []
        self.scripts = Scripts()
        self.headers: dict = {}
        """For every streamed response. This is how a service tells of its usage limits."""
        self.closing = threading.Event()

    def script(self, *steps: Step | Refusal) -> str:
        """Return the directive that has the model answer with these steps, one to a request."""
        return self.scripts.add(steps)

    def record(self, path: str, body: dict) -> None:
        self.requests.append({"time": time.time(), "path": path, "body": body})

    def start(self) -> ScriptedModel:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def close(self) -> None:
        """Stop a server that was started with start()."""
        self.closing.set()
        self.shutdown()
        self.server_close()

    def __enter__(self) -> ScriptedModel:
        return self.start()

    def __exit__(self, *exc) -> None:
        self.close()
