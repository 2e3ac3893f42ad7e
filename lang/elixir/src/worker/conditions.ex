defmodule Ecg.Conditions do
  @moduledoc false
  # The world that cases run in. A VM goes from one to the next. Time is in `Ecg.Clock`. Each function
  # of three arguments is given a call by `Ecg.Shims`.

  alias Ecg.Effects

  @spec enter(map, map) :: nil
  def enter(conditions, settings) do
    Ecg.Cases.start()
    for {name, value} <- Process.delete(__MODULE__) || [], do: set(name, value)

    work = Path.join(Path.dirname(Ecg.Boot.folder()), "work-#{conditions["folder"]}")
    File.mkdir_p!(work)
    File.cd!(work)

    # A guard sets the variables that its case reads, and one that the settings pass in stays as it is.
    varied = Map.put(conditions["environment"], "LANG", conditions["locale"])
    varied = if conditions["held"], do: %{}, else: Map.drop(varied, settings["granted"])
    varied = Map.merge(varied, %{"HOME" => work, "TMPDIR" => work, "TZ" => conditions["zone"]})
    Process.put(__MODULE__, for({name, _} <- varied, do: {name, System.get_env(name)}))
    for {name, value} <- varied, do: set(name, value)

    more = %{"work" => work, "east" => east(conditions["zone"])}
    :ets.insert(Ecg.Cases, {:settings, conditions |> Map.merge(settings) |> Map.merge(more)})
    :persistent_term.put(__MODULE__, conditions["hash_seed"])
    nil
  end

  @doc "The conditions and the sandbox's settings, by their names as text."
  @spec settings() :: map
  def settings, do: :ets.lookup_element(Ecg.Cases, :settings, 2)

  defp set(name, nil), do: System.delete_env(name)
  defp set(name, value), do: System.put_env(name, value)

  # In seconds, from a POSIX zone, which counts westwards.
  defp east(zone) do
    [_, sign, hours | minutes] = Regex.run(~r/([-+]?)(\d+)(?::(\d+))?/, zone <> " 0")
    west = String.to_integer(hours) * 3600 + String.to_integer(List.first(minutes, "0")) * 60
    if sign == "-", do: west, else: -west
  end

  @doc "Each process has a generator of its own, and a guard can seed only that of the test."
  @spec draw(module, atom, list) :: term
  def draw(module, function, arguments) do
    if :erlang.get(:rand_seed) == :undefined do
      %{"random_seed" => seed, "held" => held?} = settings()
      Effects.note(:Random)

      if Ecg.Cases.runner?() do
        :rand.seed(:exsss, if(held?, do: 0, else: seed))
      else
        Effects.note(:unsteady)
        :rand.seed(:exsss, {seed, 1, Ecg.Clock.pass(1)})
      end
    end

    apply(module, function, arguments)
  end

  @spec entropy(module, atom, list) :: term
  def entropy(module, function, arguments) do
    if module == :crypto or is_atom(hd(arguments)) do
      Effects.note(:Random)
      Effects.note(:unsteady)
    end

    apply(module, function, arguments)
  end

  @doc "From OTP 26 the order of atom keys differs between runs, so here it differs between worlds."
  @spec order(module, atom, list) :: term
  def order(module, function, arguments) do
    seed = :persistent_term.get(__MODULE__)
    map = :lists.last(arguments)

    if seed != 0 and is_map(map) and map_size(map) > 1 do
      {atoms, others} = :lists.partition(&is_atom(elem(&1, 0)), :maps.to_list(map))

      if match?([_, _ | _], atoms),
        do: walk(function, arguments, permuted(atoms, seed) ++ others),
        else: apply(module, function, arguments)
    else
      apply(module, function, arguments)
    end
  end

  defp walk(:to_list, _, pairs), do: pairs
  defp walk(:keys, _, pairs), do: :lists.map(&elem(&1, 0), pairs)
  defp walk(:values, _, pairs), do: :lists.map(&elem(&1, 1), pairs)

  defp walk(:fold, [fun, first, _], pairs),
    do: :lists.foldl(fn {key, value}, sum -> fun.(key, value, sum) end, first, pairs)

  defp permuted(pairs, seed) when rem(seed, 2) == 1, do: :lists.reverse(pairs)

  defp permuted(pairs, seed) do
    ranked = :lists.map(&{:erlang.phash2({seed, elem(&1, 0)}), &1}, pairs)
    :lists.map(&elem(&1, 1), :lists.keysort(1, ranked))
  end

  @doc "The entries of a folder, in this world's order."
  @spec listed([name]) :: [name] when name: term
  def listed(names) do
    case settings()["listing"] do
      0 -> Enum.sort(names)
      1 -> Enum.sort(names, :desc)
      seed -> Enum.sort_by(names, &:erlang.phash2({seed, &1}))
    end
  end
end
