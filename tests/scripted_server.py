"""A local HTTP server whose answers a test decides, for what no real one does on demand."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text, reason="stop"):
    choice = {"text": text, "finish_reason": reason}
    return 200, {"choices": [choice], "usage": {"completion_tokens": len(text.split())}}


def written(request):
    """Give what a request holds of its own sample, which follows the last heading."""
    return request["prompt"].rpartition("Example in ")[2].partition("\n")[2]


@contextmanager
def serving(answer):
    """`answer` takes a path and a request, and gives a status, a body and perhaps headers."""
    server = SimpleNamespace(requests=[], stopped=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            server.requests.append(request | {"key": self.headers["Authorization"]})
            status, body, *headers = answer(self.path, request)
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            with suppress(ConnectionError):  # The client may have given up.
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data * (self.command != "HEAD"))

        do_GET = do_POST = do_HEAD = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        server.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.stopped.set()
            http.shutdown()
