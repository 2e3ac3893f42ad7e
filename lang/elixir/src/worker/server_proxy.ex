defmodule Ecg.Server.Proxy do
  @moduledoc """
  Stands between a real `:gen_server` and the project's callbacks, with the same state. It keeps
  the error that takes the server down, and holds timeouts back for the case to fire.
  """

  alias Ecg.Server.{Scene, Timers}

  @spec init({module, term}) :: term
  def init({module, argument}) do
    Process.put(__MODULE__, module)
    Scene.put({{:proxied, self()}, true})

    case run(:init, [argument]) do
      {:ok, state, time} when is_integer(time) and time >= 0 -> {:ok, state, Timers.idle(time)}
      other -> other
    end
  end

  @spec handle_call(term, GenServer.from(), term) :: term
  def handle_call(message, from, state), do: handle(:handle_call, [message, from, state])

  @spec handle_cast(term, term) :: term
  def handle_cast(message, state), do: handle(:handle_cast, [message, state])

  @spec handle_continue(term, term) :: term
  def handle_continue(message, state), do: handle(:handle_continue, [message, state])

  @spec handle_info(term, term) :: term
  def handle_info(message, state) do
    if has?(:handle_info, 2), do: handle(:handle_info, [message, state]), else: {:noreply, state}
  end

  @spec code_change(term, term, term) :: term
  def code_change(version, state, extra) do
    case run(:code_change, [version, state, extra]) do
      {tag, _} = result when tag in [:ok, :error] -> result
      other -> fail(:exit, {:bad_return_value, other}, [])
    end
  end

  @spec terminate(term, term) :: term
  def terminate({:bad_return_value, _} = reason, _state), do: fail(:exit, reason, [])
  def terminate({:shutdown, __MODULE__}, _state), do: :ok

  def terminate(reason, state) do
    Scene.put({{:stopped, self()}, true})
    if has?(:terminate, 2), do: run(:terminate, [reason, state])
  end

  defp has?(name, arity), do: function_exported?(Process.get(__MODULE__), name, arity)

  defp handle(callback, arguments) do
    Timers.busy()

    case run(callback, arguments) do
      {:reply, reply, state, time} when is_integer(time) and time >= 0 ->
        {:reply, reply, state, Timers.idle(time)}

      {:noreply, state, time} when is_integer(time) and time >= 0 ->
        {:noreply, state, Timers.idle(time)}

      other ->
        other
    end
  end

  defp run(callback, arguments) do
    apply(Process.get(__MODULE__), callback, arguments)
  catch
    :throw, result -> result
    :exit, reason when reason in [:normal, :shutdown] -> exit(reason)
    :exit, {:shutdown, _} = reason -> exit(reason)
    kind, reason -> fail(kind, reason, __STACKTRACE__)
  end

  # A shutdown is not logged, which would take longer than the case.
  defp fail(kind, reason, stack) do
    Scene.crashed(kind, reason, stack)
    exit({:shutdown, __MODULE__})
  end
end
