defmodule Depot.Dock do
  @moduledoc "One loading bay, and the trucks that wait for it."
  use GenServer

  @spec start_link(term()) :: GenServer.on_start()
  def start_link(_argument), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)

  @spec arrive(1..9) :: :docked | {:waiting, pos_integer()} | {:error, :already_here}
  def arrive(truck), do: GenServer.call(__MODULE__, {:arrive, truck})

  @spec give_up(1..9) :: :ok
  def give_up(truck), do: GenServer.cast(__MODULE__, {:give_up, truck})

  @spec depart() :: {:next, 1..9} | :empty
  def depart, do: GenServer.call(__MODULE__, :depart)

  @impl true
  def init(nil), do: {:ok, :free}

  @impl true
  def handle_call({:arrive, truck}, _from, :free), do: {:reply, :docked, {:busy, truck}}

  def handle_call({:arrive, truck}, _from, state) do
    {docked, waiting} = trucks(state)

    if truck == docked or truck in waiting do
      {:reply, {:error, :already_here}, state}
    else
      {:reply, {:waiting, length(waiting) + 1}, line_up(docked, waiting ++ [truck])}
    end
  end

  def handle_call(:depart, _from, {:crowded, _docked, waiting}) do
    [next | rest] = waiting
    {:reply, {:next, next}, line_up(next, rest)}
  end

  def handle_call(:depart, _from, _state), do: {:reply, :empty, :free}

  @impl true
  def handle_cast({:give_up, truck}, {:crowded, docked, waiting}) do
    {:noreply, {:crowded, docked, List.delete(waiting, truck)}}
  end

  def handle_cast({:give_up, _truck}, state), do: {:noreply, state}

  defp trucks({:busy, docked}), do: {docked, []}
  defp trucks({:crowded, docked, waiting}), do: {docked, waiting}

  defp line_up(docked, []), do: {:busy, docked}
  defp line_up(docked, waiting), do: {:crowded, docked, waiting}
end
