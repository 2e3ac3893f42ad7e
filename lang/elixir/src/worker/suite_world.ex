defmodule Ecg.Suite.World do
  @moduledoc false
  # Where tests run: the world's conditions, with real timers and few of a case's limits. The clock
  # runs on from the world's date. `Ecg.Shims` hands its calls to `route/5`.

  alias Ecg.{Conditions, Effects}

  @epoch 62_167_219_200
  @refusals [:eperm, :eacces, :erofs]

  @spec enter(Path.t()) :: :ok
  def enter(view) do
    offset = Conditions.settings()["clock"] * 1_000_000_000 - :os.system_time(:nanosecond)
    :persistent_term.put(__MODULE__, {offset, view})
  end

  @doc "Maps keep their usual order but in tests, for the compiler walks them too."
  @spec testing(boolean) :: :ok
  def testing(on?), do: :persistent_term.put({__MODULE__, :testing}, on?)

  @spec route(module, atom, module, atom, list) :: term
  def route(Ecg.Clock, :read, module, name, arguments), do: time(module, name, arguments)

  def route(Conditions, :order, module, name, arguments) do
    if :persistent_term.get({__MODULE__, :testing}, false),
      do: Conditions.order(module, name, arguments),
      else: apply(module, name, arguments)
  end

  def route(minder, kind, module, name, arguments)
      when kind in [:convert, :program, :halt, :print],
      do: apply(minder, kind, [module, name, arguments])

  def route(Effects, :network, module, name, arguments) do
    result = apply(module, name, arguments)

    if match?({:error, why} when why in [:enetunreach, :nxdomain | @refusals], result) or
         match?({:error, {:failed_connect, _}}, result),
       do: Effects.note(%{Network: "#{inspect(module)}.#{name}"})

    result
  end

  def route(Ecg.Files, kind, module, name, [path | _] = arguments) do
    case apply(module, name, arguments) do
      {:ok, names} when kind == :list -> {:ok, Conditions.listed(names)}
      {:error, why} = error -> tap(error, fn _ -> explain(kind, why, Effects.text(path)) end)
      result -> result
    end
  end

  def route(_, _, module, name, arguments), do: apply(module, name, arguments)

  defp explain(kind, why, path) when why in @refusals and kind in [:write, :move, :open],
    do: Effects.note(%{Write: path})

  defp explain(_, :enoent, path) do
    {_, view} = :persistent_term.get(__MODULE__)
    inner = Path.relative_to(Path.expand(path), view)
    hidden? = &(inner == &1 or String.starts_with?(inner, &1 <> "/"))
    if Enum.any?(Conditions.settings()["hidden"], hidden?), do: Effects.note(%{Hidden: inner})
  end

  defp explain(_, _, _), do: nil

  defp offset(unit) do
    {offset, _} = :persistent_term.get(__MODULE__)
    :erlang.convert_time_unit(offset, :nanosecond, unit)
  end

  defp time(module, name, []) when name in [:system_time, :time_offset],
    do: time(module, name, [:native])

  defp time(_, :system_time, [unit]),
    do: :erlang.convert_time_unit(:erlang.system_time() + offset(:native), :native, unit)

  defp time(_, :time_offset, [unit]), do: :erlang.time_offset(unit) + offset(unit)

  defp time(module, name, []) when name in [:timestamp, :now] do
    micros = time(module, :system_time, [:microsecond])

    {div(micros, 1_000_000_000_000), rem(div(micros, 1_000_000), 1_000_000),
     rem(micros, 1_000_000)}
  end

  defp time(module, :universaltime, []),
    do: :calendar.gregorian_seconds_to_datetime(@epoch + time(module, :system_time, [:second]))

  defp time(module, :localtime, []),
    do:
      Ecg.Clock.convert(:erlang, :universaltime_to_localtime, [time(module, :universaltime, [])])

  defp time(module, :date, []), do: elem(time(module, :localtime, []), 0)
  defp time(module, :time, []), do: elem(time(module, :localtime, []), 1)
  defp time(module, name, arguments), do: apply(module, name, arguments)
end
