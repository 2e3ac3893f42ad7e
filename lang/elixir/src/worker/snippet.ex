defmodule Ecg.Snippet do
  @moduledoc false
  # Runs a piece of code as a case is run, and gives what it printed and its last value.

  alias Ecg.Cases

  @spec run(map) :: map
  def run(%{"code" => code, "milliseconds" => limit, "room" => room}) do
    {leader, errors} = {:persistent_term.get(Cases), Process.whereis(:standard_error)}
    {out, err, loaded} = {device(), device(), in_memory()}
    # A case's processes are known by this group leader.
    :persistent_term.put(Cases, out)
    hear_errors(err)
    {ending, effects} = Cases.capped(fn -> Cases.run(fn -> evaluate(code) end, limit) end)
    :persistent_term.put(Cases, leader)
    hear_errors(errors)
    Enum.each(in_memory() -- loaded, &forget/1)

    ending
    |> told()
    |> Map.merge(%{stdout: printed(out), stderr: printed(err)})
    |> Map.new(fn {key, it} ->
      {key, if(is_binary(it), do: String.slice(it, 0, room), else: it)}
    end)
    |> Map.put(:effects, List.delete(effects, :unsteady))
  end

  defp evaluate(code) do
    {value, _} = Code.eval_string(code, [], file: "snippet")
    %{value: inspect(value, limit: 200)}
  catch
    kind, reason ->
      own =
        Enum.take_while(__STACKTRACE__, &(elem(&1, 0) not in [:elixir, :erl_eval, __MODULE__]))

      %{error: String.trim_trailing(Exception.format(kind, reason, Enum.take(own, 8)))}
  end

  defp told({:ok, answer}), do: answer
  defp told({:exit, reason}), do: %{error: "it exited with #{inspect(reason)}"}
  defp told({:died, "stalled"}), do: %{timed_out: true}
  defp told({:died, why}), do: %{error: "it #{why}"}

  defp device do
    {:ok, device} = StringIO.open("")
    Process.unlink(device)
    device
  end

  defp printed(device) do
    {:ok, {_, text}} = StringIO.close(device)
    text
  catch
    :exit, _ -> ""
  end

  defp hear_errors(device) do
    if Process.whereis(:standard_error), do: Process.unregister(:standard_error)
    Process.register(device, :standard_error)
  end

  defp in_memory, do: for({module, []} <- :code.all_loaded(), do: module)

  defp forget(module) do
    :code.purge(module)
    :code.delete(module)
    :code.purge(module)
  end
end
