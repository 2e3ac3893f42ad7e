defmodule Ecg.Sweep do
  @moduledoc false
  # The fast pass, which reports only news.

  alias Ecg.{Effects, Probes, Raised, Report, Values}

  @most_costly 2

  @spec begin([pos_integer], [pos_integer]) :: nil
  def begin(returning, failing) do
    Probes.reset(returning)
    Process.put(__MODULE__, Map.new(failing, &{&1, true}))
    nil
  end

  @spec run([{String.t(), String.t(), [Ecg.Steps.step()]}], Report.pace(), pos_integer) :: map
  def run(cases, pace, fuel) do
    {ran, seen, notes} = run(cases, 0, Process.get(__MODULE__, %{}), [], 0, {pace, fuel})
    Process.put(__MODULE__, seen)
    notes = :lists.reverse(notes)

    Map.put(
      Map.new([:news, :failed, :costly, :long], &{&1, :proplists.get_all_values(&1, notes)}),
      :ran,
      ran
    )
  end

  # `seen` holds the probes that failures have reached, and each subject's kinds of result.
  defp run(cases, index, seen, notes, costly, _) when cases == [] or costly >= @most_costly,
    do: {index, seen, notes}

  defp run([{subject, rule, steps} | rest], index, seen, notes, costly, {pace, fuel} = how) do
    known = Probes.count()
    {{verdict, _}, effects, dry} = Report.attempt(steps, index, pace, fuel, false, &judge/3)

    case amended(verdict, effects, dry, subject) do
      {:kind, kind} ->
        notes = if kind == :long, do: [{:long, index} | notes], else: notes

        if Probes.count() > known or not is_map_key(seen, {subject, kind}),
          do:
            run(
              rest,
              index + 1,
              Map.put(seen, {subject, kind}, true),
              [{:news, index} | notes],
              costly,
              how
            ),
          else: run(rest, index + 1, seen, notes, costly, how)

      {:way, way} ->
        # A rule fails at its own check.
        key = :erlang.phash2(if(rule == "", do: way, else: {way, subject, rule}))
        notes = [{:failed, {index, key}} | notes]
        more = :lists.foldl(&:maps.put(&1, true, &2), seen, Probes.hits(known))
        notes = if map_size(more) > map_size(seen), do: [{:news, index} | notes], else: notes
        Probes.rewind(known)

        if way in [:dry, :costly],
          do: run(rest, index + 1, more, [{:costly, index} | notes], costly + 1, how),
          else: run(rest, index + 1, more, notes, costly, how)
    end
  end

  defp amended(verdict, [], nil, _), do: verdict
  defp amended(_, _, dry, _) when dry != nil, do: {:way, :dry}

  defp amended(verdict, effects, _, subject) do
    lapse = Enum.find(effects, &match?(%{Lapse: _}, &1))

    cond do
      Effects.blocked?(effects) -> {:way, :blocked}
      lapse && verdict != {:way, :costly} -> {:way, {lapse, subject}}
      true -> verdict
    end
  end

  defp judge(_, {:returned, value}, _),
    do: {:kind, if(Values.long?(value), do: :long, else: kind(value))}

  defp judge(_, :discarded, _), do: {:way, :discarded}
  defp judge(_, {:broken, _}, _), do: {:way, :broken}

  defp judge(_, error, _),
    do: {:way, if(Raised.costly?(error), do: :costly, else: Raised.way(error))}

  # Each answer of a predicate is news of its own, since it may take no other branch to get there.
  defp kind({tag, value}) when tag in [:ok, :error], do: {tag, type(value)}
  defp kind(tuple) when is_tuple(tuple), do: {:tuple, min(tuple_size(tuple), 4)}
  defp kind([first | _]), do: [type(first)]
  defp kind(value), do: type(value)

  defp type(value) when value in [nil, true, false, :ok, :error, []], do: value
  defp type(value) when is_atom(value), do: :atom
  defp type(value) when is_integer(value), do: :integer
  defp type(value) when is_float(value), do: :float
  defp type(value) when is_binary(value), do: :binary
  defp type(value) when is_list(value), do: :list
  defp type(value) when is_tuple(value), do: :tuple
  defp type(%module{}), do: module
  defp type(value) when is_map(value), do: :map
  defp type(_), do: :other
end
