"""Serves the pages on loopback."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from werkzeug.serving import WSGIRequestHandler, make_server

from progsmith.arguments import checked
from progsmith.dashboard.app import create_app
from progsmith.dashboard.catalog import Catalog
from progsmith.errors import SettingsError

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


class _QuietHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        logger.debug(message, *args)


@checked
@contextmanager
def serving(
    work_dir: str | Path, port: int = 0, sample_folders: Sequence[str | Path] = ()
) -> Iterator[str]:
    """Serve the dashboard from a thread, and yield its URL. Port 0 is any that is free."""
    with Catalog(Path(work_dir), list(map(Path, sample_folders))) as catalog:
        # Left to bind its own socket, Werkzeug would end the process if the port is taken.
        with _listening(port) as listener:
            port, app = listener.getsockname()[1], create_app(catalog)
            server = make_server(
                LOOPBACK, port, app, True, request_handler=_QuietHandler, fd=listener.fileno()
            )
        thread = threading.Thread(target=server.serve_forever, args=[0.1], daemon=True)
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{port}/"
        finally:
            server.shutdown()
            thread.join()


def _listening(port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise SettingsError(f"a port is a number from 0 to 65535, not {port}")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise SettingsError(f"cannot serve on port {port}: {reason}; choose another") from None
