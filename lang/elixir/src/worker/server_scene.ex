defmodule Ecg.Server.Scene do
  @moduledoc """
  The processes of a case that has a server, and what they did. They share one table, which
  lasts as long as the case.
  """

  alias Ecg.Server.Timers

  @most_rounds 200
  @most_queued 2000
  # How often to let other processes run before taking them to be at rest.
  @turns 20

  @spec open(module) :: term
  def open(module) do
    if not open?() do
      :ets.new(__MODULE__, [:named_table, :public, :ordered_set])
      Process.put(__MODULE__, Process.flag(:trap_exit, true))
    end

    put({:subject, module})
  end

  @spec open?() :: boolean
  def open?, do: :ets.whereis(__MODULE__) != :undefined

  @doc "Ends every process, and returns the effects."
  @spec close() :: [term]
  def close do
    case Process.delete(__MODULE__) do
      nil ->
        []

      trapped? ->
        Enum.each(all(:server) ++ all(:helper), &kill/1)
        effects = all(:effect)
        :ets.delete(__MODULE__)
        Process.flag(:trap_exit, trapped?)
        effects
    end
  end

  @spec put(tuple) :: true
  def put(row), do: :ets.insert(__MODULE__, row)

  @spec get(term) :: term
  def get(key) do
    with [{_, value}] <- :ets.lookup(__MODULE__, key), do: value, else: (_ -> nil)
  end

  @spec effect(term) :: true
  def effect(effect), do: put({{:effect, effect}, true})

  @doc "The first error that took a server down."
  @spec crash() :: {atom, term, Exception.stacktrace()} | nil
  def crash, do: get(:crash)

  @spec crashed(atom, term, Exception.stacktrace()) :: boolean
  def crashed(kind, reason, stack),
    do: :ets.insert_new(__MODULE__, {:crash, {kind, reason, stack}})

  @doc "Takes a process for the case's server, and returns its module."
  @spec adopt(pid) :: module
  def adopt(pid) do
    Process.link(pid)
    put({{:server, pid}, true})
    get(:subject)
  end

  @doc "Starts the server of this name, if it is one of the project's and nothing else has."
  @spec provide(term) :: term
  def provide(name) do
    with true <- is_atom(name) and Process.whereis(name) == nil and name != get(:subject),
         true <-
           Code.ensure_loaded?(name) and :ets.insert_new(__MODULE__, {{:tried, name}, true}),
         [arguments | _] <- Enum.filter([[[]], []], &exports_start?(name, &1)),
         {:ok, pid} <- apply(name, :start_link, arguments) do
      Process.unlink(pid)
      :ets.delete(__MODULE__, {:helper, pid})
      put({{:server, pid}, true})
      effect(%{Collaborator: "#{inspect(name)}:start_link/#{length(arguments)}"})
    end
  end

  @doc "Like `GenServer.call/3`, but the case's own process never waits for what cannot come."
  @spec call(GenServer.server(), term, timeout) :: term
  def call(server, message, timeout) do
    pid = if Process.get(__MODULE__) != nil, do: GenServer.whereis(server)

    if is_pid(pid) and :ets.member(__MODULE__, {:proxied, pid}) do
      request = :gen_server.send_request(pid, message)

      case answer(request, pid) do
        {:reply, reply} -> reply
        {:error, {reason, _}} -> exit({reason, {GenServer, :call, [server, message, timeout]}})
      end
    else
      GenServer.call(server, message, timeout)
    end
  end

  @doc "Waits until every server has handled all that was sent to it. Returns the state of `pid`."
  @spec settle(pid) :: {:ok, term} | :gone | :flooded | :restless
  def settle(pid), do: settle(pid, @most_rounds)

  @spec links(pid) :: [pid | port]
  def links(pid), do: with({:links, links} <- Process.info(pid, :links), do: links)

  @doc "After a server's end. Those among its `links` would have ended under a supervisor."
  @spec leaked?([pid | port]) :: boolean
  def leaked?(links) do
    waits? = fn pid ->
      case Process.info(pid, [:links, :status, :current_function]) do
        [links: [], status: :waiting, current_function: {_, name, _}] -> name != :sleep
        _ -> false
      end
    end

    left = fn -> Enum.any?(all(:helper) -- links, waits?) end

    left.() and Enum.all?(1..@turns, fn _ -> :erlang.yield() and left.() end) and lapse(:Leaked)
  end

  defp exports_start?(module, arguments),
    do: function_exported?(module, :start_link, length(arguments))

  defp all(kind), do: :ets.select(__MODULE__, [{{{kind, :"$1"}, :_}, [], [:"$1"]}])
  defp lapse(lapse), do: effect(%{Lapse: lapse})

  defp kill(pid) do
    Process.unlink(pid)
    Process.exit(pid, :kill)
    # Asking waits for the signal to arrive, after which its name is free.
    Process.alive?(pid)

    receive do
      {:EXIT, ^pid, _} -> nil
    after
      0 -> nil
    end
  end

  defp answer(request, pid) do
    :erlang.yield()

    with :timeout <- :gen_server.wait_response(request, 0),
         settled = settle(pid),
         :timeout <- :gen_server.wait_response(request, 0) do
      exit({__MODULE__, silence(settled)})
    end
  end

  # A server that keeps the caller's address, or has passed it on, may reply later.
  defp silence({:ok, _}) do
    servers = all(:server)
    kept = for it <- servers, do: {state(it), Process.info(it, :dictionary)}
    tables? = fn -> Enum.any?(:ets.all(), &(:ets.info(&1, :owner) in servers)) end

    if all(:helper) != [] or holds_caller?({kept, Timers.messages()}, self()) or tables?.() do
      :waits
    else
      lapse(:Unsettled)
      :unanswered
    end
  end

  defp silence(:flooded), do: :flooded
  defp silence(_), do: :waits

  defp holds_caller?({pid, [:alias | _]}, pid), do: true
  defp holds_caller?({pid, tag}, pid) when is_reference(tag), do: true
  defp holds_caller?([head | tail], pid), do: holds_caller?(head, pid) or holds_caller?(tail, pid)
  defp holds_caller?(it, pid) when is_tuple(it), do: holds_caller?(Tuple.to_list(it), pid)
  defp holds_caller?(it, pid) when is_map(it), do: holds_caller?(:maps.to_list(it), pid)

  defp holds_caller?(it, pid) when is_function(it),
    do: holds_caller?(:erlang.fun_info(it, :env), pid)

  defp holds_caller?(_, _), do: false

  defp settle(_, 0), do: :restless

  defp settle(pid, rounds) do
    state = state(pid)
    others = all(:server) -- [pid]
    Enum.each(others, &state/1)
    helpers = all(:helper)
    if helpers != [], do: watch(helpers)

    case Enum.map([pid | others], &backlog/1) |> Enum.max() do
      0 when others != [] or helpers != [] ->
        if rounds == @most_rounds, do: settle(pid, rounds - 1), else: state

      0 ->
        state

      queued when queued > @most_queued ->
        :flooded

      _ ->
        settle(pid, rounds - 1)
    end
  end

  defp backlog(pid) do
    case Process.info(pid, [:message_queue_len, :status]) do
      [message_queue_len: queued, status: :waiting] -> queued
      [message_queue_len: queued, status: _] -> queued + 1
      nil -> 0
    end
  end

  # A test has no barrier for work that another process does and then ends.
  defp watch(helpers) do
    Enum.find(1..@turns, fn _ -> :erlang.yield() and Enum.all?(helpers, &(backlog(&1) == 0)) end)
    ended = Enum.reject(helpers, &Process.alive?/1)
    if ended != [] and Enum.any?(all(:server), &Process.alive?/1), do: effect(:Race)
  end

  defp state(pid) do
    {:ok, :sys.get_state(pid, :infinity)}
  catch
    :exit, _ ->
      receive do
        {:EXIT, ^pid, reason} -> if not meant?(reason, pid), do: crashed(:exit, reason, [])
      after
        0 -> nil
      end

      :gone
  end

  defp meant?(reason, _) when reason in [:normal, :shutdown], do: true
  defp meant?({:shutdown, _}, _), do: true
  defp meant?(_, pid), do: get({:stopped, pid}) != nil
end
