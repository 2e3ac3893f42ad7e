defmodule Depot.Account do
  @moduledoc "A customer's prepaid freight, in cents. One shipment is held at a time."
  use GenServer

  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(options \\ []), do: GenServer.start_link(__MODULE__, :ok, options)

  @spec pay_in(GenServer.server(), pos_integer()) :: :ok
  def pay_in(server, cents), do: GenServer.call(server, {:pay_in, cents})

  @spec hold(GenServer.server(), pos_integer()) :: :ok | {:error, :refused}
  def hold(server, cents), do: GenServer.call(server, {:hold, cents})

  @spec charge(GenServer.server()) :: :ok
  def charge(server), do: GenServer.call(server, :charge)

  @spec refund(GenServer.server()) :: non_neg_integer()
  def refund(server), do: GenServer.call(server, :refund)

  @spec statement(GenServer.server()) :: %{paid: non_neg_integer(), left: non_neg_integer()}
  def statement(server), do: GenServer.call(server, :statement)

  @impl true
  def init(:ok), do: {:ok, %{paid: 0, left: 0, held: 0, last: 0}}

  @impl true
  def handle_call({:pay_in, cents}, _from, state) do
    {:reply, :ok, %{state | paid: state.paid + cents, left: state.left + cents}}
  end

  def handle_call({:hold, cents}, _from, state) do
    if state.held == 0 and cents <= state.left do
      {:reply, :ok, %{state | left: state.left - cents, held: cents}}
    else
      {:reply, {:error, :refused}, state}
    end
  end

  def handle_call(:charge, _from, state), do: {:reply, :ok, %{state | held: 0, last: state.held}}

  def handle_call(:refund, _from, state) do
    {:reply, state.last, %{state | left: state.left + state.last}}
  end

  def handle_call(:statement, _from, state), do: {:reply, Map.take(state, [:paid, :left]), state}
end
