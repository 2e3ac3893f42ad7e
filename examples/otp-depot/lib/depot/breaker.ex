defmodule Depot.Breaker do
  @moduledoc "Stops calls to a carrier that keeps failing, and tries again after a minute."
  use GenServer

  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(options \\ []), do: GenServer.start_link(__MODULE__, :ok, options)

  @spec failed(GenServer.server()) :: :ok
  def failed(server), do: GenServer.cast(server, :failed)

  @spec reset(GenServer.server()) :: :ok
  def reset(server), do: GenServer.call(server, :reset)

  @spec status(GenServer.server()) :: :closed | :open | :trying
  def status(server), do: GenServer.call(server, :status)

  @impl true
  def init(:ok), do: {:ok, %{status: :closed, failures: 0}}

  @impl true
  def handle_cast(:failed, %{status: :open} = state), do: {:noreply, state}

  def handle_cast(:failed, state) do
    if state.status == :trying or state.failures + 1 >= 3 do
      Process.send_after(self(), :cooled, 60_000)
      {:noreply, %{status: :open, failures: 0}}
    else
      {:noreply, %{state | failures: state.failures + 1}}
    end
  end

  @impl true
  def handle_call(:reset, _from, _state), do: {:reply, :ok, %{status: :closed, failures: 0}}
  def handle_call(:status, _from, state), do: {:reply, state.status, state}

  @impl true
  def handle_info(:cooled, state) do
    case state.status do
      :open -> {:noreply, %{state | status: :trying}}
      :trying -> {:noreply, state}
    end
  end

  def handle_info(_other, state), do: {:noreply, state}
end
