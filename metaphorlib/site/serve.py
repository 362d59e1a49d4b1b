"""The built site over HTTP, for this machine alone. The playground cannot run in a page opened from disk."""

import sys
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from metaphorlib.errors import MetaphorlibError

_LOOPBACK = "127.0.0.1"


class _Handler(SimpleHTTPRequestHandler):
    # Windows may have it on record that .js is plain text, which a browser refuses to run as a module.
    extensions_map = SimpleHTTPRequestHandler.extensions_map | {".js": "text/javascript"}

    def handle(self) -> None:
        with suppress(ConnectionError):  # A reader may leave in the middle of a download.
            super().handle()

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # so that a rebuilt page shows at once
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def site_server(site: Path, port: int) -> ThreadingHTTPServer:
    """Return a server that is listening for requests for the site's files. Port 0 takes any that is free."""
    if not (site / "index.html").is_file():
        raise MetaphorlibError("This book has not been built. Run `metaphorlib build` first.")
    try:
        return ThreadingHTTPServer((_LOOPBACK, port), partial(_Handler, directory=str(site)))
    except (OSError, OverflowError) as error:
        raise MetaphorlibError(f"Cannot use port {port} ({error}). Choose another with --port.") from None


def serve(site: Path, port: int) -> None:
    """Print the site's address, and serve it until the process is stopped."""
    with site_server(site, port) as server:
        print(f"http://{_LOOPBACK}:{server.server_port}/", flush=True)
        print("The book is at that address, on this machine only. Ctrl-C stops it.", file=sys.stderr)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
