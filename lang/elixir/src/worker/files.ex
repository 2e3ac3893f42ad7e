defmodule Ecg.Files do
  @moduledoc false
  # A case may use its working folder, and read the project and the runtime. Each function of three
  # arguments is given a call by `Ecg.Shims`.

  alias Ecg.{Conditions, Effects}

  @system ["/usr", "/lib", "/dev/null", "/dev/urandom", "/dev/zero"]

  @spec read(module, atom, list) :: term
  def read(module, function, [path | _] = arguments) do
    if may?(:read, path), do: apply(module, function, arguments), else: refusal(function)
  end

  @spec write(module, atom, list) :: term
  def write(module, function, arguments) do
    path = Enum.at(arguments, if(module == :ets, do: 1, else: 0))
    if may?(:write, path), do: apply(module, function, arguments), else: refusal(function)
  end

  @spec list(module, atom, list) :: term
  def list(module, function, arguments) do
    with {:ok, names} <- read(module, function, arguments), do: {:ok, Conditions.listed(names)}
  end

  @spec open(module, atom, list) :: term
  def open(:dets, function, [name, options] = arguments) do
    path = :proplists.get_value(:file, List.wrap(options), name)
    Effects.afterwards({:dets, name}, fn -> :dets.close(name) end)
    if may?(:write, path), do: apply(:dets, function, arguments), else: refusal(function)
  end

  def open(module, function, [_, modes] = arguments) do
    cond do
      :ram in List.wrap(modes) ->
        apply(module, function, arguments)

      Enum.any?(List.wrap(modes), &(&1 in [:write, :append, :exclusive])) ->
        write(module, function, arguments)

      true ->
        read(module, function, arguments)
    end
  end

  @spec move(module, atom, list) :: term
  def move(module, function, [from, to | _] = arguments) do
    if may?(if(function == :copy, do: :read, else: :write), from) and may?(:write, to),
      do: apply(module, function, arguments),
      else: refusal(function)
  end

  defp refusal(:wildcard), do: []
  defp refusal(function) when function in [:is_file, :is_dir, :is_regular], do: false
  defp refusal(_), do: {:error, :eacces}

  defp may?(access, {path, modes}) when is_list(modes), do: may?(access, path)

  defp may?(_, device) when not (is_binary(device) or is_list(device) or is_atom(device)),
    do: true

  defp may?(access, given) do
    %{"work" => work} = settings = Conditions.settings()
    name = Effects.text(given)
    path = Path.expand(Path.absname(name, work))
    readable = [settings["workspace"] | settings["readable"]] ++ @system

    cond do
      within?(path, [work]) ->
        Effects.afterwards(:scratch, fn -> wipe(work) end)
        Effects.note(:Scratch)

      path == "/dev/null" ->
        true

      access == :write ->
        not Effects.note(%{Write: shown(name, settings)})

      path == "/dev/stdin" ->
        not Effects.note(:Stdin)

      # Making a folder looks at each one above it.
      within?(work, [path]) ->
        true

      within?(path, readable) and not hidden?(path, settings) ->
        true

      true ->
        not Effects.note(%{Hidden: shown(name, settings)})
    end
  end

  defp hidden?(path, %{"hidden" => hidden, "workspace" => top}),
    do: within?(path, Enum.map(hidden, &Path.absname(&1, top)))

  defp within?(path, folders),
    do: Enum.any?(folders, &(path == &1 or String.starts_with?(path, &1 <> "/")))

  defp shown(name, settings), do: String.replace_prefix(name, settings["snapshot"] <> "/", "")

  defp wipe(work) do
    File.mkdir_p(work)
    File.chmod(work, 0o700)
    for name <- File.ls!(work), do: File.rm_rf(Path.join(work, name))
    File.cd(work)
  end
end
