defmodule Depot.Packer do
  @moduledoc "Packs parcels three to a crate, or fewer when nothing has come for a while."
  use GenServer

  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(options \\ []), do: GenServer.start_link(__MODULE__, :ok, options)

  @spec add(GenServer.server(), pos_integer()) :: :ok | {:error, :full}
  def add(server, grams), do: GenServer.call(server, {:add, grams})

  @spec pause(GenServer.server()) :: :ok
  def pause(server), do: GenServer.cast(server, :pause)

  @spec resume(GenServer.server()) :: :ok
  def resume(server), do: GenServer.cast(server, :resume)

  @spec crates(GenServer.server()) :: [pos_integer()]
  def crates(server), do: GenServer.call(server, :crates)

  @impl true
  def init(:ok), do: {:ok, %{paused: false, open: [], crates: []}}

  @impl true
  def handle_call({:add, _grams}, _from, %{paused: true, open: [_, _, _]} = state) do
    {:noreply, state}
  end

  def handle_call({:add, grams}, _from, state) do
    {:reply, :ok, %{state | open: [grams | state.open]}, {:continue, :pack}}
  end

  def handle_call(:crates, _from, state), do: {:reply, Enum.reverse(state.crates), state}

  @impl true
  def handle_cast(:pause, state), do: {:noreply, %{state | paused: true}}
  def handle_cast(:resume, state), do: {:noreply, %{state | paused: false}, {:continue, :pack}}

  @impl true
  def handle_continue(:pack, %{paused: false, open: [_, _, _]} = state),
    do: {:noreply, close(state)}

  def handle_continue(:pack, state), do: {:noreply, state, 30_000}

  @impl true
  def handle_info(:timeout, %{paused: false, open: [_ | _]} = state), do: {:noreply, close(state)}
  def handle_info(_other, state), do: {:noreply, state}

  defp close(state), do: %{state | open: [], crates: [Enum.sum(state.open) | state.crates]}
end
