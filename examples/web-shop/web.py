"""The little that both services need: routes, JSON and a database."""

import json
import os
import queue
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg

ROUTES = []
IDLE = queue.SimpleQueue()


class Refusal(Exception):
    pass


def route(method, pattern):
    return lambda function: ROUTES.append((method, re.compile(pattern), function)) or function


def sql(statement, *values):
    try:
        connection = IDLE.get_nowait()
    except queue.Empty:
        url = os.environ["DATABASE_URL"]
        connection = psycopg.connect(url, autocommit=True, row_factory=psycopg.rows.dict_row)
    try:
        cursor = connection.execute(statement, values)
    except psycopg.OperationalError:
        while not IDLE.empty():
            IDLE.get().close()
        raise Refusal(503, "the database is away") from None
    rows = cursor.fetchall() if cursor.description else []
    IDLE.put(connection)
    return rows


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self):
        self.data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, body = self.dispatch()
        except Refusal as refusal:
            status, body = refusal.args[0], {"error": refusal.args[1]}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def dispatch(self):
        for method, pattern, function in ROUTES:
            found = pattern.fullmatch(self.path.partition("?")[0])
            if found and method == self.command:
                return function(self, *map(int, found.groups()))
        raise Refusal(404, "no such thing")

    def field(self, name):
        try:
            return json.loads(self.data)[name]
        except (ValueError, KeyError, TypeError):
            raise Refusal(400, f"{name} is missing") from None

    def number(self, name, most):
        value = self.field(name)
        if type(value) is not int or not 1 <= value <= most:
            raise Refusal(400, f"{name} must be from 1 to {most}")
        return value

    def word(self, name):
        value = self.field(name)
        if not isinstance(value, str) or not re.fullmatch(r"[a-z0-9-]{1,40}", value):
            raise Refusal(400, f"{name} must be a short word")
        return value


def serve():
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
