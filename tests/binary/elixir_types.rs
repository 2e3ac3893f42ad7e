//! Plain Elixir modules: shapes from specs, clauses and examples, and the rules that users write.

use crate::harness::{Project, text};

const MIX: &str = r#"defmodule P.MixProject do
  use Mix.Project
  def project, do: [app: :demo, version: "0.1.0"]
end
"#;

const SHOP: &str = r#"defmodule Shop.Item do
  defstruct [:name, cents: 0]
  @type t :: %__MODULE__{name: String.t(), cents: non_neg_integer}
end

defmodule Shop.Stack do
  @opaque t :: {non_neg_integer, [integer]}

  @spec new() :: t
  def new, do: {0, []}

  @spec push(t, integer) :: t
  def push({size, items}, item), do: {size + 1, [item | items]}

  @spec peek(t) :: integer | nil
  def peek({0, _}), do: nil
  def peek({_, items}), do: hd(items)
end

defmodule Shop do
  alias Shop.Item
  @type tree :: :leaf | {:node, tree, tree}

  @spec mean([Item.t()]) :: non_neg_integer
  def mean(items), do: div(Enum.sum(Enum.map(items, & &1.cents)), length(items))

  @spec dearest([Item.t(), ...]) :: Item.t()
  def dearest(items), do: hd(Enum.sort_by(items, &(-&1.cents)))

  @spec grade(0..100) :: :pass | :fail
  def grade(100), do: :perfect
  def grade(score), do: if(score >= 50, do: :pass, else: :fail)

  @spec rate(:standard | :express | :pickup) :: pos_integer
  def rate(:standard), do: 5
  def rate(:express), do: 12

  @spec depth(tree) :: non_neg_integer
  def depth(:leaf), do: 0
  def depth({:node, left, right}), do: 1 + max(depth(left), depth(right))

  @spec half(float) :: float
  def half(number), do: Float.round(number / 2, 2)

  @spec share(integer, integer) :: integer
  def share(cents, people \\ 2) when people > 0, do: div(cents, people)

  @spec cents!(String.t()) :: integer
  def cents!(text), do: String.to_integer(text)

  @doc """
      iex> Shop.coupon(%{code: "XK-42-SPRING", uses: 3})
      3
  """
  def coupon(%{code: code, uses: uses}), do: if(String.ends_with?(code, "SPRING"), do: uses, else: 0)

  @spec change(non_neg_integer, non_neg_integer) :: non_neg_integer
  def change(paid, price), do: paid - price

  @spec blank(atom) :: map
  def blank(module), do: module.__struct__()

  @doc false
  def internal(x), do: div(1, x)
end
"#;

const PROPS: &str = r#"defmodule ShopProps do
  import ExUnit.Assertions

  def make_people, do: 3

  def prop_shares_add_up(cents, people) when cents >= 0 do
    assert Shop.share(cents, people) * people == cents
  end

  def invariant_a_push_is_on_top(stack) do
    assert stack |> Shop.Stack.push(7) |> Shop.Stack.peek() == 7
  end
end
"#;

#[test]
fn specs_give_inputs_and_judge_results_and_refusals_are_no_bugs() {
    let project = Project::with(&[("mix.exs", MIX), ("lib/shop.ex", SHOP), ("test/shop_props.exs", PROPS)]);
    let run = project.ecg("run --cases 150 --jobs 1 --json").exits(1);
    assert!(!run.stdout.contains("Shop:internal"), "{}", run.stdout);
    for target in [
        "Shop:dearest/1",
        "Shop:depth/1",
        "Shop:coupon/1",
        "Shop.Stack:peek/1",
        "ShopProps:invariant_a_push_is_on_top/1",
    ] {
        assert_eq!(text(&run.target(target)["status"]), "explored", "{target}");
    }
    assert_eq!(
        project.bugs("confirmed"),
        [
            "crash Shop:mean/1",
            "crash Shop:rate/1",
            "property ShopProps:prop_shares_add_up/2",
            "return-type Shop:change/2",
            "return-type Shop:grade/1"
        ]
    );
}
