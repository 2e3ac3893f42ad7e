defmodule Ecg.Modules do
  @moduledoc false
  # The project's code: its compiled modules as files that load when they are needed, and the units
  # that stand in for some of them. vm.rs is the other end.

  alias Ecg.{Boot, Redirect}

  # Those that only a test runner needs, that would print, or that open the network.
  @unstarted [
    :kernel,
    :stdlib,
    :elixir,
    :logger,
    :mix,
    :ex_unit,
    :iex,
    :sasl,
    :inets,
    :ssl,
    :mnesia,
    :os_mon
  ]

  @spec install([String.t()], [atom], binary, boolean) :: nil
  def install(paths, applications, config, watched?) do
    :code.add_pathsa(paths |> Enum.reverse() |> Enum.map(&String.to_charlist/1))
    :code.add_patha(Boot.folder())

    files =
      for path <- Enum.reverse(paths),
          {:ok, names} <- [:prim_file.list_dir(path)],
          name <- names,
          :lists.suffix(~c".beam", name),
          into: %{},
          do: {List.to_atom(Enum.drop(name, -5)), path <> "/" <> List.to_string(name)}

    for {module, file} <- files do
      with true <- watched?,
           {:ok, beam} <- :prim_file.read_file(file),
           watched when watched != beam <- Redirect.redirect(beam),
           do: Boot.store(module, watched)

      # A consolidated protocol takes the place of one that is loaded.
      if :erlang.module_loaded(module), do: unload(module)
    end

    :persistent_term.put(__MODULE__, Map.new(files, &{elem(&1, 0), true}))
    Enum.each(applications, &Application.load/1)
    if config != "", do: Application.put_all_env(:erlang.binary_to_term(config), persistent: true)
    nil
  end

  @doc "Whether the module is of the project or its dependencies, or is the one that is loaded."
  @spec own?(module) :: boolean
  def own?(module) do
    is_map_key(:persistent_term.get(__MODULE__), module) or :ets.member(Ecg.Cases, {:own, module})
  end

  @spec compile(String.t(), String.t()) :: {:bytes, binary}
  def compile(file, text) do
    %{"snapshot" => snapshot, "work" => work} = Ecg.Conditions.settings()
    Code.compiler_options(ignore_module_conflict: true, debug_info: false, docs: false)
    Code.put_compiler_option(:no_warn_undefined, :all)
    Ecg.Probes.refuel(:infinity)
    if text =~ "Mix.", do: imitate_mix()
    # Optimising is half of the compiler's work.
    System.put_env("ERL_COMPILER_OPTIONS", "[no_ssa_opt]")
    File.cd!(snapshot)
    {_, monitor} = spawn_monitor(fn -> exit({:compiled, compiled(file, text)}) end)
    ending = receive(do: ({:DOWN, ^monitor, _, _, reason} -> reason))
    File.cd!(work)
    System.delete_env("ERL_COMPILER_OPTIONS")

    case ending do
      {:compiled, {:ok, beams}} ->
        for {module, _} <- beams, do: restore(module)
        {:bytes, :erlang.term_to_binary(beams)}

      {:compiled, {:error, message}} ->
        # The modules before the fault are loaded.
        for {module, []} <- :code.all_loaded(), own?(module), do: restore(module)

        Boot.blocked(
          "#{Path.relative_to(file, snapshot)} does not compile: #{message}",
          "fix the file, and run again"
        )

      reason ->
        Boot.blocked(
          "compiling #{Path.relative_to(file, snapshot)} ended in #{inspect(reason)}",
          nil
        )
    end
  end

  defp compiled(file, text) do
    {:ok, Code.compile_string(text, file)}
  catch
    kind, reason -> {:error, Exception.format_banner(kind, reason, __STACKTRACE__)}
  end

  defp imitate_mix do
    with {:ok, _} <- Application.ensure_all_started(:mix), do: apply(Mix, :env, [:test])
  end

  @spec hold([{binary, binary | :held}]) :: nil
  def hold(units) do
    before = Process.get(:units, %{})
    units = for {key, it} <- units, do: {key, before[key] || :erlang.binary_to_term(it)}
    {old, new} = {Process.get(:held, %{}), Map.new(Enum.flat_map(units, &elem(&1, 1)))}
    Process.put(:units, Map.new(units))
    Process.put(:held, new)
    for module <- Map.keys(Map.merge(old, new)), old[module] != new[module], do: restore(module)
    for {module, _} <- new, do: :ets.insert(Ecg.Cases, {{:own, module}})
    nil
  end

  defp restore(module) do
    unload(module)

    if beam = Process.get(:held, %{})[module],
      do: :code.load_binary(module, ~c"held", Redirect.redirect(beam))
  end

  defp unload(module) do
    if :erlang.check_old_code(module), do: :code.purge(module)
    if :erlang.module_loaded(module), do: :code.delete(module)
    if :erlang.check_old_code(module), do: :code.purge(module)
  end

  @doc "Makes a module the target. Gives the versions of the applications that its own needs."
  @spec load(module) :: %{atom => String.t()}
  def load(module) do
    watch(module)

    with {:error, why} <- Code.ensure_loaded(module) do
      hint = if why == :on_load_failure, do: "build its native library with `mix compile`"
      Boot.blocked("the module #{inspect(module)} cannot be loaded (#{why})", hint)
    end

    :ets.insert(Ecg.Cases, {{:own, module}})

    needed =
      with {:ok, app} <- :application.get_application(module),
           do: Application.spec(app, :applications)

    needed = if is_list(needed), do: Enum.filter(needed -- @unstarted, &dependency?/1), else: []
    Enum.each(needed, &start/1)

    for app <- needed,
        version = Application.spec(app, :vsn),
        into: %{},
        do: {app, to_string(version)}
  end

  # An installed module's own calls of the outside world are watched too.
  defp watch(module) do
    with false <- own?(module) or :code.is_sticky(module) or module in :erlang.pre_loaded(),
         {_, beam, _} <- :code.get_object_code(module),
         watched when watched != beam <- Redirect.redirect(beam) do
      Boot.store(module, watched)
      :code.soft_purge(module) and :code.load_file(module)
    end
  end

  # The project's own applications stay down, for a case starts the servers that it needs.
  defp dependency?(app) do
    case Application.spec(app, :mod) do
      {module, _} ->
        Code.ensure_loaded?(module) and
          to_string(module.module_info(:compile)[:source]) =~ "/deps/"

      _ ->
        true
    end
  end

  # One that cannot start shows in the cases that need it.
  defp start(app) do
    with nil <- Process.put({:started, app}, true), {_, _} <- Application.spec(app, :mod) do
      Enum.each(Application.spec(app, :applications) -- @unstarted, &start/1)
      {pid, monitor} = spawn_monitor(fn -> Application.ensure_all_started(app) end)

      receive do
        {:DOWN, ^monitor, _, _, _} ->
          :lists.foreach(&:logger.remove_handler/1, :logger.get_handler_ids())
      after
        5000 -> Process.exit(pid, :kill)
      end
    end
  end
end
