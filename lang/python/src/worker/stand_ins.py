# mypy: ignore-errors
"""The stand-ins for outside calls. Guards get these functions word for word, so each imports for itself.

A `fake_*` function gives the attributes to patch. guards/outside.rs cuts this file at its blank lines.
"""


def replying(replies, sent):
    """Make a function that notes a call and gives its reply. The last reply repeats."""
    import json

    def call(what, failure, timeout):
        reply = replies[min(len(sent), len(replies) - 1)]
        sent.append(what)
        if reply in ("failure", "timeout"):
            raise failure if reply == "failure" else timeout
        status, body = reply
        return status, (body if isinstance(body, str) else json.dumps(body)).encode()

    return call


def http_request(method, url, headers, body):
    """Describe a request, without the headers that a library adds by itself."""
    import json

    usual = ("accept", "connection", "content-", "host", "user-agent")
    headers = {name.lower(): value for name, value in headers.items()}
    own = {name: headers[name] for name in headers if not name.startswith(usual)}
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    try:
        content = {"json": json.loads(body)}
    except (TypeError, ValueError):
        content = {"body": body} if body else {}
    return {"method": method, "url": url, **({"headers": own} if own else {}), **content}


def fake_requests(call):
    import http.client
    import io

    import requests
    import urllib3

    def send(adapter, request, *_, **__):
        what = http_request(request.method, request.url, request.headers, request.body)
        failure = requests.ConnectionError("refused", request=request)
        status, body = call(what, failure, requests.ReadTimeout(request=request))
        raw = urllib3.HTTPResponse(
            io.BytesIO(body),
            {"Content-Type": "application/json"},
            status,
            reason=http.client.responses.get(status),
            preload_content=False,
        )
        return adapter.build_response(request, raw)

    # Or else it would read this machine's proxies and .netrc.
    never = property(lambda _: False, lambda *_: None)
    return {requests.adapters.HTTPAdapter: {"send": send}, requests.Session: {"trust_env": never}}


def fake_httpx(call):
    import httpx

    def handle(_, request):
        if request.url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol("not HTTP")
        what = http_request(request.method, str(request.url), request.headers, request.read())
        status, body = call(what, httpx.ConnectError("refused"), httpx.ReadTimeout("timed out"))
        headers = {"Content-Type": "application/json"}
        return httpx.Response(status, headers=headers, stream=httpx.ByteStream(body))

    async def handle_async(transport, request):
        await request.aread()
        return handle(transport, request)

    return {
        httpx.HTTPTransport: {"handle_request": handle},
        httpx.AsyncHTTPTransport: {"handle_async_request": handle_async},
    }


def fake_urllib(call):
    import http.client
    import io
    import socket
    import types
    from urllib.error import URLError
    from urllib.request import AbstractHTTPHandler

    def do_open(_, __, request, **___):
        headers = dict(request.header_items())
        what = http_request(request.get_method(), request.full_url, headers, request.data)
        failure = URLError(ConnectionRefusedError())
        status, body = call(what, failure, socket.timeout("timed out"))
        head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\n\r\n"
        stream = io.BytesIO(head.encode() + body)
        response = http.client.HTTPResponse(types.SimpleNamespace(makefile=lambda _: stream))
        response.begin()
        response.url, response.msg = request.full_url, response.reason
        return response

    return {AbstractHTTPHandler: {"do_open": do_open}}


def fake_smtplib(call):
    import smtplib

    def connect(_, host="", port=0, *__, **___):
        failure = smtplib.SMTPConnectError(421, b"not available")
        call({"host": host, "port": port}, failure, smtplib.SMTPServerDisconnected("timed out"))
        return 220, b"ready"

    def start(*args, **kwargs):
        connect(*args, **kwargs)

    def sendmail(_, from_addr, to_addrs, msg, *__, **___):
        text = msg.decode(errors="replace") if isinstance(msg, bytes) else msg
        what = {"from": from_addr, "to": to_addrs, "message": text}
        call(what, smtplib.SMTPDataError(451, b"try later"), smtplib.SMTPServerDisconnected("timed out"))
        return {}

    chat = dict.fromkeys(["ehlo", "helo", "starttls", "login", "noop", "rset"], lambda *_, **__: (250, b"ok"))
    plain = {"__init__": start, "connect": connect, "sendmail": sendmail, "docmd": lambda *_: (221, b"bye")}
    return {smtplib.SMTP: {**chat, **plain, "esmtp_features": {}}, smtplib.SMTP_SSL: {"__init__": start}}


def fake_django_mail(call):
    import smtplib

    from django.core.mail import EmailMessage

    def send(mail, fail_silently=False):
        if not mail.recipients():
            return 0
        what = {"from": mail.from_email, "to": mail.recipients(), "subject": str(mail.subject), "body": str(mail.body)}
        try:
            call(what, smtplib.SMTPDataError(451, b"try later"), smtplib.SMTPServerDisconnected("timed out"))
        except smtplib.SMTPException:
            if fail_silently or getattr(mail.connection, "fail_silently", False):
                return 0
            raise
        return 1

    return {EmailMessage: {"send": send}}


def fake_celery(call):
    from celery import Celery, Task
    from celery.result import EagerResult
    from kombu.exceptions import OperationalError

    def send_task(_, name, args=None, kwargs=None, *__, **options):
        what = {"task": name, "args": list(args or ()), "kwargs": dict(kwargs or {})}
        what.update({key: options[key] for key in ("countdown", "eta", "queue") if options.get(key)})
        call(what, OperationalError("refused"), OperationalError("timed out"))
        return EagerResult("task-1", None, "PENDING")

    def apply_async(task, args=None, kwargs=None, *_, **options):
        if task.typing and hasattr(task, "__header__"):
            task.__header__(*(args or ()), **(kwargs or {}))
        return send_task(None, task.name, args, kwargs, **options)

    return {Celery: {"send_task": send_task}, Task: {"apply_async": apply_async}}


def fake_rq(call):
    import redis
    from rq import Queue

    def enqueue_call(queue, func, args=None, kwargs=None, *_, **__):
        job = queue.create_job(func, args, kwargs, job_id="task-1")
        what = {"task": job.func_name, "args": list(job.args), "kwargs": job.kwargs, "queue": queue.name}
        call(what, redis.ConnectionError("refused"), redis.TimeoutError("timed out"))
        return job

    return {Queue: {"enqueue_call": enqueue_call}}


def fake_dramatiq(call):
    import dramatiq

    def send_with_options(actor, *, args=(), kwargs=None, delay=None, **options):
        what = {"task": actor.actor_name, "args": list(args), "kwargs": kwargs or {}}
        what.update({"delay": delay} if delay else {})
        call(what, dramatiq.ConnectionFailed("refused"), dramatiq.ConnectionClosed("timed out"))
        return actor.message_with_options(args=args, kwargs=kwargs, **options).copy(message_id="task-1")

    return {dramatiq.Actor: {"send_with_options": send_with_options}}
