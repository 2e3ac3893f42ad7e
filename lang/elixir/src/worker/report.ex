defmodule Ecg.Report do
  @moduledoc false
  # Runs one case, and says what happened: in full for lang/src/report.rs, or briefly for the fast pass.

  alias Ecg.{Boot, Cases, Effects, Probes, Raised, Server, Steps, Values}

  @typedoc "A batch's deadline for each case, and whether each is named before it runs."
  @type pace :: {pos_integer, boolean}

  @doc """
  Has `judge` look at how the case ended, in the case's own process. Gives its answer, the effects,
  and where the fuel ran out if it did.
  """
  @spec attempt([Steps.step()], non_neg_integer, pace, pos_integer, boolean, function) ::
          {term, [Effects.effect()], Exception.stacktrace() | nil}
  def attempt(steps, index, {deadline, careful?}, fuel, named?, judge) do
    if careful?, do: Boot.say(%{At: index})
    Probes.refuel(fuel)

    case Cases.run(fn -> play(steps, named?, judge) end, deadline) do
      {{:ok, {answer, states, more}}, effects} ->
        {{answer, states}, more ++ effects, Probes.dry()}

      {{:exit, reason}, effects} ->
        effects = if reason == :killed, do: effects, else: [%{Process: "exits"} | effects]
        {{judge.([], {:raised, :exit, reason, [], nil}, []), []}, effects, Probes.dry()}

      {{:died, why}, effects} ->
        # What waits for a process that was refused or ran dry is not stalled by its own fault.
        if Probes.dry() == nil and not Effects.blocked?(effects), do: Boot.died(why, index)
        {{judge.([], :discarded, []), []}, effects, Probes.dry()}
    end
  end

  defp play(steps, named?, judge) do
    {results, ending, survived} = Steps.run(steps)
    answer = judge.(results, drained(ending), survived)

    if Server.Scene.open?() do
      %{states: states, effects: effects} = Server.finish(named?)
      {answer, states, effects}
    else
      {answer, [], taken_along()}
    end
  end

  defp drained({:returned, value} = ending) do
    if Values.lazy?(value), do: {:returned, Values.drain(value)}, else: ending
  catch
    kind, reason -> {:raised, kind, reason, __STACKTRACE__, nil}
  end

  defp drained(ending), do: ending

  # A test does not trap exits, so this would end it.
  defp taken_along do
    receive do
      {:EXIT, _, reason} when reason != :normal -> [%{Process: "a linked process exits"}]
    after
      0 -> []
    end
  end

  @doc "With `:rounded` it holds only what a guard could assert."
  @spec of([Steps.step()], non_neg_integer, pace, pos_integer, Values.detail()) :: map
  def of(steps, index, pace, fuel, detail) do
    Probes.rewind(0)
    judge = &outcomes(&1, &2, &3, detail)

    {{{outcomes, survived, probes}, states}, effects, dry} =
      attempt(steps, index, pace, fuel, detail != :rounded and not Probes.tracing?(), judge)

    outcomes =
      if dry do
        frames = if detail == :rounded, do: [], else: Raised.frames(dry)
        List.replace_at(outcomes, -1, %{OutOfFuel: [frames, false]})
      else
        outcomes
      end

    %{
      outcomes: outcomes,
      survived: survived,
      states: states,
      probes: probes,
      effects: :lists.delete(:unsteady, effects),
      unsteady: :unsteady in effects
    }
  end

  defp outcomes(results, ending, survived, detail) do
    probes = Probes.hits()
    earlier = :lists.map(&%{Returned: earlier(&1, detail)}, results)
    survived = :lists.map(fn {at, error} -> [at, Raised.class(error)] end, survived)
    {earlier ++ [outcome(ending, detail)], survived, probes}
  end

  # Facts are about the last step, and about the scalars before it.
  defp earlier(value, :rounded) when is_map(value) or is_list(value) or is_tuple(value), do: nil
  defp earlier(value, :rounded), do: Values.describe(value, :rounded)
  defp earlier(value, _), do: Values.describe(value, :outline)

  defp outcome({:returned, value}, detail), do: %{Returned: Values.describe(value, detail)}
  defp outcome(:discarded, _), do: :Discarded
  defp outcome({:broken, values}, _), do: %{Broken: :lists.map(&Values.describe/1, values)}

  defp outcome(error, :rounded),
    do: %{Raised: Raised.class(error), refused: Raised.refusal?(error)}

  defp outcome(error, _), do: %{Raised: Raised.describe(error)}
end
