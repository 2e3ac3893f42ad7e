"""Charges cards. It is right as it stands."""

from web import Refusal, route, serve, sql


@route("POST", "/charges")
def charge(request):
    reference, cents = request.word("reference"), request.number("cents", 1_000_000)
    key = request.headers.get("Idempotency-Key")
    if key is not None and not (key.isascii() and key.isprintable() and 0 < len(key) <= 40):
        raise Refusal(400, "the key must be short and plain")
    return 201, sql(
        """INSERT INTO charges (reference, cents, key) VALUES (%s, %s, %s)
        ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING id, reference, cents""",
        reference,
        cents,
        key,
    )[0]


@route("GET", "/totals")
def totals(request):
    return 200, sql('SELECT count(*) AS charges, count(DISTINCT reference) AS "references" FROM charges')[0]


serve()
