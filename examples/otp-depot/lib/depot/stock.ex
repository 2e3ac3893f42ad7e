defmodule Depot.Stock do
  @moduledoc "What is on the shelves, and what is set aside for orders."
  use GenServer

  @type item :: :bolts | :nuts | :washers

  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(options \\ []), do: GenServer.start_link(__MODULE__, :ok, options)

  @spec restock(GenServer.server(), item, pos_integer()) :: :ok
  def restock(server, item, count), do: GenServer.call(server, {:restock, item, count})

  @spec reserve(GenServer.server(), item, pos_integer()) ::
          {:ok, pos_integer()} | {:error, :short}
  def reserve(server, item, count), do: GenServer.call(server, {:reserve, item, count})

  @spec release(GenServer.server(), pos_integer()) :: :ok | {:error, :unknown}
  def release(server, ticket), do: GenServer.call(server, {:release, ticket})

  @spec discontinue(GenServer.server(), item) :: :ok
  def discontinue(server, item), do: GenServer.cast(server, {:discontinue, item})

  @spec level(GenServer.server(), item) :: non_neg_integer()
  def level(server, item), do: GenServer.call(server, {:level, item})

  @impl true
  def init(:ok), do: {:ok, %{levels: %{}, reserved: %{}, next: 1}}

  @impl true
  def handle_call({:restock, item, count}, _from, state) do
    {:reply, :ok, %{state | levels: Map.update(state.levels, item, count, &(&1 + count))}}
  end

  def handle_call({:reserve, item, count}, _from, state) do
    if Map.get(state.levels, item, 0) >= count do
      levels = Map.update!(state.levels, item, &(&1 - count))
      reserved = Map.put(state.reserved, state.next, {item, count})
      {:reply, {:ok, state.next}, %{levels: levels, reserved: reserved, next: state.next + 1}}
    else
      {:reply, {:error, :short}, state}
    end
  end

  def handle_call({:release, ticket}, _from, state) do
    case Map.pop(state.reserved, ticket) do
      {nil, _} ->
        {:reply, {:error, :unknown}, state}

      {{item, count}, reserved} ->
        levels = Map.update!(state.levels, item, &(&1 + count))
        {:reply, :ok, %{state | levels: levels, reserved: reserved}}
    end
  end

  def handle_call({:level, item}, _from, state) do
    {:reply, Map.get(state.levels, item, 0), state}
  end

  @impl true
  def handle_cast({:discontinue, item}, state) do
    {:noreply, %{state | levels: Map.delete(state.levels, item)}}
  end
end
