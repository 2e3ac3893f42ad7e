defmodule Depot.Gate do
  @moduledoc "The gate of the yard. Two wrong codes sound the alarm."
  use GenServer

  @type code :: 0..9999

  @spec start_link(code) :: GenServer.on_start()
  def start_link(code), do: GenServer.start_link(__MODULE__, code)

  @spec lock(GenServer.server()) :: :ok
  def lock(server), do: GenServer.call(server, :lock)

  @spec enter(GenServer.server(), code) :: :open | :locked | :alarm
  def enter(server, code), do: GenServer.call(server, {:enter, code})

  @spec silence(GenServer.server()) :: :ok | {:error, :quiet}
  def silence(server), do: GenServer.call(server, :silence)

  @impl true
  def init(code), do: {:ok, %{mode: :open, code: code, warned: false}}

  @impl true
  def handle_call(:lock, _from, %{mode: :open} = state),
    do: {:reply, :ok, %{state | mode: :locked}}

  def handle_call(:lock, _from, state), do: {:reply, :ok, state}

  def handle_call({:enter, code}, _from, %{mode: :locked} = state) do
    cond do
      code == state.code -> {:reply, :open, %{state | mode: :open, warned: false}}
      state.warned -> {:reply, :alarm, %{state | mode: :alarm}}
      true -> {:reply, :locked, %{state | warned: true}}
    end
  end

  def handle_call({:enter, _code}, _from, state), do: {:reply, state.mode, state}

  def handle_call(:silence, _from, %{mode: :alarm} = state) do
    {:reply, %{state | mode: :locked, warned: false}}
  end

  def handle_call(:silence, _from, state), do: {:reply, {:error, :quiet}, state}
end
