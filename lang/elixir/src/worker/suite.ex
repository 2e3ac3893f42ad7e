defmodule Ecg.Suite do
  @moduledoc false
  # The project's own tests, loaded once and run in any order. suite/mod.rs is the other end.

  alias Ecg.Probes
  alias Ecg.Suite.{Run, State, View, World}

  @start_limit 60_000
  # A test's code runs a few times, so optimizing it takes longer than it saves.
  @quick "[no_ssa_opt, no_bool_opt, no_share_opt, no_recv_opt, no_bsm_opt, no_postopt]"

  @doc "Makes the working folder and starts the project. Gives the probes that this reached."
  @spec prepare(map) :: map
  def prepare(%{"snapshot" => snapshot, "overlay" => overlay, "roots" => roots} = settings) do
    view = Path.join([System.get_env("HOME"), settings["name"]])
    View.make(snapshot, view)
    for {path, text} <- overlay, do: View.write(Path.join(view, path), text)
    File.cd!(view)
    roots = Enum.map(roots, &Path.expand(&1, view))

    helpers =
      Enum.filter(Enum.map(roots, &Path.join(&1, "test/test_helper.exs")), &File.exists?/1)

    :ets.new(__MODULE__, [:named_table, :public])
    put(view: view, roots: roots, listing: [], probed: settings["probed"])

    Code.put_compiler_option(:ignore_module_conflict, true)
    World.enter(view)
    Run.prepare()

    State.prepare(
      Enum.map(settings["applications"], &String.to_atom/1),
      helpers,
      settings["seed"]
    )

    apart(fn ->
      case State.start(@start_limit) do
        :ok -> %{Ok: Enum.sort(Probes.hits())}
        {:error, why} -> %{Err: why}
      end
    end)
  end

  @doc "Compiles and loads a file of tests. The bytes are for `adopt/1`, here or in another VM."
  @spec compile(map) :: {:bytes, binary}
  def compile(%{"path" => path, "root" => root}) do
    File.cd!(Path.expand(root, get(:view)))
    file = Path.expand(path, get(:view))
    put(beams: [])
    keep = fn _, module, beam -> put(beams: [{module, beam} | get(:beams)]) end
    options = [each_module: keep, return_diagnostics: true]

    Enum.each(
      [docs: false, debug_info: false, no_warn_undefined: []],
      &Code.put_compiler_option(elem(&1, 0), elem(&1, 1))
    )

    System.put_env("ERL_COMPILER_OPTIONS", @quick)
    # Tests are run by name, so the list that ExUnit keeps of them is dropped.
    {_, result} =
      State.hold(fn -> Kernel.ParallelCompiler.require([file], options) end, @start_limit)

    Supervisor.terminate_child(ExUnit.Supervisor, ExUnit.Server)
    Supervisor.restart_child(ExUnit.Supervisor, ExUnit.Server)
    System.delete_env("ERL_COMPILER_OPTIONS")
    Enum.each([:docs, :debug_info], &Code.put_compiler_option(&1, true))

    case result do
      {:ok, {:ok, _, warnings}} ->
        warnings = for {^file, line, text} <- notes(warnings), do: {line, text}
        {:bytes, :erlang.term_to_binary({Enum.reverse(get(:beams)), warnings})}

      {:ok, {:error, errors, _}} ->
        text = Enum.map_join(notes(errors), "\n", &elem(&1, 2))
        text = String.replace(text, ~r/\n +\((elixir|stdlib|ex_unit) .*/, "")
        Ecg.Boot.blocked(String.replace(text, ["** ", get(:view) <> "/"], ""), nil)

      {:exit, :ecg_timeout, _} ->
        Ecg.Boot.died("did not finish loading", 0)

      {kind, reason, stack} ->
        Ecg.Boot.blocked(State.word(kind, reason, stack), nil)
    end
  end

  defp notes(%{compile_warnings: early, runtime_warnings: late}), do: notes(early ++ late)
  defp notes(all), do: Enum.map(all, &note/1)

  defp note(%{file: file, position: at, message: text}), do: note({file, at, text})
  defp note({file, {line, _}, text}), do: note({file, line, text})
  defp note({file, line, text}), do: {file, line || 0, IO.chardata_to_string(text)}

  @doc "The tests of a compiled file, in the order in which they are written."
  @spec adopt(binary) :: map
  def adopt(bytes) do
    {beams, warnings} = :erlang.binary_to_term(bytes)

    for {module, plain} <- beams,
        beam = Ecg.Redirect.redirect(plain),
        not loaded?(module, beam) do
      :code.purge(module)
      :code.load_binary(module, [], beam)
    end

    suites = for {module, _} <- beams, function_exported?(module, :__ex_unit__, 0), do: module

    tests =
      for module <- suites, test <- Enum.reverse(module.__ex_unit__().tests) do
        %{module: module, name: test.name, line: test.tags.line}
      end

    %{
      tests: Enum.sort_by(tests, & &1.line),
      warnings: warnings,
      has_helpers: length(suites) < length(beams)
    }
  end

  defp loaded?(module, beam) do
    :erlang.module_loaded(module) and
      :beam_lib.md5(beam) == {:ok, {module, module.module_info(:md5)}}
  end

  @doc "What is there now is the state that collecting left."
  @spec keep(nil) :: nil
  def keep(nil) do
    put(listing: View.list(Enum.flat_map(get(:roots), &[&1, Path.join(&1, "test")])))
    State.keep()
    nil
  end

  @doc """
  Tells how each test ends, until one hangs or `most` are red. If the request is `fresh`, the
  project starts under its mutant. Gives the reason if it then does not start.
  """
  @spec run(map) :: String.t() | nil
  def run(%{"mutant" => mutant, "fresh" => fresh} = request) do
    apart(fn ->
      if fresh, do: State.spoil()
      View.tidy(get(:listing))
      limit = if fresh, do: request["limit"] + 5_000, else: @start_limit
      started = State.reset(fn -> if fresh, do: Probes.switch(mutant) end, limit)
      Ecg.Boot.tell(nil)
      Probes.switch(mutant)
      if started == :ok, do: each(request["tests"], request["most"], request)
      Run.leave_module()
      Probes.switch(0)
      if fresh, do: State.spoil()
      with {:error, why} <- started, do: why, else: (_ -> nil)
    end)
  end

  defp each(tests, most, _) when tests == [] or most == 0, do: nil

  defp each([[module, name, root] | rest], most, %{"fuel" => fuel} = request) do
    File.cd!(Path.expand(root, get(:view)))
    module = String.to_atom(module)
    Run.come_to(module)
    Ecg.Effects.settle()
    World.testing(true)
    Probes.reset()
    Probes.refuel(fuel || :infinity)
    ran = Run.test(module, String.to_atom(name), request["limit"], fuel == nil)
    ran = if Probes.dry(), do: %{ran | end: :Hung}, else: ran
    Probes.refuel(:infinity)
    World.testing(false)
    if get(:probed), do: Run.forget_terms()
    ran = if fuel, do: %{ran | probes: []}, else: ran

    Ecg.Boot.tell(
      Map.put(ran, :effects, Enum.filter(Ecg.Effects.settle(), &Ecg.Effects.blocked?([&1])))
    )

    case ran.end do
      :Hung -> nil
      %{Failed: _} -> each(rest, most - 1, request)
      _ -> each(rest, most, request)
    end
  end

  # The process that serves requests traps exits, and must not get the messages of tests.
  defp apart(work) do
    {pid, result} = State.hold(work, :infinity)
    State.stop([pid], :kill)

    case result do
      {:ok, answer} -> answer
      {:exit, reason, []} -> Ecg.Boot.died("ended ExUnit's runner (#{inspect(reason)})", 0)
      {kind, reason, stack} -> :erlang.raise(kind, reason, stack)
    end
  end

  defp put(pairs), do: :ets.insert(__MODULE__, pairs)
  defp get(key), do: :ets.lookup_element(__MODULE__, key, 2)
end
