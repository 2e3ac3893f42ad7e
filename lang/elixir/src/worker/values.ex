defmodule Ecg.Values do
  @moduledoc false
  # Describes a term in the serde form of `Value`, through its public interface only.

  @most_values 600
  @most_items 200
  @longest 20_000
  @deepest 12
  @biggest Integer.pow(2, 4000)

  @typedoc "Everything; blurred where an assertion cannot tell values apart; or objects by their class alone."
  @type detail :: :full | :rounded | :outline

  @spec describe(term, detail) :: term
  def describe(value, detail \\ :full), do: elem(value(value, detail, 0, @most_values), 0)

  @doc "A description if it is cheap and can be written down, or nil."
  @spec small(term) :: term
  def small(value) do
    if :erts_debug.flat_size(value) < 100 and plain?(value), do: describe(value, :outline)
  end

  @doc "How ecg spells a module."
  @spec name(module) :: String.t()
  def name(module) do
    with "Elixir." <> name <- Atom.to_string(module), do: name
  end

  @doc "Whether its work is done only when it is enumerated."
  @spec lazy?(term) :: boolean
  def lazy?(value), do: is_struct(value, Stream)

  @doc "The items of a stream, or the first of them and one more."
  @spec drain(Enumerable.t()) :: {:ecg_drained, list}
  def drain(stream), do: {:ecg_drained, Enum.take(stream, @most_items + 1)}

  @spec long?(term) :: boolean
  def long?(value), do: match?({:ecg_drained, items} when length(items) > @most_items, value)

  defp plain?([head | tail]), do: plain?(head) and is_list(tail) and plain?(tail)
  defp plain?(it) when is_tuple(it), do: plain?(Tuple.to_list(it))
  defp plain?(it) when is_map(it), do: plain?(:maps.to_list(it))
  defp plain?(it) when is_binary(it), do: byte_size(it) < 2000
  defp plain?(it), do: it == [] or is_atom(it) or is_number(it)

  defp value(value, _, _, left) when is_atom(value) or is_bitstring(value) or is_integer(value),
    do: {scalar(value), left - 1}

  defp value(number, :rounded, _, left) when is_float(number),
    do: {%{Float: :erlang.float_to_binary(number + 0.0, scientific: 4)}, left - 1}

  defp value(number, _, _, left) when is_float(number),
    do: {%{Float: Float.to_string(number)}, left - 1}

  defp value(pid, _, _, left) when is_pid(pid) do
    module = Ecg.Server.module_of(pid)
    {%{Object: %{class: if(module, do: name(module) <> ":server", else: "erlang:pid")}}, left - 1}
  end

  # Nothing says what a function that takes arguments expects of them. A stream is such a function.
  defp value(it, _, _, left) when is_function(it),
    do: {%{Object: %{class: "erlang:function", callable: is_function(it, 0)}}, left - 1}

  defp value(it, _, _, left) when is_reference(it),
    do: {%{Object: %{class: "erlang:reference"}}, left - 1}

  defp value(it, _, _, left) when is_port(it), do: {%{Object: %{class: "erlang:port"}}, left - 1}
  defp value(_, _, depth, left) when depth >= @deepest or left <= 0, do: {unseen(), left}

  defp value({:ecg_drained, items} = drained, detail, depth, left) do
    view = if long?(drained), do: {%{First: 5}, :lists.sublist(items, 5)}, else: {:Items, items}
    object(Stream, [view], detail, depth, left)
  end

  defp value(list, detail, depth, left) when length(list) <= left,
    do: all(:List, list, detail, depth, left)

  defp value(tuple, detail, depth, left) when tuple_size(tuple) <= left,
    do: all(:Tuple, Tuple.to_list(tuple), detail, depth, left)

  defp value(%MapSet{map: map}, detail, depth, left) when map_size(map) <= left,
    do: all(:Set, :lists.sort(:maps.keys(map)), detail, depth, left)

  defp value(%MapSet{}, _, _, left), do: {unseen(), left - 1}

  defp value(map, detail, depth, left) when map_size(map) * 2 <= left do
    if is_struct(map) and opaque?(map) do
      views = if detail == :outline, do: [], else: views(map)
      object(map.__struct__, views, detail, depth, left)
    else
      pair = fn {key, value}, left ->
        {key, left} = value(key, detail, depth + 1, left)
        {value, left} = value(value, detail, depth + 1, left)
        {[key, value], left}
      end

      {pairs, left} = :lists.mapfoldl(pair, left - 1, :lists.sort(:maps.to_list(map)))
      {%{Map: pairs}, left}
    end
  end

  defp value(_, _, _, left), do: {unseen(), left - 1}

  defp scalar(nil), do: :Null
  defp scalar(flag) when is_boolean(flag), do: %{Bool: flag}
  defp scalar(atom) when is_atom(atom), do: %{Named: "atom:" <> Atom.to_string(atom)}
  defp scalar(number) when number in -0x8000000000000000..0x7FFFFFFFFFFFFFFF, do: %{Int: number}

  defp scalar(number) when is_integer(number) and abs(number) < @biggest,
    do: %{Big: Integer.to_string(number)}

  defp scalar(bytes) when is_binary(bytes) and byte_size(bytes) <= @longest do
    cond do
      not is_binary(:unicode.characters_to_binary(bytes)) -> %{Bytes: :binary.bin_to_list(bytes)}
      byte_size(bytes) > 6 and passing?(bytes) -> unseen()
      true -> %{Text: bytes}
    end
  end

  defp scalar(_), do: unseen()

  # It names an address, or a folder that only this run has.
  defp passing?(text) do
    (:binary.match(text, "/") != :nomatch and
       :binary.match(
         text,
         :maps.values(Map.take(Ecg.Conditions.settings(), ["work", "workspace"]))
       ) != :nomatch) or
      (:binary.match(text, "#") != :nomatch and
         :binary.match(text, ["#PID<", "#Reference<", "#Function<", "#Port<"]) != :nomatch)
  end

  # Too large to look into, or of a kind that no literal here spells.
  defp unseen, do: %{Object: %{class: "erlang:term", ancestors: [":data"]}}

  defp all(kind, items, detail, depth, left) do
    {items, left} = :lists.mapfoldl(&value(&1, detail, depth + 1, &2), left - 1, items)
    {%{kind => items}, left}
  end

  defp object(module, views, detail, depth, left) do
    view = fn {access, value}, left ->
      {value, left} = value(value, detail, depth + 1, left)
      {[access, value], left}
    end

    {views, left} = :lists.mapfoldl(view, left - 1, views)

    object = %{
      class: name(module) <> ":t",
      public: module != Stream,
      ancestors: [":data"],
      views: views
    }

    {%{Object: object}, left}
  end

  # An error's wording is not behaviour to pin.
  defp opaque?(%module{} = struct) do
    case :ets.lookup(Ecg.Cases, {:opaque, module}) do
      [{_, opaque?}] ->
        opaque?

      [] ->
        opaque? =
          is_exception(struct) or module in [Regex, Stream, Task] or declared_opaque?(module)

        :ets.insert(Ecg.Cases, {{:opaque, module}, opaque?})
        opaque?
    end
  end

  defp declared_opaque?(module) do
    case Code.Typespec.fetch_types(module) do
      {:ok, types} -> Enum.any?(types, &match?({:opaque, {:t, _, _}}, &1))
      :error -> false
    end
  end

  defp views(%module{}) when module in [Stream, Task], do: []

  defp views(struct) do
    items = view(:Items, Enumerable, struct, &Enum.take(&1, @most_items + 1))

    Enum.reject(items, &(length(elem(&1, 1)) > @most_items)) ++
      view(:Text, String.Chars, struct, &to_string/1)
  end

  defp view(access, protocol, struct, read) do
    if protocol.impl_for(struct), do: [{access, read.(struct)}], else: []
  catch
    _, _ -> []
  end
end
