defmodule Depot.Freight do
  @moduledoc "What a shipment costs."

  @doc """
  The price in cents. Each kilogram that is begun counts.

      iex> Depot.Freight.price(1500, :standard)
      700
  """
  @spec price(pos_integer(), :standard | :express) :: pos_integer()
  def price(grams, :standard), do: 400 + 150 * div(grams + 999, 1000)
  def price(grams, :express), do: 2 * price(grams, :standard)
end
