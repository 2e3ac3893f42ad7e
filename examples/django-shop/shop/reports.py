"""Figures and labels for the back office."""

from decimal import Decimal

from django.db.models import QuerySet, Sum

from .models import Order


def revenue(orders: QuerySet[Order]) -> Decimal:
    return sum((order.total() for order in orders.filter(status=Order.Status.PAID)), Decimal(0))


def open_order_count() -> int:
    return Order.objects.filter(status=Order.Status.OPEN).count()


def item_count(order: Order) -> int:
    return order.lines.aggregate(items=Sum("quantity"))["items"]


def shipping_label(order: Order) -> str:
    return f"{order.customer.get_username()} ({order.get_status_display()})"
