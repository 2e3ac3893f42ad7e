defmodule Ecg.Suite.State do
  @moduledoc false
  # Starts the project as `mix test` does, and returns to that state after tests have run. The
  # applications are only started again if a test touched one of their processes or tables.

  @largest_compared_table 10_000

  @doc "Runs `work` in a process that then stays, with all that is linked to it."
  @spec hold((() -> term), timeout) :: {pid, {:ok, term} | {term, term, list}}
  def hold(work, limit) do
    parent = self()

    {pid, monitor} =
      spawn_monitor(fn ->
        Process.group_leader(self(), Process.whereis(__MODULE__))
        send(parent, {self(), attempt(work)})
        receive do: (:ecg_never -> nil)
      end)

    result =
      receive do
        {^pid, result} -> result
        {:DOWN, ^monitor, _, _, reason} -> {:exit, reason, []}
      after
        limit -> {:exit, :ecg_timeout, []}
      end

    Process.demonitor(monitor, [:flush])
    {pid, result}
  end

  defp attempt(work) do
    {:ok, work.()}
  catch
    kind, reason -> {kind, reason, __STACKTRACE__}
  end

  @spec word(term, term, list) :: String.t()
  def word(kind, reason, stack) do
    Exception.format_banner(kind, reason, stack)
    |> String.replace_prefix("** (ExUnit.AssertionError) ", "")
    |> String.replace_prefix("** ", "")
    |> String.replace(~r/#(PID|Reference|Function)<[\d.]+/, "#\\1<")
    |> String.trim()
    |> String.slice(0, 2000)
  end

  @doc "Ends processes, and waits until they have gone. Those that trap `reason` are killed."
  @spec stop([pid], term) :: :ok
  def stop(pids, reason) do
    for pid <- pids do
      monitor = Process.monitor(pid)
      Process.exit(pid, reason)
      Process.exit(pid, :kill)
      receive do: ({:DOWN, ^monitor, _, _, _} -> nil)
    end

    :ok
  end

  @doc "Call once, from a process that outlives every test. `start/0` comes next."
  @spec prepare([atom], [Path.t()], integer) :: term
  def prepare(applications, helpers, seed) do
    :ets.new(__MODULE__, [:named_table, :public])
    Process.register(spawn(fn -> Ecg.Boot.sink(fn -> nil end) end), __MODULE__)
    Application.ensure_all_started(:logger)
    with {:ok, _} <- Application.ensure_all_started(:mix), do: apply(Mix, :env, [:test])
    ExUnit.start(autorun: false)
    modules = Enum.flat_map(applications, &(Application.spec(&1, :modules) || []))
    :ets.insert(__MODULE__, for(module <- modules, do: {{:own, module}, true}))
    put(plan: {applications, helpers, seed}, started: [], spared: [], sign: nil)
  end

  @doc "Starts the applications and runs each test_helper.exs, within `limit` for each."
  @spec start(timeout) :: :ok | {:error, String.t()}
  def start(limit) do
    {applications, helpers, seed} = get(:plan)
    put(sign: nil)

    result =
      Enum.find_value(applications, &launch/1) || Enum.find_value(helpers, &help(&1, limit))

    options = [
      formatters: [Ecg.Suite.Run],
      max_failures: :infinity,
      trace: false,
      after_suite: []
    ]

    ExUnit.configure([seed: seed, only_test_ids: nil] ++ options)

    started =
      for pid <- Process.list(), own?(:application.get_application(pid), applications), do: pid

    put(started: started ++ strays())
    if result == nil, do: put(sign: settled(sign(), 20))
    result || :ok
  end

  defp own?({:ok, application}, applications), do: application in applications
  defp own?(:undefined, _), do: false

  defp launch(application) do
    with {:error, {name, reason}} <- Application.ensure_all_started(application) do
      {:error, "the application #{name} does not start: #{Application.format_error(reason)}"}
    else
      _ -> nil
    end
  end

  defp help(helper, limit) do
    File.cd!(Path.expand("../..", helper))

    case hold(fn -> Code.eval_file(helper) && nil end, limit) do
      {_, {:ok, _}} ->
        nil

      {_, {kind, reason, stack}} ->
        {:error, "test_helper.exs fails: #{word(kind, reason, stack)}"}
    end
  end

  # A server may still be at work in `handle_continue`.
  defp settled(sign, tries) do
    :erlang.yield()
    now = sign()
    if now == sign or tries == 0, do: now, else: settled(now, tries - 1)
  end

  @doc "What is there now is what `reset/2` returns to."
  @spec keep() :: term
  def keep do
    level = :logger.get_primary_config().level
    put(spared: strays() ++ get(:spared), terms: terms(), level: level)
    put(settings: settings(), variables: System.get_env())
  end

  @doc "Has the next `reset/2` start the applications again."
  @spec spoil() :: term
  def spoil, do: put(sign: nil)

  @doc "`starting` is called between stopping and starting, if it comes to that."
  @spec reset((() -> term), timeout) :: :ok | {:error, String.t()}
  def reset(starting, limit) do
    stop(strays(), :kill)
    :logger.set_primary_config(:level, get(:level))
    restore(System.get_env(), get(:variables), &System.put_env/2, &System.delete_env/1)
    put_setting = fn {application, key}, value -> Application.put_env(application, key, value) end

    restore(
      settings(),
      get(:settings),
      put_setting,
      &Application.delete_env(elem(&1, 0), elem(&1, 1))
    )

    if sign() == get(:sign) do
      restore_terms(get(:terms))
    else
      get(:plan) |> elem(0) |> Enum.reverse() |> Enum.each(&Application.stop/1)
      stop(get(:started), :kill)
      put(started: [])
      restore_terms(%{})
      starting.()
      result = start(limit)
      put(terms: terms())
      result
    end
  end

  @doc "The persistent terms that the project may have stored."
  @spec terms() :: map
  def terms, do: for({key, _} = it <- :persistent_term.get(), own_key?(key), into: %{}, do: it)

  @spec restore_terms(map) :: :ok
  def restore_terms(terms),
    do: restore(terms(), terms, &:persistent_term.put/2, &:persistent_term.erase/1)

  defp own_key?(key) when tuple_size(key) > 0, do: own_key?(elem(key, 0))

  defp own_key?(key) when is_atom(key) do
    :ets.member(__MODULE__, {:own, key}) or key in elem(get(:plan), 0) or
      not (:erlang.module_loaded(key) or Application.spec(key, :vsn) != nil or
             String.starts_with?(Atom.to_string(key), ["Elixir.", "$", "ecg", "logger"]))
  end

  defp own_key?(_), do: true

  defp restore(now, wanted, put, delete) do
    for {key, _} <- now, not is_map_key(wanted, key), do: delete.(key)
    for {key, value} <- wanted, Map.fetch(now, key) !== {:ok, value}, do: put.(key, value)
    :ok
  end

  defp settings do
    for {application, _, _} <- Application.loaded_applications(),
        application not in [:kernel, :stdlib, :elixir],
        {key, value} <- Application.get_all_env(application),
        into: %{},
        do: {{application, key}, value}
  end

  # What tests started outside any application.
  defp strays do
    leader = {:group_leader, Process.whereis(__MODULE__)}
    all = for pid <- Process.list(), Process.info(pid, :group_leader) == leader, do: pid
    all -- [self() | get(:spared) ++ get(:started)]
  end

  defp sign do
    started = get(:started)
    tables = for it <- :ets.all(), :ets.info(it, :protection) == :public, do: it
    tables = Enum.filter(tables, &(:ets.info(&1, :owner) in started))
    {Enum.map(started, &Process.info(&1, :reductions)), Enum.map(tables, &digest/1)}
  end

  defp digest(table) do
    size = :ets.info(table, :size)
    if size > @largest_compared_table, do: size, else: :erlang.phash2(:ets.tab2list(table))
  rescue
    ArgumentError -> nil
  end

  defp put(pairs), do: :ets.insert(__MODULE__, pairs)
  defp get(key), do: :ets.lookup_element(__MODULE__, key, 2)
end
