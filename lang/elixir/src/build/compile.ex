# Compiles a project and its dependencies as for `mix test`. build.rs is the other end.
defmodule Ecg.Compile do
  @moduledoc false
  @compile [:no_ssa_opt, :no_bool_opt, :no_bsm_opt]
  import Ecg.Compile.Channel
  import Ecg.Compile.Compilers

  @native [:elixir_make, :make, :rustler, :cmake, :cc_precompiler, :bundlex, :unifex, :gleam]

  @spec main() :: no_return()
  def main do
    open()
    Mix.start()
    Mix.env(:test)
    archives = System.fetch_env!("ECG_ARCHIVES")
    if archives != "", do: Enum.each(Path.wildcard("#{archives}/*/*/ebin"), &Code.append_path/1)
    Code.compiler_options(ignore_module_conflict: true, debug_info: true, docs: true)
    root = System.fetch_env!("ECG_ROOT")
    File.cd!(root)
    if File.exists?("mix.exs"), do: attempt("mix.exs", fn -> Code.compile_file("mix.exs") end)
    project = describe(:project, root)
    config_path = project.config[:config_path] || "config/config.exs"
    config = configure(config_path)
    own = dependencies(project.config, root, true)
    done = Enum.reduce(own, [], &dependency(&1, own, &2))
    application(project, root, done, true)
    runtime = Path.join(Path.dirname(config_path), "runtime.exs")
    tell(["config", "", :erlang.term_to_binary(Config.Reader.merge(config, configure(runtime)))])
    receive_bytes(1)
  end

  defp configure(file) do
    read = fn -> Config.Reader.read!(file, env: :test, target: :host) end
    config = if File.exists?(file), do: attempt(file, read), else: []
    Application.put_all_env(config, persistent: true)
    config
  end

  # The project that Mix holds now, or a bare folder.
  defp describe(name, folder) do
    if File.exists?(Path.join(folder, "mix.exs")) do
      {module, config} = {Mix.Project.get!(), Mix.Project.config()}
      keys = if function_exported?(module, :application, 0), do: module.application(), else: []
      %{name: config[:app] || name, config: config, keys: keys}
    else
      source =
        with [file | _] <- Path.wildcard("{src,ebin}/*.{app.src,app}"), do: :file.consult(file)

      keys = with {:ok, [{:application, _, keys}]} <- source, do: keys
      %{name: name, config: [elixirc_paths: ["."]], keys: if(is_list(keys), do: keys, else: [])}
    end
  end

  # Tools such as linters are left out: they are no part of any test.
  defp dependencies(config, folder, own?) do
    for entry <- config[:deps] || [],
        options = entry |> Tuple.to_list() |> Enum.find([], &is_list/1),
        only = List.wrap(options[:only]),
        only == [] or if(own?, do: :test, else: :prod) in only,
        options[:runtime] != false or :dev not in only do
      name = elem(entry, 0)
      path = options[:path] || (options[:in_umbrella] && "../#{name}")
      place = if path, do: Path.expand(path, folder), else: fetched(name, options)
      {name, place, if(own?, do: Keyword.delete(options, :optional), else: options)}
    end
  end

  defp fetched(name, options) do
    Path.join([
      System.fetch_env!("ECG_DEPS"),
      "#{name}",
      options[:sparse] || options[:subdir] || ""
    ])
  end

  defp dependency({name, _, _} = entry, own, done) do
    {_, folder, options} = List.keyfind(own, name, 0, entry)

    cond do
      name in done ->
        done

      File.dir?(folder) ->
        within(name, folder, options, &with_needs(&1, folder, own, [name | done]))

      options[:optional] ->
        done

      true ->
        refuse("the dependency #{name} is not there", missing(options, folder))
    end
  end

  defp missing(options, folder) do
    if options[:path] || options[:in_umbrella],
      do: "ecg looks for `#{Path.basename(folder)}` at its `path:`, within the repository",
      else: "run `mix deps.get`"
  end

  defp within(name, folder, options, work) do
    described = fn _ -> work.(describe(name, folder)) end
    outer = Mix.env()
    Mix.env(options[:env] || if(options[:in_umbrella], do: :test, else: :prod))

    attempt("the dependency #{name}", fn ->
      if File.exists?(Path.join(folder, "mix.exs")),
        do: Mix.Project.in_project(name, folder, described),
        else: File.cd!(folder, fn -> described.(nil) end)
    end)
    |> tap(fn _ -> Mix.env(outer) end)
  end

  defp with_needs(project, folder, own, done) do
    erlang =
      for it <- project.keys[:applications] || [], do: {it, fetched(it, []), optional: true}

    needs = dependencies(project.config, folder, Mix.env() == :test) ++ erlang
    done = Enum.reduce(needs, done, &dependency(&1, own, &2))
    application(project, folder, Enum.filter(done, &List.keymember?(needs, &1, 0)), false)
    done
  end

  defp application(%{name: name} = project, folder, needs, own?) do
    built = if not own? and native?(project), do: users_build(name)
    home = built || folder
    ebin = Path.join(System.tmp_dir!(), "lib/#{name}/ebin")
    File.mkdir_p!(ebin)
    File.ln_s(Path.join(home, "priv"), Path.join(ebin, "../priv"))
    Code.prepend_path(ebin)
    tell(["application", "#{name}", home, Path.join(home, "priv") | Enum.map(needs, &"#{&1}")])
    <<size::32-little, start::binary>> = receive_bytes(4)

    for <<length::32-little, file::binary-size(length), count::32-little,
          bytes::binary-size(count) <- receive_bytes(size, start)>>,
        do: File.write(Path.join(ebin, file), bytes)

    if size == 0, do: make(project, ebin, built, needs, own?)
    Application.load(name)
  end

  defp make(project, ebin, built, needs, own?) do
    broken = if built, do: copy(built, ebin), else: compile(project, ebin, needs)

    with [{file, error} | _] when not own? <- broken do
      File.rm_rf!(ebin)
      why = "the dependency #{project.name} does not compile in the sandbox: #{file}: #{error}"
      copy(users_build(project.name, why), ebin)
    end

    if own?, do: for({file, error} <- broken, do: tell(["broken", file, error]))
    for file <- File.ls!(ebin), do: tell(["file", file, File.read!(Path.join(ebin, file))])
    unless own? and bound?(ebin), do: tell(["keep"])
  end

  defp native?(project) do
    Enum.any?(project.config[:compilers] || [], &(&1 in @native)) or File.dir?("c_src") or
      File.dir?("native")
  end

  defp users_build(name, why \\ nil) do
    all = for env <- ["test", "dev"], do: "#{System.fetch_env!("ECG_BUILD")}/#{env}/lib/#{name}"

    Enum.find(all, &File.exists?("#{&1}/ebin/#{name}.app")) ||
      refuse(
        why || "the dependency #{name} has native code, and has not been built",
        "run `MIX_ENV=test mix deps.compile`, and ecg will use that build"
      )
  end

  defp copy(built, ebin) do
    File.cp_r!(Path.join(built, "ebin"), ebin)
    []
  end
end
