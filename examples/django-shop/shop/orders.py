"""What customers do with their orders."""

from django.db import transaction
from django.db.models import F

from .models import Coupon, Order, OrderLine, Product


class OrderError(Exception):
    pass


def open_order(user) -> Order:
    return Order.objects.create(customer=user)


@transaction.atomic
def add_to_order(order: Order, product_id: int, quantity: int) -> None:
    if order.status != Order.Status.OPEN:
        raise OrderError("the order is closed")
    product = Product.objects.get(pk=product_id)
    if not 1 <= quantity <= min(product.stock, 99):
        raise OrderError("that many cannot be ordered")
    if order.lines.filter(product=product).exists():
        raise OrderError("the product is in the order already")
    OrderLine.objects.create(order=order, product=product, quantity=quantity)
    product.stock -= quantity
    product.save()


def apply_coupon(order: Order, code: str) -> bool:
    coupon = Coupon.objects.filter(code=code).first()
    if coupon is None:
        return False
    order.coupon = coupon
    order.save()
    return True


@transaction.atomic
def cancel(order: Order) -> None:
    if order.status == Order.Status.CANCELLED:
        raise OrderError("the order is cancelled already")
    for line in order.lines.all():
        Product.objects.filter(pk=line.product_id).update(stock=F("stock") + line.quantity)
    order.lines.all().delete()
    order.status = Order.Status.CANCELLED
    order.save()
