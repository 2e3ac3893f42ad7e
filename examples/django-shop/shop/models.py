from decimal import Decimal

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models


class Tag(models.Model):
    name = models.SlugField(max_length=20, unique=True)


class ProductQuerySet(models.QuerySet):
    def in_stock(self):
        return self.filter(stock__gt=0).order_by("sku")


class Product(models.Model):
    sku = models.SlugField(max_length=12, unique=True)
    price = models.DecimalField(max_digits=7, decimal_places=2, validators=[MinValueValidator(Decimal("0.01"))])
    stock = models.PositiveIntegerField(default=0)
    tags = models.ManyToManyField(Tag, related_name="products", blank=True)

    objects = ProductQuerySet.as_manager()

    def is_on_sale(self) -> bool:
        return self.tags.filter(name="sale").exists()

    def average_stars(self) -> float:
        average = self.reviews.aggregate(average=models.Avg("stars"))["average"]
        return round(average, 1)


class Review(models.Model):
    product = models.ForeignKey(Product, models.CASCADE, related_name="reviews")
    stars = models.PositiveSmallIntegerField(validators=[MinValueValidator(1), MaxValueValidator(5)])


class Coupon(models.Model):
    code = models.SlugField(max_length=10, unique=True)
    percent = models.PositiveSmallIntegerField()

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(percent__lte=100), name="at_most_all")]


class Order(models.Model):
    class Status(models.TextChoices):
        OPEN = "open"
        PAID = "paid"
        CANCELLED = "cancelled"

    # Orders are kept for the books when an account is closed.
    customer = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="orders")
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.OPEN)
    coupon = models.ForeignKey(Coupon, models.PROTECT, null=True, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    def total(self) -> Decimal:
        amount = sum((line.product.price * line.quantity for line in self.lines.all()), Decimal(0))
        percent = self.coupon.percent if self.coupon else 0
        return (amount * (100 - percent) / 100).quantize(Decimal("0.01"))


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveSmallIntegerField(validators=[MinValueValidator(1)])

    class Meta:
        constraints = [models.UniqueConstraint(fields=["order", "product"], name="one_line_for_each_product")]
