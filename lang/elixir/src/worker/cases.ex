defmodule Ecg.Cases do
  @moduledoc false
  # Runs a case in a process of its own, watches it, and ends all that it started. Its processes are
  # known by their group leader, and their tables and names go with them.

  alias Ecg.Effects

  @tick 10
  @heap %{size: 12_000_000, kill: true, error_logger: false}
  @most_messages 100_000

  @type ending :: {:ok, term} | {:exit, term} | {:died, String.t()}

  @doc "Call from the process that serves requests. Later calls do nothing."
  @spec start() :: term
  def start do
    if :ets.whereis(__MODULE__) == :undefined do
      :ets.new(__MODULE__, [:named_table, :public])
      Effects.start()
      Ecg.Clock.start()
      Ecg.Probes.start()
      # Log calls evaluate their arguments, as under `mix test`, and no handler hears them.
      :logger.set_primary_config(:level, :all)
      lead()
      :erlang.system_flag(:backtrace_depth, 24)
    end
  end

  defp lead do
    leader = spawn(fn -> Ecg.Boot.sink(fn -> Effects.note(:Stdin) end) end)
    :persistent_term.put(__MODULE__, leader)
  end

  @doc "Whether this is the process that runs the steps."
  @spec runner?() :: boolean
  def runner?, do: :erlang.get(__MODULE__) == :runner

  @doc "Runs `work`, in which cases may be run. Every process that starts meanwhile has a cap on its heap."
  @spec capped((() -> result)) :: result when result: term
  def capped(work) do
    unless Process.alive?(:persistent_term.get(__MODULE__)), do: lead()
    Process.put(:census, :erlang.system_info(:process_count))
    :erlang.system_flag(:max_heap_size, @heap)
    work.()
  after
    :erlang.system_flag(:max_heap_size, 0)
  end

  @doc "`deadline` is in milliseconds of work or of waiting, so a busy machine does not shorten it."
  @spec run((() -> term), pos_integer) :: {ending, [Effects.effect()]}
  def run(work, deadline) do
    census = :erlang.get(:census)

    {runner, monitor} =
      :erlang.spawn_opt(fn -> play(work, census) end, [:monitor, min_heap_size: 987])

    ending = await(runner, monitor, deadline, nil)

    if :erlang.system_info(:process_count) != census do
      clear()
      :erlang.put(:census, :erlang.system_info(:process_count))
    end

    {ending, Effects.settle()}
  end

  defp play(work, census) do
    :erlang.group_leader(:persistent_term.get(__MODULE__), self())
    :erlang.process_flag(:trap_exit, true)
    :erlang.put(__MODULE__, :runner)
    result = work.()

    # A server that heard of this process's end would run its `terminate/2`.
    if :erlang.system_info(:process_count) > census + 1 do
      {:links, links} = :erlang.process_info(self(), :links)
      kill(:lists.filter(&ours?/1, links))
    end

    exit({__MODULE__, result})
  end

  defp await(runner, monitor, deadline, watch) do
    receive do
      {:DOWN, ^monitor, _, _, {__MODULE__, result}} -> {:ok, result}
      {:DOWN, ^monitor, _, _, reason} -> {:exit, reason}
    after
      @tick ->
        watch = watch(watch)

        if why = trouble(watch, deadline) do
          :erlang.demonitor(monitor, [:flush])
          kill([runner | members()])
          {:died, why}
        else
          await(runner, monitor, deadline, watch)
        end
    end
  end

  # The time that loading a module takes is not the case's.
  defp watch(last) do
    {worked, _} = :erlang.statistics(:runtime)
    loads = length(:erlang.loaded())
    {_, doing} = :erlang.process_info(:erlang.whereis(:code_server), :current_function)
    loading? = doing != {:code_server, :loop, 1}
    idle? = :erlang.statistics(:total_active_tasks_all) <= 1

    case last do
      %{loads: ^loads} when not loading? ->
        spent = max(worked - last.worked, if(idle?, do: @tick, else: 1))
        %{last | worked: worked, spent: last.spent + spent}

      _ ->
        %{loads: loads, worked: worked, spent: if(last, do: last.spent + 1, else: 0)}
    end
  end

  defp trouble(%{spent: spent}, deadline) do
    cond do
      :lists.any(&flooded?/1, members()) ->
        "flooded a mailbox with over #{@most_messages} messages"

      :erlang.memory(:total) > Ecg.Conditions.settings()["memory"] / 2 ->
        "was stopped at the memory cap"

      spent >= deadline ->
        "stalled"

      true ->
        nil
    end
  end

  defp flooded?(pid) do
    match?({_, size} when size > @most_messages, :erlang.process_info(pid, :message_queue_len))
  end

  @doc "The processes of the running case, but for the caller."
  @spec members() :: [pid]
  def members, do: :lists.filter(&ours?/1, :erlang.processes())

  defp ours?(pid) do
    is_pid(pid) and pid != self() and
      :erlang.process_info(pid, :group_leader) ==
        {:group_leader, :persistent_term.get(__MODULE__)}
  end

  # A supervisor may start another meanwhile.
  defp clear do
    with [_ | _] = left <- members() do
      kill(left)
      clear()
    end
  end

  defp kill(pids) do
    monitors = :lists.map(&:erlang.monitor(:process, &1), pids)
    :lists.foreach(&:erlang.exit(&1, :kill), pids)
    :lists.foreach(fn monitor -> receive(do: ({:DOWN, ^monitor, _, _, _} -> nil)) end, monitors)
  end
end
