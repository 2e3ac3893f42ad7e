defmodule Ecg.Suite.Run do
  @moduledoc false
  # One test at a time under ExUnit's own runner, which keeps no order that it is given. So this
  # module poses as a module of tests that holds only the next one, and is the formatter too.
  # Neighbours from one module share its `setup_all`.

  use GenServer

  @doc "Call once, from a process that outlives every test."
  @spec prepare() :: term
  def prepare, do: :ets.new(__MODULE__, [:named_table, :public])

  @doc "What marks.rs puts before an assertion."
  @spec asserted() :: true
  def asserted, do: put(:asserted, true)

  @doc "`limit` is in milliseconds. The failure is only worded if that is `worded`."
  @spec test(module, atom, pos_integer, boolean) :: map
  def test(module, name, limit, worded) do
    all = module.__ex_unit__()
    test = Enum.find(all.tests, &(&1.name == name))
    own_limit = Map.get(test.tags, :timeout, Application.get_env(:ex_unit, :timeout))
    test = put_in(test.tags[:timeout], min(own_limit, limit))
    :ets.insert(__MODULE__, next: {%{all | tests: [test]}, limit}, asserted: false, state: :lost)

    {micros, _} = :timer.tc(fn -> ExUnit.run([__MODULE__]) end)
    group = get(:group) || %{probes: [], fuel: 0, micros: 0}

    # A guard with this tag passes for as long as its block fails.
    failed? = get(:state) == nil and test.tags[:expected_failure] == true

    %{
      end: if(failed?, do: :ExpectedFailure, else: ending(get(:state), limit, worded)),
      asserted: get(:asserted),
      probes: :lists.usort(group.probes ++ Ecg.Probes.hits()),
      fuel: group.fuel + Ecg.Probes.used(),
      micros: group.micros + micros
    }
  end

  @doc "Undoes what a test stored for later calls, so that the next one reaches the same code."
  @spec forget_terms() :: term
  def forget_terms do
    with %{terms: terms} <- get(:group), do: Ecg.Suite.State.restore_terms(terms)
  end

  @doc "Call before each test."
  @spec come_to(module) :: term
  def come_to(module), do: match?(%{module: ^module}, get(:group)) or leave_module()

  @doc "Ends what `setup_all` began."
  @spec leave_module() :: term
  def leave_module do
    with [group: %{pid: pid, limit: limit}] <- :ets.take(__MODULE__, :group) do
      Ecg.Suite.State.stop([pid], :shutdown)
      ExUnit.OnExitHandler.run(pid, limit)
    end
  end

  @spec __ex_unit__() :: ExUnit.TestModule.t()
  def __ex_unit__, do: %{elem(get(:next), 0) | name: __MODULE__}

  @spec __ex_unit__(atom) :: term
  def __ex_unit__(question), do: elem(get(:next), 0).name.__ex_unit__(question)

  @spec __ex_unit__(:setup_all, map) :: map
  def __ex_unit__(:setup_all, context) do
    case (get(:group) || enter_module(context)).result do
      {:ok, shared} -> Map.merge(context, shared)
      {kind, reason, stack} -> :erlang.raise(kind, reason, stack)
    end
  end

  defp enter_module(context) do
    {%{name: module}, limit} = get(:next)

    set_up = fn ->
      ExUnit.OnExitHandler.register(self())
      module.__ex_unit__(:setup_all, Map.merge(context, %{module: module, case: module}))
    end

    {micros, {pid, result}} = :timer.tc(fn -> Ecg.Suite.State.hold(set_up, limit) end)

    group = %{
      module: module,
      pid: pid,
      result: result,
      limit: limit,
      terms: Ecg.Suite.State.terms(),
      probes: Ecg.Probes.hits(),
      fuel: Ecg.Probes.used(),
      micros: micros
    }

    put(:group, group)
    group
  end

  defp ending(nil, _, _), do: :Passed
  defp ending(:lost, _, _), do: %{Failed: "its `setup_all` was ended"}
  defp ending({:invalid, module}, limit, worded), do: ending(module.state, limit, worded)
  defp ending({:failed, [{_, %ExUnit.TimeoutError{timeout: limit}, _} | _]}, limit, _), do: :Hung
  defp ending({:failed, [{:exit, :ecg_timeout, _} | _]}, _, _), do: :Hung

  defp ending({:failed, [{_, %ErlangError{original: {:ecg, :halt}}, _} | _]}, _, _),
    do: %{Failed: "it halts the VM"}

  defp ending({:failed, _}, _, false), do: %{Failed: ""}

  defp ending({:failed, [{kind, reason, stack} | _]}, _, true),
    do: %{Failed: Ecg.Suite.State.word(kind, reason, stack)}

  defp ending({_skipped, why}, _, _), do: %{Skipped: to_string(why)}

  @impl true
  def init(_), do: {:ok, nil}

  @impl true
  def handle_cast({:test_finished, test}, nil) do
    # A parameterized module runs its test several times.
    if get(:state) in [:lost, nil], do: put(:state, test.state)
    {:noreply, nil}
  end

  def handle_cast(_, nil), do: {:noreply, nil}

  defp put(key, value), do: :ets.insert(__MODULE__, {key, value})
  defp get(key), do: Keyword.get(:ets.lookup(__MODULE__, key), key)
end
