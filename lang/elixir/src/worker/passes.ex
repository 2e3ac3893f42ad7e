defmodule Ecg.Passes do
  @moduledoc false
  # The ways of running a batch. session.rs is the other end.

  alias Ecg.{Boot, Cases, Effects, Probes, Report, Sweep, Values}

  # In calls and turns of a comprehension, for one case.
  @fuel 60_000
  @most_costly 4
  @deeds [:Network, :Program, :AllowedProgram, :Stdin, :Write, :Process, :Scratch, :Lapse]

  @spec run(tuple, pos_integer, boolean) :: term
  def run(pass, deadline, careful?) do
    # Atoms are never freed, so a VM whose cases made many makes way for another.
    if :erlang.system_info(:atom_count) > div(:erlang.system_info(:atom_limit), 2),
      do: :erlang.halt(0)

    Cases.capped(fn -> pass(pass, {deadline, careful?}) end)
  after
    Probes.switch(0)
    Probes.refuel(:infinity)
  end

  @doc "Runs `handle/1` of a worker's module as a case is run, for it may call the project."
  @spec ask(module, term, pos_integer) :: term
  def ask(module, request, deadline) do
    Process.put(:census, 0)

    work = fn ->
      try do
        {:answer, module.handle(request)}
      catch
        kind, reason -> {:error, kind, reason, __STACKTRACE__}
      end
    end

    case Cases.run(work, deadline) do
      {{:ok, {:answer, answer}}, _} -> answer
      {{:ok, {:error, kind, reason, stack}}, _} -> :erlang.raise(kind, reason, stack)
      {{:exit, reason}, _} -> Boot.died("exited with #{inspect(reason)}", 0)
      {{:died, why}, _} -> Boot.died(why, 0)
    end
  after
    Probes.refuel(:infinity)
  end

  defp pass({:begin, returning, failing}, _), do: Sweep.begin(returning, failing)
  defp pass({:sweep, cases}, pace), do: Sweep.run(cases, pace, @fuel)

  defp pass({:observe, cases, fuel, tracing?, outline?}, pace) do
    known = if tracing?, do: Probes.hits(), else: []

    try do
      Enum.with_index(cases, fn steps, index ->
        Probes.trace(tracing?)

        report =
          Report.of(steps, index, pace, fuel * @fuel, if(outline?, do: :outline, else: :full))

        Probes.trace(false)

        if tracing?,
          do: Map.put(report, :hints, Enum.flat_map(Probes.take_hints(), &hint/1)),
          else: report
      end)
    after
      Probes.reset(known)
    end
  end

  defp pass({:digest, cases}, pace) do
    Enum.with_index(cases, fn steps, index ->
      # A pin must be cheap, and leave a slower mutant room to finish.
      %{effects: effects} = report = Report.of(steps, index, pace, div(@fuel, 3), :rounded)

      unfit? =
        report.unsteady or Effects.blocked?(effects) or
          Enum.any?(effects, &(Effects.kind(&1) in [:Lapse, :Race]))

      [digest(report), if(unfit?, do: :Failed, else: ending(report, steps)), report.probes]
    end)
  end

  defp pass({:glance, cases, watched}, pace), do: glance(cases, 0, 0, MapSet.new(watched), pace)

  defp pass({:differ, cases, mutant, most, full?}, pace) do
    Probes.switch(mutant)

    found =
      cases
      |> Stream.with_index()
      |> Stream.filter(fn {{steps, expected}, at} ->
        digest(Report.of(steps, at, pace, @fuel, :rounded)) != expected
      end)
      |> Stream.map(fn {{steps, _}, at} ->
        [at, if(full?, do: Report.of(steps, at, pace, @fuel, :full), else: %{})]
      end)
      |> Enum.take(most)

    %{found: found, marked: false}
  end

  defp glance(cases, _, costly, _, _) when cases == [] or costly > @most_costly, do: []

  defp glance([steps | rest], index, costly, watched, pace) do
    report = Report.of(steps, index, pace, @fuel, :rounded)

    deeds =
      for it <- report.effects,
          (kind = Effects.kind(it)) in @deeds,
          do: if(kind == :Lapse, do: it, else: kind)

    dry? = match?(%{OutOfFuel: _}, List.last(report.outcomes))
    outcomes = Enum.map(report.outcomes, &with(%{Raised: class} <- &1, do: class))
    number = if dry?, do: 0, else: hash({outcomes, Enum.uniq(deeds)})
    answer = [number, ending(report, steps), Enum.filter(report.probes, &(&1 in watched))]
    [answer | glance(rest, index + 1, costly + if(dry?, do: 1, else: 0), watched, pace)]
  end

  defp ending(%{outcomes: outcomes}, steps) do
    case List.last(outcomes) do
      %{Returned: _} ->
        :Returned

      %{refused: refused?} when length(outcomes) == length(steps) ->
        if refused?, do: :Refused, else: :Raised

      _ ->
        :Failed
    end
  end

  defp digest(report), do: hash(report.outcomes)

  # The same in every VM, and never 0.
  defp hash(term), do: :erlang.phash2(term, 0xFFFFFFFF) + 1

  defp hint({seen, kind, wanted}) do
    sought = if kind == :Pattern, do: wanted.source, else: Values.small(wanted)

    # What cannot be described cheaply cannot be found in the case either, but what was wanted still helps.
    if sought, do: [[Values.small(seen) || %{Tuple: [:Null]}, %{kind => sought}]], else: []
  end
end
