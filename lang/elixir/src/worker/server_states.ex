defmodule Ecg.Server.States do
  @moduledoc """
  Abstract states: a server's atoms, the signs of its numbers, and which of its collections are
  empty. A new state, transition or size hits a probe that is in no file, and so counts as news.
  """

  # Few enough that a server with endless states stops being news.
  @first_probe 0x7FFF0000
  @transitions 1024
  @sizes 512
  @deepest 2
  @largest 6

  @spec note(term, boolean, String.t() | nil) :: term
  def note(state, timer?, signature) do
    path = Process.get(__MODULE__, [])
    # What starts as an empty map holds entries, not fields.
    if path == [], do: Process.put({__MODULE__, :entries?}, state == %{})
    depth = if Process.get({__MODULE__, :entries?}), do: @deepest, else: 0
    now = {abstract(state, depth, []), timer?}
    before = List.first(path)
    step = if now == before, do: now, else: {before, signature, now}
    Ecg.Probes.hit(@first_probe + :erlang.phash2(step, @transitions))
    Process.put(__MODULE__, [now | path])
  end

  @doc "Forgets the states of the case, and names them if that is wanted."
  @spec take(boolean) :: [String.t()]
  def take(named?) do
    path = Process.delete(__MODULE__) || []

    for {state, timer?} <- Enum.reverse(path), named? do
      name = state |> name() |> String.replace(~r/^\((.*)\)$/s, "\\1")
      if timer?, do: name <> ", timer set", else: name
    end
  end

  defp abstract(atom, _, _) when is_atom(atom), do: atom
  defp abstract(number, _, _) when is_number(number) and number < 0, do: "negative"
  defp abstract(number, _, _) when number == 0, do: "0"
  defp abstract(number, _, place) when is_integer(number), do: size(number, place) && "positive"
  defp abstract(number, _, _) when is_float(number), do: "positive"
  defp abstract(list, _, place) when length(list) >= 0, do: collection(length(list), place)
  defp abstract(%MapSet{} = set, _, place), do: collection(MapSet.size(set), place)

  # A queue.
  defp abstract({back, front}, _, place) when length(back) + length(front) >= 0,
    do: collection(length(back) + length(front), place)

  defp abstract(tuple, depth, place) when is_tuple(tuple) and depth < @deepest do
    items = Enum.with_index(Tuple.to_list(tuple), &abstract(&1, depth + 1, [&2 | place]))
    {:items, items}
  end

  defp abstract(map, depth, place) when is_map(map) do
    if depth == 0 and map != %{} and Enum.all?(:maps.keys(map), &is_atom/1) do
      pairs = :lists.sort(:maps.to_list(:maps.remove(:__struct__, map)))
      {:fields, for({key, value} <- pairs, do: {key, abstract(value, 1, [key])})}
    else
      if is_struct(map), do: "_", else: collection(map_size(map), place)
    end
  end

  defp abstract(_, _, _), do: "_"

  defp collection(0, _), do: "empty"
  defp collection(count, place), do: size(count, place) && "some"

  # Sizes are news one at a time. As parts of a state they would multiply.
  defp size(count, place) do
    probe = :erlang.phash2({place, min(count, @largest)}, @sizes)
    Ecg.Probes.hit(@first_probe + @transitions + probe)
    true
  end

  defp name(text) when is_binary(text), do: text
  defp name(atom) when is_atom(atom), do: atom |> inspect() |> String.trim_leading(":")
  defp name({:items, items}), do: "(#{Enum.map_join(items, ", ", &name/1)})"

  defp name({:fields, pairs}),
    do: "(#{Enum.map_join(pairs, ", ", fn {key, value} -> "#{key} = #{name(value)}" end)})"
end
