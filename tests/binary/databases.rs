//! Models as shapes, and rows in observations and guards.

use crate::harness::Project;

const BUGS: [&str; 3] = [
    "crash shop.models:Product.average_stars",
    "crash shop.reports:shipping_label",
    "return-type shop.reports:item_count",
];
const MARK: &str = "only-in-the-real-database";

fn shop() -> Project {
    Project::copy_of("examples/django-shop").with_frameworks()
}

fn guards(project: &Project) -> String {
    project.files("tests/guard").into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

#[test]
fn the_shops_bugs_are_found_and_its_guards_are_green_and_its_database_is_left_alone() {
    let project = shop();
    project.plain("python", "manage.py migrate").exits(0);
    let insert = format!("from shop.models import Product; Product.objects.create(sku='{MARK}', price=1, stock=5)");
    project.plain("python", &format!("manage.py shell -c \"{insert}\"")).exits(0);
    let database = || project.files("")["db.sqlite3"].clone();
    let is_marked = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(MARK);
    let before = database();
    assert!(is_marked(&before));

    let run = project.ecg("run --cases 150").exits(1);
    assert!(!run.stdout.contains("blocked"), "{}", run.stdout);
    assert_eq!(project.bugs("confirmed"), BUGS);
    assert!(project.evidence().iter().all(|entry| entry["verdict"] != "flaky"));

    let promotion = project.ecg("promote --all --runner unittest --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    let text = guards(&project);
    for wanted in ["Order.objects.order_by(\"pk\").values(", "OrderLine.objects.create(", "product.pk"] {
        assert!(text.contains(wanted), "no `{wanted}` in:\n{text}");
    }
    assert!(!text.contains("created") && !text.contains("\"id\""), "{text}");
    project.plain("python", "manage.py test").exits(0).says("expected failures=3");
    project.pytest("--ds config.settings").exits(0).says("3 xfailed");

    // Nothing that these calls return shows the edits.
    for (before, after) in [
        ("product.stock -= quantity\n    product.save()", "product.stock -= quantity"),
        ("order.lines.all().delete()", "order.lines.all()"),
    ] {
        let source = project.read("shop/orders.py");
        project.edit("shop/orders.py", before, after);
        assert_eq!(project.plain("python", "manage.py test").status, Some(1), "no guard noticed `{after}`");
        project.write("shop/orders.py", &source);
    }
    assert!(database() == before);
    assert!(!project.files(".ecg").values().any(|bytes| is_marked(bytes)) && !text.contains(MARK));
}

const OFFERS: &str = r#"
from .models import Coupon, Order, Product, Tag


def issue(percent: int) -> None:
    Coupon.objects.create(code="GIFT", percent=max(1, min(percent, 50)))


def put_on_sale(product) -> None:
    product.tags.add(Tag.objects.get_or_create(name="sale")[0])


def reference(order: Order) -> dict:
    return {"id": order.pk, "path": f"/orders/{order.pk}", "status": order.status}
"#;

const PROPS: &str = r#"
from shop.models import Coupon, Order, Product, Review


def prop_rows_keep_to_their_models(review: Review, coupon: Coupon, product: Product):
    assert 1 <= review.stars <= 5 and coupon.percent <= 100 and 1 <= len(coupon.code) <= 10
    assert product.price > 0 and product.price.as_tuple().exponent >= -2 and product.stock >= 0


def prop_a_cancelled_order_costs_nothing(order: Order):
    assert order.status != "cancelled" or order.total() == 0


def prop_nothing_is_on_sale(product: Product):
    assert not product.is_on_sale()
"#;

#[test]
fn rules_take_valid_rows_and_guards_depend_on_no_id_or_migrated_row() {
    let project = shop();
    project.write("shop/offers.py", OFFERS);
    project.write("shop_props.py", PROPS);
    project.ecg("run shop.offers shop_props --cases 300").exits(1);
    assert_eq!(
        project.bugs("confirmed"),
        ["property shop_props:prop_a_cancelled_order_costs_nothing", "property shop_props:prop_nothing_is_on_sale"]
    );

    let promotion = project.ecg("promote --all --kind pin --runner pytest --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    let text = guards(&project);
    for wanted in ["existing_coupon_ids", "Product.tags.through.objects"] {
        assert!(text.contains(wanted), "no `{wanted}` in:\n{text}");
    }
    assert!(!["WELCOME", "/orders/", "[\"id\"]"].iter().any(|it| text.contains(it)), "{text}");
    project.pytest("--ds config.settings").exits(0);
    project.pytest("--ds config.settings --no-migrations").exits(0);
}

#[test]
fn diff_sees_a_row_that_is_no_longer_saved() {
    let project = shop();
    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=test -c user.email=test@example.com commit -qm base");
    project.edit("shop/orders.py", "    order.coupon = coupon\n    order.save()\n", "    order.coupon = coupon\n");
    project
        .ecg("diff shop.orders:apply_coupon --base HEAD --cases 200")
        .exits(1)
        .says("rows of shop.orders:apply_coupon");
}
