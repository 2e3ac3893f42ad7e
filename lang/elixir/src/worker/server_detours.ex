defmodule Ecg.Server.Detours do
  @moduledoc """
  What the project's code calls in place of the functions that start processes, call servers and
  set timers. In a case with no server, each is the function that it stands for.
  """

  alias Ecg.Server.{Proxy, Scene, Timers}

  @detours [
    {GenServer, start_link: 2..3, start: 2..3, call: 2..3, cast: 2..2},
    {:gen_server, start_link: 3..4, start: 3..4, call: 2..3, cast: 2..2},
    {Agent, start_link: 1..2, start: 1..2, get: 2..3, update: 2..3, get_and_update: 2..3},
    {Task, start_link: [1, 3], start: [1, 3], async: [1, 3]},
    {:erlang, spawn: [1, 3], spawn_link: [1, 3], spawn_monitor: [1, 3]},
    {:erlang, send_after: 3..3, start_timer: 3..3, cancel_timer: 1..2, read_timer: 1..1},
    {:timer, send_after: 2..3, send_interval: 2..3, cancel: 1..1}
  ]

  @all for {module, functions} <- @detours,
           {name, arities} <- functions,
           arity <- arities,
           into: %{},
           do: {{module, name, arity}, :"#{inspect(module)}.#{name}"}

  @doc "Where each call goes instead."
  @spec all() :: %{mfa => {module, atom}}
  def all, do: Map.new(@all, fn {from, name} -> {from, {__MODULE__, name}} end)

  for {{module, name, arity}, detour} <- @all do
    arguments = Macro.generate_arguments(arity, __MODULE__)
    @doc false
    def unquote(detour)(unquote_splicing(arguments)) do
      if Scene.open?(),
        do: detour(unquote(module), unquote(name), unquote(arguments)),
        else: unquote(module).unquote(name)(unquote_splicing(arguments))
    end
  end

  defp detour(:gen_server, start, [name, module, argument, options]),
    do: helper(apply(:gen_server, start, [name, Proxy, {module, argument}, options]))

  defp detour(via, start, [module, argument | options])
       when via in [GenServer, :gen_server] and start in [:start_link, :start] and
              is_atom(module),
       do: helper(apply(via, start, [Proxy, {module, argument} | options]))

  defp detour(via, :call, [server, message | timeout]) when via in [GenServer, :gen_server] do
    Scene.provide(server)
    Scene.call(server, message, List.first(timeout, 5000))
  end

  defp detour(via, name, [server | _] = arguments)
       when name in [:cast, :get, :update, :get_and_update] do
    Scene.provide(server)
    apply(via, name, arguments)
  end

  defp detour(:erlang, :send_after, [time, to, message]), do: Timers.set(time, to, message, :once)

  defp detour(:erlang, :start_timer, [time, to, message]) do
    reference = make_ref()
    Timers.set(time, to, {:timeout, reference, message}, :once, reference)
  end

  defp detour(:erlang, :read_timer, [timer]), do: Timers.read(timer) || :erlang.read_timer(timer)

  defp detour(:erlang, :cancel_timer, [timer | options] = arguments) do
    left = Timers.cancel(timer)
    real = apply(:erlang, :cancel_timer, arguments)
    if real == false or options == [], do: left || real, else: real
  end

  defp detour(:timer, :cancel, [{Timers, timer}]) do
    Timers.cancel(timer)
    {:ok, :cancel}
  end

  defp detour(:timer, :cancel, [timer]), do: :timer.cancel(timer)
  defp detour(:timer, name, [time, message]), do: detour(:timer, name, [time, self(), message])

  defp detour(:timer, name, [time, to, message]) do
    how = if name == :send_interval, do: :repeated, else: :once
    {:ok, {Timers, Timers.set(time, to, message, how)}}
  end

  defp detour(module, name, arguments), do: helper(apply(module, name, arguments))

  # What the case's own process starts is the case's server, or its caller's business.
  defp helper(started) do
    pid =
      case started do
        {:ok, pid} -> pid
        {pid, _monitor} -> pid
        %Task{pid: pid} -> pid
        other -> other
      end

    if is_pid(pid) and Process.get(Scene) == nil, do: Scene.put({{:helper, pid}, true})
    started
  end
end
