"""A web site on loopback whose pages a test sets, and which keeps the requests that it got."""

import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Page:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/html; charset=utf-8"})


@dataclass
class Visit:
    method: str
    path: str
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)


class Site:
    """`site.pages["/path"]` is text, bytes, a `Page`, or a function from a `Visit` to one of those."""

    def __init__(self):
        self.pages, self.visits = {}, []
        self.asked = lambda: 501  # gives the status for OPTIONS, which is no visit
        site = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                site.visits.append(visit := Visit(self.command, self.path, self.headers, body))
                page = site.pages.get(self.path.partition("?")[0], Page("Not found", 404))
                page = page(visit) if callable(page) else page
                page = page if isinstance(page, Page) else Page(page)
                data = page.body.encode() if isinstance(page.body, str) else page.body
                self.send_response(page.status)
                for name, value in ({"content-length": len(data)} | page.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_HEAD = answer

            def do_OPTIONS(self):
                self.send_error(site.asked())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # a client that hangs up is no fault
        self.port = self.server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def channel(self, name="phone"):
        """An Apprise URL whose messages `pushes` gives back."""
        self.pages[f"/{name}"] = "{}"
        return f"json://127.0.0.1:{self.port}/{name}"

    def pushes(self, name="phone"):
        return [visit.json() for visit in self.visits if visit.path == f"/{name}"]
