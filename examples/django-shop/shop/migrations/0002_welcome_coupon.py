from django.db import migrations


def add_welcome_coupon(apps, schema_editor):
    apps.get_model("shop", "Coupon").objects.create(code="WELCOME", percent=10)


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.RunPython(add_welcome_coupon, migrations.RunPython.noop)]
