defmodule Ecg.Probes do
  @moduledoc """
  What instrumented code calls: probes, fuel, mutants and the operands of comparisons.
  instrument.rs is the other end.

  The state is one array of atomics, so every process of a case shares it. Until `start/0`, as
  when a macro runs instrumented code, the hooks record nothing.
  """

  import Bitwise

  @typedoc "The number of the mutant that is on, 0 for none, or -1 while tracing."
  @type mode :: integer
  @type probe :: pos_integer
  @typedoc "What was seen, and what was wanted of it. A pattern is a `Regex`."
  @type hint :: {term, :Value | :Part | :Pattern, term}

  # After these come a hash set of the probes that were hit, then its slots in the order of use.
  @fuel 1
  @filled 2
  @mode 3
  @count 4
  @set 5
  @slots 1 <<< 17
  @log @set + @slots
  @most_hits div(@slots, 2)

  @endless 1 <<< 58
  @tracing -1
  @most_at_site 4
  @most_hints 120
  @most_members 16

  @compile {:inline, cells: 0, mark: 3, spend: 1}

  @doc "Call once, from a process that outlives every case."
  @spec start() :: :ok
  def start do
    if cells() == nil do
      :ets.new(__MODULE__, [:named_table, :public])
      :persistent_term.put(__MODULE__, :atomics.new(@log + @slots, []))
    end

    refuel(:infinity)
  end

  @doc "How many probes have been hit. News is a change in this."
  @spec count() :: non_neg_integer
  def count, do: :atomics.get(cells(), @count)

  @doc "The probes that have been hit, each once and in order, without the first `skipped`."
  @spec hits(non_neg_integer) :: [probe]
  def hits(skipped \\ 0) do
    cells = cells()

    for at <- (skipped + 1)..count()//1,
        slot = :atomics.get(cells, @log + at),
        slot != 0,
        probe = :atomics.get(cells, slot),
        probe != 0,
        do: probe
  end

  @doc "Takes the newest hits back out, so that `kept` are left."
  @spec rewind(non_neg_integer) :: :ok
  def rewind(kept), do: rewind(cells(), count(), kept)

  @doc "Starts again, with `known` as the probes that have been hit."
  @spec reset([probe]) :: :ok
  def reset(known \\ []) do
    rewind(0)
    Enum.each(known, &hit/1)
  end

  @doc """
  Allows so many calls and turns of a comprehension, in all processes together. Each one after
  that exits with `:ecg_out_of_fuel`.
  """
  @spec refuel(non_neg_integer | :infinity) :: :ok
  def refuel(:infinity), do: refuel(@endless)

  def refuel(amount) do
    cells = cells()
    :atomics.put(cells, @filled, amount)
    :atomics.put(cells, @fuel, amount)
  end

  @doc "The fuel that was spent since `refuel/1`."
  @spec used() :: integer
  def used, do: :atomics.get(cells(), @filled) - :atomics.get(cells(), @fuel)

  @doc "Where the fuel ran out since `refuel/1`, if it did, even if the exit was caught."
  @spec dry() :: Exception.stacktrace() | nil
  def dry do
    if :atomics.get(cells(), @fuel) < 0,
      do: Keyword.get(:ets.lookup(__MODULE__, :dry), :dry, [])
  end

  @doc "Switches on the mutant with this `Switching::Number`, or none with 0."
  @spec switch(non_neg_integer) :: :ok
  def switch(mutant), do: :atomics.put(cells(), @mode, mutant)

  @spec tracing?() :: boolean
  def tracing?, do: :atomics.get(cells(), @mode) == @tracing

  @spec mutant?() :: boolean
  def mutant?, do: cells() != nil and :atomics.get(cells(), @mode) > 0

  @doc "Whether to keep the operands of comparisons. Either way, no mutant is on."
  @spec trace(boolean) :: :ok
  def trace(on?), do: :atomics.put(cells(), @mode, if(on?, do: @tracing, else: 0))

  @doc "The hints since the last call, those from the latest comparisons first."
  @spec take_hints() :: [hint]
  def take_hints do
    noted = :ets.match_object(__MODULE__, {{:noted, :_}, :_, :_, :_})
    :ets.match_delete(__MODULE__, {{:noted, :_}, :_, :_, :_})
    :ets.match_delete(__MODULE__, {{:site, :_}, :_})

    noted
    |> List.keysort(0)
    |> Enum.reverse()
    |> Stream.flat_map(fn {_, how, left, right} -> hints(how, left, right) end)
    |> Stream.reject(fn {seen, kind, wanted} -> kind == :Value and seen === wanted end)
    |> Stream.uniq()
    |> Enum.take(@most_hints)
  end

  @spec hit(probe) :: term
  def hit(probe) do
    with cells when cells != nil <- cells(), do: mark(cells, probe, [])
  end

  @doc "A call, or a turn of a comprehension. The `implied` probes are hit whenever this one is."
  @spec enter(probe, [probe]) :: mode
  def enter(probe, implied) do
    case cells() do
      nil ->
        0

      cells ->
        mark(cells, probe, implied)
        spend(cells)
        :atomics.get(cells, @mode)
    end
  end

  @doc "A call in code that has fuel and nothing else."
  @spec burn() :: term
  def burn do
    with cells when cells != nil <- cells(), do: spend(cells)
  end

  @doc "Fails as a function does when no clause matches. `line` is that of its first clause."
  @spec refuse([probe], pos_integer, Exception.stacktrace()) :: no_return
  def refuse(probes, line, [{module, name, arguments, place} | callers]) do
    :lists.foreach(&hit/1, probes)
    frame = {module, name, arguments, List.keystore(place, :line, 0, {:line, line})}
    :erlang.raise(:error, :function_clause, [frame | callers])
  end

  @doc "A condition. The next probe stands for its failure, and the probe is its mutant too."
  @spec test(term, probe, mode) :: as_boolean(term)
  def test(value, probe, probe), do: test(!value, probe, 0)

  def test(value, probe, _mode) do
    hit(if value, do: probe, else: probe + 1)
    value
  end

  @doc "A comparison. The site is its mutant too."
  @spec compare(term, term, atom, pos_integer, mode) :: boolean
  def compare(left, right, operator, site, site), do: holds?(mutated(operator), left, right)

  def compare(left, right, operator, site, mode) do
    if mode == @tracing, do: note(site, :compared, left, right)
    holds?(operator, left, right)
  end

  @doc "Passes on a value that is about to be looked for in `within`."
  @spec seek(value, term, pos_integer, mode) :: value when value: term
  def seek(value, within, site, mode) do
    if mode == @tracing, do: note(site, :sought, value, within)
    value
  end

  defp cells, do: :persistent_term.get(__MODULE__, nil)

  defp mark(cells, probe, implied) do
    slot = band(probe + (probe >>> 16) * 1021, @slots - 1)

    if :atomics.get(cells, @set + slot) != probe do
      :lists.foreach(&hit/1, implied)
      add(cells, slot, probe)
    end
  end

  defp add(cells, slot, probe) do
    case :atomics.get(cells, @set + slot) do
      ^probe -> true
      0 -> :atomics.get(cells, @count) < @most_hits and claim(cells, slot, probe)
      _ -> add(cells, band(slot + 1, @slots - 1), probe)
    end
  end

  defp claim(cells, slot, probe) do
    case :atomics.compare_exchange(cells, @set + slot, 0, probe) do
      :ok -> :atomics.put(cells, @log + :atomics.add_get(cells, @count, 1), @set + slot)
      _ -> add(cells, slot, probe)
    end
  end

  defp rewind(cells, at, kept) when at <= kept, do: :atomics.put(cells, @count, at)

  defp rewind(cells, at, kept) do
    slot = :atomics.exchange(cells, @log + at, 0)
    if slot != 0, do: :atomics.put(cells, slot, 0)
    rewind(cells, at - 1, kept)
  end

  defp spend(cells) do
    left = :atomics.sub_get(cells, @fuel, 1)
    left >= 0 or run_dry(left)
  end

  defp run_dry(left) do
    if left == -1 do
      {_, frames} = Process.info(self(), :current_stacktrace)

      :ets.insert(
        __MODULE__,
        {:dry, Enum.reject(frames, &(elem(&1, 0) in [Process, __MODULE__]))}
      )
    end

    exit(:ecg_out_of_fuel)
  end

  defp holds?(:==, left, right), do: left == right
  defp holds?(:!=, left, right), do: left != right
  defp holds?(:===, left, right), do: left === right
  defp holds?(:!==, left, right), do: left !== right
  defp holds?(:<, left, right), do: left < right
  defp holds?(:<=, left, right), do: left <= right
  defp holds?(:>, left, right), do: left > right
  defp holds?(:>=, left, right), do: left >= right

  defp mutated(:==), do: :!=
  defp mutated(:!=), do: :==
  defp mutated(:===), do: :!==
  defp mutated(:!==), do: :===
  defp mutated(:<), do: :<=
  defp mutated(:<=), do: :<
  defp mutated(:>), do: :>=
  defp mutated(:>=), do: :>

  # A loop must not crowd out the comparisons that come after it.
  defp note(site, how, left, right) do
    if :ets.update_counter(__MODULE__, {:site, site}, 1, {nil, 0}) <= @most_at_site do
      :ets.insert(__MODULE__, {{:noted, :erlang.unique_integer([:monotonic])}, how, left, right})
    end
  end

  defp hints(:compared, left, right), do: [{left, :Value, right}, {right, :Value, left}]
  defp hints(:sought, text, %Regex{} = regex) when is_binary(text), do: [{text, :Pattern, regex}]
  defp hints(:sought, part, text) when is_binary(text), do: [{text, :Part, part}]

  defp hints(:sought, item, %Range{first: first, last: last}),
    do: [{item, :Value, first}, {item, :Value, last}]

  defp hints(:sought, item, within) do
    case members(within) do
      nil -> []
      members -> [{within, :Part, item} | Enum.map(members, &{item, :Value, &1})]
    end
  end

  # Looking into any other struct could run the project's code.
  defp members(%MapSet{map: map}) when is_map(map), do: members(map)
  defp members(%_{}), do: nil
  defp members(map) when is_map(map), do: members(Map.keys(map))
  defp members(list) when length(list) >= 0, do: Enum.take(list, @most_members)
  defp members(_), do: nil
end
