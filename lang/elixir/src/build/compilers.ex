# Calls the compilers on the files of one application, and writes its `.app` file.
defmodule Ecg.Compile.Compilers do
  @moduledoc false
  @compile [:no_ssa_opt, :no_bool_opt, :no_bsm_opt]
  import Ecg.Compile.Channel, only: [brief: 1, tell: 1]

  @spec compile(map(), Path.t(), [atom()]) :: [{Path.t(), String.t()}]
  def compile(%{name: name, config: config} = project, ebin, needs) do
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

  # Code that holds a path in the snapshot is of no use to the next run.
  @spec bound?(Path.t()) :: boolean()
  def bound?(ebin) do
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
end
