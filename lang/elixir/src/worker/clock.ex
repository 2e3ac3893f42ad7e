defmodule Ecg.Clock do
  @moduledoc false
  # A clock that starts anew for each case and moves only when it is read or slept on, and timers that
  # do not fire. Each function of three arguments is given a call by `Ecg.Shims`.

  alias Ecg.{Conditions, Effects}

  # Added to a timer, so that it is real and can be cancelled, but never falls due.
  @never 30 * 24 * 3_600_000
  # In a guard, a shorter timer races the next line.
  @racing 250
  @epoch 62_167_219_200

  @spec start() :: :ok
  def start, do: :persistent_term.put(__MODULE__, :atomics.new(1, []))

  @doc "Moves the clock on by some microseconds, and gives all that have passed in this case."
  @spec pass(non_neg_integer) :: non_neg_integer
  def pass(time) do
    passed = :persistent_term.get(__MODULE__)
    Effects.afterwards(:clock, fn -> :atomics.put(passed, 1, 0) end)
    :atomics.add_get(passed, 1, min(time, 1_000_000_000_000_000))
  end

  @spec read(module, atom, list) :: term
  def read(_, function, arguments) do
    Effects.note(:Clock)
    %{"clock" => start, "tick" => tick} = Conditions.settings()
    now = start * 1_000_000 + pass(tick)
    # The monotonic clock has no fixed origin, and is most often below zero.
    offset = start * 1_000_000 + 576_460_751_000_000 - rem(start, 1000) * 1_000_000
    seconds = div(now, 1_000_000)
    unit = List.first(arguments, :native)

    case function do
      :system_time ->
        :erlang.convert_time_unit(now, :microsecond, unit)

      :time_offset ->
        :erlang.convert_time_unit(offset, :microsecond, unit)

      :universaltime ->
        datetime(seconds)

      :localtime ->
        datetime(seconds + east())

      :date ->
        elem(datetime(seconds + east()), 0)

      :time ->
        elem(datetime(seconds + east()), 1)

      it when it in [:now, :timestamp] ->
        {div(seconds, 1_000_000), rem(seconds, 1_000_000), rem(now, 1_000_000)}

      _ ->
        :erlang.convert_time_unit(now - offset, :microsecond, unit)
    end
  end

  @spec convert(module, atom, list) :: :calendar.datetime()
  def convert(_, function, [moment | _]) do
    shift = if function == :universaltime_to_localtime, do: east(), else: -east()
    datetime(:calendar.datetime_to_gregorian_seconds(moment) - @epoch + shift)
  end

  defp datetime(seconds), do: :calendar.gregorian_seconds_to_datetime(seconds + @epoch)

  # The zone's standard time. A running VM cannot be given another zone.
  defp east, do: Conditions.settings()["east"]

  @doc "A process that only waits in the background must go on waiting, so its sleep is real."
  @spec sleep(module, atom, list) :: :ok
  def sleep(module, function, [time]) do
    Effects.note(:Sleep)
    serves? = match?({_, :init, 1}, :erlang.get(:"$initial_call"))

    if is_integer(time) and time >= 0 and (Ecg.Cases.runner?() or serves?) do
      # A guard would really wait.
      if pass(time * 1000) > 1_000_000, do: Effects.note(:unsteady)
      :erlang.yield()
      :ok
    else
      apply(module, function, [time])
    end
  end

  @doc "A timer is real only for the process that runs the case, which may be about to wait for it."
  @spec timer(module, atom, list) :: reference
  def timer(module, function, [time, to | rest] = arguments) do
    if is_integer(time) and time in 0..@never and not (to == self() and Ecg.Cases.runner?()) do
      if time < @racing, do: Effects.note(:Race)
      timer = apply(module, function, [time + @never, to | rest])
      Effects.afterwards(timer, fn -> :erlang.cancel_timer(timer) end)
      timer
    else
      apply(module, function, arguments)
    end
  end

  @spec left(module, atom, list) :: term
  def left(module, function, arguments) do
    with time when is_integer(time) and time > div(@never, 2) <-
           apply(module, function, arguments) do
      Effects.note(:Clock)
      max(time - @never, 0)
    end
  end

  @doc "The same for a timer that the `:timer` server keeps."
  @spec served(module, atom, list) :: term
  def served(module, function, [time | rest]) when is_integer(time) and time in 0..@never do
    if time < @racing, do: Effects.note(:Race)

    with {:ok, timer} <- apply(module, function, [time + @never | rest]) do
      Effects.afterwards(timer, fn -> :timer.cancel(timer) end)
      {:ok, timer}
    end
  end

  def served(module, function, arguments), do: apply(module, function, arguments)
end
