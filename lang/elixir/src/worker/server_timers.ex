defmodule Ecg.Server.Timers do
  @moduledoc """
  The timers and timeouts of a case's servers. None fires by itself: a step sends its message,
  and may do so only while it is set.
  """

  alias Ecg.Server.Scene

  # A test on a busy machine could lose against a timer of fewer milliseconds.
  @soon 250

  @spec set(non_neg_integer, pid | atom, term, :once | :repeated, reference) :: reference
  def set(time, to, message, how, reference \\ make_ref()) do
    if not (is_integer(time) and time >= 0), do: :erlang.error(:badarg)
    if time < @soon, do: Scene.effect(:Race)
    Scene.put({{:timer, reference}, {GenServer.whereis(to), message, time, how}})
    reference
  end

  @doc "The time that is left, or `false`."
  @spec read(reference) :: non_neg_integer | false
  def read(reference) do
    with {_, _, time, _} <- Scene.get({:timer, reference}), do: time, else: (_ -> false)
  end

  @spec cancel(reference) :: non_neg_integer | false
  def cancel(reference) do
    left = read(reference)
    :ets.delete(Scene, {:timer, reference})
    left
  end

  @doc "Notes the calling server's timeout, and returns the one to use in its place."
  @spec idle(non_neg_integer) :: timeout
  def idle(0), do: Scene.effect(:Race) && 0

  def idle(time) do
    set(time, self(), :timeout, :once, self())
    Process.put(__MODULE__, true)
    :infinity
  end

  @doc "Any message calls a timeout off."
  @spec busy() :: term
  def busy, do: Process.delete(__MODULE__) && cancel(self())

  @spec any?(pid) :: boolean
  def any?(pid), do: Enum.any?(all(), &match?({_, {^pid, _, _, _}}, &1))

  @spec messages() :: [term]
  def messages, do: for({_, {_, message, _, _}} <- all(), do: message)

  @doc "Whether a step may be taken. One that fires a timer uses it up."
  @spec due?(pid, [term], String.t() | nil) :: boolean
  def due?(pid, [message], signature) when is_binary(signature) do
    cond do
      not String.ends_with?(signature, ", when due)") -> true
      timer = Enum.find(all(), &match?({_, {^pid, ^message, _, _}}, &1)) -> fire(timer)
      # A guard sends the message whether or not a mutant has set the timer.
      true -> Ecg.Probes.mutant?()
    end
  end

  def due?(_, _, _), do: true

  defp fire({_, {_, _, _, :repeated}}), do: true
  defp fire({reference, _}), do: cancel(reference) != false

  defp all, do: :ets.select(Scene, [{{{:timer, :"$1"}, :"$2"}, [], [{{:"$1", :"$2"}}]}])
end
