"""Takes orders. Four faults are planted here."""

import json
import os
import secrets
import urllib.request

from web import Refusal, route, serve, sql

ORDER = "id, product_id, quantity, cents, status"


def token(request):
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def customer(request):
    for session in sql("SELECT customer FROM sessions WHERE token = %s", token(request)):
        return session["customer"]
    raise Refusal(401, "log in first")


def one(rows):
    if not rows:
        raise Refusal(404, "no such thing")
    return rows[0]


@route("POST", "/login")
def log_in(request):
    name, new = request.word("name"), secrets.token_hex(16)
    if not sql("SELECT 1 FROM customers WHERE name = %s AND password = %s", name, request.word("password")):
        raise Refusal(401, "wrong name or password")
    sql("INSERT INTO sessions VALUES (%s, %s)", new, name)
    return 200, {"token": new}


@route("POST", "/logout")
def log_out(request):
    sql("DELETE FROM sessions WHERE token = %s", token(request))
    return 200, {}


@route("GET", "/products")
def products(request):
    return 200, sql("SELECT * FROM products ORDER BY id")


@route("POST", "/orders")
def place_order(request):
    name = customer(request)
    product_id, quantity = request.number("product_id", 1_000_000), request.number("quantity", 5)
    product = one(sql("SELECT * FROM products WHERE id = %s", product_id))
    if product["stock"] < quantity:
        raise Refusal(409, "not enough in stock")
    sql("SELECT pg_sleep(0.005)")  # Stands for a fraud check.
    sql("UPDATE products SET stock = stock - %s WHERE id = %s", quantity, product_id)
    insert = f"INSERT INTO orders (customer, product_id, quantity, cents) VALUES (%s, %s, %s, %s) RETURNING {ORDER}"
    return 201, sql(insert, name, product_id, quantity, quantity * product["cents"])[0]


@route("GET", "/orders")
def orders(request):
    return 200, sql(f"SELECT {ORDER} FROM orders WHERE customer = %s ORDER BY id DESC LIMIT 20", customer(request))


@route("GET", r"/orders/(\d{1,9})")
def order(request, order_id):
    customer(request)
    return 200, one(sql(f"SELECT {ORDER} FROM orders WHERE id = %s", order_id))


@route("POST", r"/orders/(\d{1,9})/pay")
def pay(request, order_id):
    name = customer(request)
    one(sql("SELECT 1 FROM orders WHERE id = %s AND customer = %s", order_id, name))
    claimed = sql("UPDATE orders SET status = 'paying' WHERE id = %s AND status = 'open' RETURNING cents", order_id)
    if not claimed:
        raise Refusal(409, "it is not open")
    charge = json.dumps({"reference": f"order-{order_id}", "cents": claimed[0]["cents"]}).encode()
    headers = {"Content-Type": "application/json"}
    for _attempt in range(3):
        try:
            urllib.request.urlopen(urllib.request.Request(os.environ["PAYMENTS_URL"] + "/charges", charge, headers))
        except OSError:
            continue
        return 200, sql(f"UPDATE orders SET status = 'paid' WHERE id = %s RETURNING {ORDER}", order_id)[0]
    raise Refusal(503, "payments are away")


@route("POST", "/webhooks/top-up")
def top_up(request):
    event, name, cents = request.word("event_id"), request.word("customer"), request.number("cents", 100_000)
    one(sql("SELECT 1 FROM customers WHERE name = %s", name))
    sql("INSERT INTO events VALUES (%s) ON CONFLICT DO NOTHING", event)
    sql("UPDATE customers SET credit = credit + %s WHERE name = %s", cents, name)
    return 200, {"received": True}


@route("GET", "/account")
def account(request):
    return 200, one(sql("SELECT name, credit FROM customers WHERE name = %s", customer(request)))


serve()
