# Compiles a project and its dependencies as for `mix test`. build.rs is the other end.
defmodule Ecg.Compile do
  @moduledoc false
  @compile [:no_ssa_opt, :no_bool_opt, :no_bsm_opt]
  @native [:elixir_make, :make, :rustler, :cmake, :cc_precompiler, :bundlex, :unifex, :gleam]

  @spec main() :: no_return()
  def main do
    Process.register(Port.open({:fd, 0, 1}, [:binary, :eof]), __MODULE__)
    silence()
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

  # What is printed while compiling must stay out of the channel.
  defp silence do
    Process.group_leader(self(), Process.whereis(:standard_error))
    if Process.whereis(:user), do: Process.unregister(:user)
    Process.register(spawn(&forward/0), :user)
    :logger.set_primary_config(:level, :none)
  end

  defp forward do
    receive do: (message -> send(:standard_error, message))
    forward()
  end

  defp tell(fields) do
    frame = Enum.intersperse(fields, 0)
    Port.command(__MODULE__, [<<IO.iodata_length(frame)::32-little>> | frame])
  end

  defp receive_bytes(least, bytes \\ <<>>)
  defp receive_bytes(least, bytes) when byte_size(bytes) >= least, do: bytes

  defp receive_bytes(least, bytes) do
    receive do
      {port, {:data, more}} when is_port(port) -> receive_bytes(least, bytes <> more)
      {port, :eof} when is_port(port) -> System.halt()
    end
  end

  defp refuse(reason, hint) do
    tell(["refused", reason, hint])
    receive_bytes(1)
  end

  defp attempt(file, work) do
    work.()
  catch
    kind, error ->
      refuse(
        "#{file} fails: #{brief(Exception.format_banner(kind, error, __STACKTRACE__))}",
        "check that `mix test` starts; `variables` in ecg.ron gives it the variables that it reads"
      )
  end

  defp brief(text) do
    lines = text |> to_string() |> String.split("\n", trim: true) |> Enum.take(2)
    lines = Enum.reject(lines, &String.starts_with?(&1, "    ("))
    lines |> Enum.map_join(" ", &String.trim/1) |> String.trim_leading("** ")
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

  # Code that holds a path in the snapshot is of no use to the next run.
  defp bound?(ebin) do
    Enum.any?(Process.get(:files), &(File.read!(&1) =~ "__DIR__" and holds_path?(&1, ebin)))
  end

  defp holds_path?(file, ebin) do
    Enum.any?(Path.wildcard("#{ebin}/*.beam"), fn beam ->
      case :beam_lib.chunks(to_charlist(beam), [~c"CInf", ~c"LitT"]) do
        {:ok, {_, [{_, info}, {_, <<size::32, literals::binary>>}]}} ->
          to_string(:erlang.binary_to_term(info)[:source]) == file and
            if(size == 0, do: literals, else: :zlib.uncompress(literals)) =~ File.cwd!()

        _ ->
          false
      end
    end)
  end

  defp compile(%{name: name, config: config} = project, ebin, needs) do
    File.ln_s(Path.expand("include"), Path.join(ebin, "../include"))

    erlang =
      Enum.flat_map(sources(config[:erlc_paths] || ["src"], "{yrl,xrl,erl}"), &erlang(&1, ebin))

    files =
      if name == :project or config[:app], do: sources(config[:elixirc_paths], "ex"), else: []

    Process.put(:files, files)
    specify(project, ebin, needs)
    broken = erlang ++ elixir(files, ebin)
    specify(project, ebin, needs)
    for {file, error} <- broken, do: {Path.relative_to_cwd(file), error}
  end

  defp sources(folders, ending) do
    for folder <- folders,
        file <-
          if(File.dir?(folder), do: Path.wildcard("#{folder}/**/*.#{ending}"), else: [folder]),
        File.regular?(file),
        uniq: true,
        do: Path.expand(file)
  end

  defp erlang(file, ebin) do
    made = to_charlist(Path.join(System.tmp_dir!(), Path.basename(Path.rootname(file)) <> ".erl"))
    folders = for folder <- ["include", "src"], do: {:i, to_charlist(folder)}
    options = [:debug_info, :return_errors, outdir: to_charlist(ebin)] ++ folders

    outcome =
      case Path.extname(file) do
        ".erl" ->
          :compile.file(to_charlist(file), options)

        ".yrl" ->
          with {:ok, _} <- :yecc.file(to_charlist(file), parserfile: made),
               do: :compile.file(made, options)

        ".xrl" ->
          with {:ok, _} <- :leex.file(to_charlist(file), scannerfile: made),
               do: :compile.file(made, options)
      end

    case outcome do
      {:ok, _} -> []
      {:error, [{_, [{_, module, why} | _]} | _], _} -> [{file, brief(module.format_error(why))}]
      _ -> [{file, "it is not valid"}]
    end
  end

  # After an error, the files that it cut short are compiled without the one at fault.
  defp elixir([], _), do: []

  defp elixir(files, ebin) do
    finished = :ets.new(:finished, [:public])

    options = [
      dest: ebin,
      each_file: fn file, _ -> :ets.insert(finished, {file}) end,
      each_module: fn _, module, beam ->
        if is_binary(beam), do: File.write!("#{ebin}/#{module}.beam", beam)
        tell(["progress"])
      end
    ]

    # A failed attempt leaves messages behind, on which the next one in that process would wait.
    attempt = Task.async(Kernel.ParallelCompiler, :compile_to_path, [files, ebin, options])

    case Task.await(attempt, :infinity) do
      {:ok, _, _} ->
        []

      {:error, errors, _} ->
        left = Enum.reject(files, &:ets.member(finished, &1))

        errors =
          for {file, place, text} <- errors, do: {file && Path.expand(file), explain(place, text)}

        own = errors |> Enum.filter(&(elem(&1, 0) in files)) |> Enum.uniq_by(&elem(&1, 0))
        broken = if own == [], do: Enum.map(left, &{&1, elem(hd(errors), 1)}), else: own
        broken ++ elixir(left -- Enum.map(broken, &elem(&1, 0)), ebin)
    end
  end

  defp explain({line, _}, text), do: explain(line, text)

  defp explain(line, text) do
    text = brief(text)

    if is_integer(line) and line > 0 and not (text =~ ":#{line}"),
      do: "line #{line}: #{text}",
      else: text
  end

  defp specify(%{name: name, config: config, keys: keys}, ebin, needs) do
    modules =
      for file <- File.ls!(ebin), file =~ ~r/\.beam$/, do: String.to_atom(Path.rootname(file))

    idle =
      for entry <- config[:deps] || [],
          list <- Tuple.to_list(entry),
          is_list(list),
          list[:runtime] == false or list[:app] == false,
          do: elem(entry, 0)

    named = for entry <- config[:deps] || [], elem(entry, 0) in needs, do: elem(entry, 0)
    extra = for it <- keys[:extra_applications] || [], is_atom(it), do: it
    started = [:kernel, :stdlib, :elixir] ++ extra ++ (keys[:applications] || named -- idle)

    fixed = [
      vsn:
        to_charlist(config[:version] || if(is_list(keys[:vsn]), do: keys[:vsn], else: "0.0.0")),
      description: to_charlist(name),
      modules: Enum.sort(modules),
      applications: Enum.uniq(started)
    ]

    term =
      {:application, name, fixed ++ Keyword.take(keys, [:mod, :env, :registered, :start_phases])}

    File.write!(
      "#{ebin}/#{name}.app",
      :unicode.characters_to_binary(:io_lib.format(~c"~tp.~n", [term]))
    )
  end
end

Ecg.Compile.main()
