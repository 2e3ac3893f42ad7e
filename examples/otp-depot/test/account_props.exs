defmodule Depot.AccountProps do
  import ExUnit.Assertions

  def invariant_no_more_is_left_than_was_paid(account) do
    %{paid: paid, left: left} = Depot.Account.statement(account)
    assert left <= paid
  end
end
