defmodule Ecg.Effects do
  @moduledoc false
  # Notes what a case attempts and fails it early. The sandbox is what enforces. Each function of
  # three arguments is given a call by `Ecg.Shims`.

  @harmless [
    :Scratch,
    :Clock,
    :Sleep,
    :Random,
    :Warning,
    :Variable,
    :Lapse,
    :Race,
    :Collaborator,
    :unsteady
  ]
  @longest_binary 64 * 1024 * 1024

  @typedoc "As serde spells an `Effect`, or `:unsteady` for what no guard could hold still."
  @type effect :: atom | %{atom => term}

  @spec start() :: term
  def start, do: :ets.new(__MODULE__, [:named_table, :public, :ordered_set])

  @spec note(effect) :: true
  def note(effect), do: :ets.insert(__MODULE__, {{:effect, effect}, nil})

  @doc "Has `repair` run when the case is over, unless one with this key will."
  @spec afterwards(term, (() -> term)) :: boolean
  def afterwards(key, repair), do: :ets.insert_new(__MODULE__, {{:repair, key}, repair})

  @doc "Undoes what the case changed, and gives its effects."
  @spec settle() :: [effect]
  def settle do
    if :ets.first(__MODULE__) == :"$end_of_table" do
      []
    else
      noted = :ets.tab2list(__MODULE__)
      :ets.delete_all_objects(__MODULE__)
      for {{:repair, _}, repair} <- noted, do: repair.()
      for {{:effect, effect}, _} <- noted, do: effect
    end
  end

  @spec kind(effect) :: atom
  def kind(effect) when is_atom(effect), do: effect
  def kind(effect), do: hd(:maps.keys(effect))

  @spec blocked?([effect]) :: boolean
  def blocked?(effects), do: :lists.any(&(kind(&1) not in @harmless), effects)

  @spec variable(module, atom, list) :: term
  def variable(module, function, []) do
    note(:unsteady)
    apply(module, function, [])
  end

  # Erlang's own modules are not redirected, so what this one reads is not seen.
  def variable(:filename, function, arguments) do
    Enum.each([~c"HOME", ~c"XDG_CACHE_HOME", ~c"XDG_CONFIG_HOME", ~c"XDG_DATA_HOME"], &read/1)
    apply(:filename, function, arguments)
  end

  def variable(module, function, [name | _] = arguments) do
    result = apply(module, function, arguments)
    read(name)
    result
  end

  defp read(name) do
    # These are the working folder, for which a guard puts its own.
    value = if name in [~c"TMPDIR", ~c"HOME"], do: ".", else: :os.getenv(name)

    unless :ets.member(__MODULE__, {:repair, {:variable, name}}) do
      note(%{Variable: [text(name), if(value, do: text(value))]})
    end
  end

  @spec change(module, atom, list) :: term
  def change(module, function, arguments) do
    remember(module, arguments)
    apply(module, function, arguments)
  end

  # A guard would leave the change for the tests that follow it.
  defp remember(:os, [name | _]) do
    old = :os.getenv(name)
    note(%{Process: "sets the variable #{text(name)}"})

    afterwards({:variable, name}, fn ->
      if old, do: :os.putenv(name, old), else: :os.unsetenv(name)
    end)
  end

  defp remember(:persistent_term, [key | _]) do
    old = :persistent_term.get(key, __MODULE__)

    afterwards({:term, key}, fn ->
      if old == __MODULE__, do: :persistent_term.erase(key), else: :persistent_term.put(key, old)
    end)
  end

  defp remember(:application, [config | _]) when is_list(config) do
    for {app, pairs} <- config, {key, _} <- pairs, do: remember(:application, [app, key])
  end

  defp remember(:application, [app, key | _]) do
    old = :application.get_env(app, key)
    note(%{Process: "sets the application's environment"})

    afterwards({:env, app, key}, fn ->
      case old do
        {:ok, value} -> :application.set_env(app, key, value, persistent: true)
        :undefined -> :application.unset_env(app, key, persistent: true)
      end
    end)
  end

  @spec program(module, atom, list) :: term
  def program(module, function, [command | _] = arguments) do
    words = text(if is_tuple(command), do: elem(command, 1), else: command)
    name = words |> String.split() |> List.first("") |> Path.basename()
    allowed = Enum.map(Ecg.Conditions.settings()["programs"], &Path.basename/1)

    if name in allowed do
      note(%{AllowedProgram: name})
      apply(module, function, arguments)
    else
      note(%{Program: name})
      if function == :find_executable, do: false, else: :erlang.error({:ecg, :refused})
    end
  end

  @spec halt(module, atom, list) :: no_return
  def halt(module, _, _) do
    note(%{Process: if(module == :init, do: "System.stop", else: "System.halt")})
    :erlang.error({:ecg, :halt})
  end

  @spec process(module, atom, list) :: no_return
  def process(module, function, _) do
    note(%{Process: "#{inspect(module)}.#{function}"})
    :erlang.error({:ecg, :refused})
  end

  @spec network(module, atom, list) :: {:error, :enetunreach}
  def network(module, function, _) do
    note(%{Network: "#{inspect(module)}.#{function}"})
    {:error, :enetunreach}
  end

  @doc "These write straight to the channel."
  @spec print(module, atom, list) :: true
  def print(_, _, _), do: true

  @doc "The VM ends if it cannot have a binary, and no cap on a heap counts one."
  @spec repeat(module, atom, list) :: binary
  def repeat(_, _, [part, times])
      when is_integer(times) and byte_size(part) * times > @longest_binary,
      do: :erlang.error({:ecg, :killed})

  def repeat(module, function, arguments), do: apply(module, function, arguments)

  @doc "A name or a path, however it was given."
  @spec text(term) :: String.t()
  def text(name) do
    IO.chardata_to_string(name)
  rescue
    _ -> if is_atom(name), do: Atom.to_string(name), else: ""
  end
end
