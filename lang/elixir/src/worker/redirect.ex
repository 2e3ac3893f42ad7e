defmodule Ecg.Redirect do
  @moduledoc false
  # Points a compiled module's calls of the outside world at `Ecg.Shims`. Only its table of imports
  # changes, so it needs no source, and its lines and frames stay as they are.

  # The standard library's ways to the clock, files, programs, variables and the order of a map.
  @library [System, File, File.Stream, Path, Path.Wildcard, Port, Process, Node, Application] ++
             [DateTime, NaiveDateTime, Date, Time, String, Enum, Map, MapSet, Keyword] ++
             [Enumerable.Map, Inspect.Map, :calendar, :timer]

  @spec library() :: {:bytes, binary}
  def library do
    beams =
      for module <- @library, {_, beam, _} <- [:code.get_object_code(module)] do
        {module, redirect(beam, %{})}
      end

    {:bytes, :erlang.term_to_binary(beams)}
  end

  @doc "For the project's code, which also takes the detours of servers."
  @spec redirect(binary) :: binary
  def redirect(beam), do: redirect(beam, detours())

  defp detours do
    with nil <- Process.get(__MODULE__) do
      detours =
        Map.new(Ecg.Server.Detours.all(), fn {{module, name, arity}, {to, detour}} ->
          {{"#{module}", "#{name}", arity}, {"#{to}", "#{detour}"}}
        end)

      Process.put(__MODULE__, detours)
      detours
    end
  end

  defp redirect(<<"FOR1", _::32, "BEAM", body::binary>> = beam, detours) do
    chunks = chunks(body)
    {_, <<count::signed-32, table::binary>>} = :lists.keyfind("AtU8", 1, chunks)
    {_, <<imported::32, imports::binary>>} = :lists.keyfind("ImpT", 1, chunks)
    atoms = List.to_tuple([nil | names(table, count < 0)])

    case imports(imports, {atoms, detours}, [], []) do
      {[], _} ->
        beam

      {added, imports} ->
        total = abs(count) + length(added)
        more = :lists.map(&spelled(&1, count < 0), added)
        table = [<<if(count < 0, do: -total, else: total)::signed-32>>, table, more]
        chunks = :lists.keyreplace("AtU8", 1, chunks, {"AtU8", table})
        chunks = :lists.keyreplace("ImpT", 1, chunks, {"ImpT", [<<imported::32>>, imports]})
        body = :lists.map(&chunk/1, chunks)
        IO.iodata_to_binary(["FOR1", <<IO.iodata_length(body) + 4::32>>, "BEAM", body])
    end
  end

  defp redirect(<<0x1F, 0x8B, _::binary>> = packed, detours),
    do: redirect(:zlib.gunzip(packed), detours)

  defp chunks(<<name::binary-4, size::32, data::binary-size(size), rest::binary>>) do
    padding = min(padding(size), byte_size(rest))
    [{name, data} | chunks(binary_part(rest, padding, byte_size(rest) - padding))]
  end

  defp chunks(_), do: []

  defp chunk({name, data}) do
    size = IO.iodata_length(data)
    [name, <<size::32>>, data, <<0::size(padding(size) * 8)>>]
  end

  defp padding(size), do: rem(4 - rem(size, 4), 4)

  # From OTP 28 a negative count says that lengths are in the compact form.
  defp names(<<>>, _), do: []

  defp names(<<size, name::binary-size(size), rest::binary>>, false),
    do: [name | names(rest, false)]

  defp names(<<size::4, 0::4, name::binary-size(size), rest::binary>>, true),
    do: [name | names(rest, true)]

  defp names(<<high::3, 8::5, low, rest::binary>>, true) do
    {name, rest} = :erlang.split_binary(rest, high * 256 + low)
    [name | names(rest, true)]
  end

  defp spelled(name, false), do: [byte_size(name), name]
  defp spelled(name, true) when byte_size(name) < 16, do: [byte_size(name) * 16, name]
  defp spelled(name, true), do: [8, byte_size(name), name]

  defp imports(<<>>, _, added, done), do: {added, :lists.reverse(done)}

  defp imports(
         <<module::32, name::32, arity::32, rest::binary>>,
         {atoms, detours} = known,
         added,
         done
       ) do
    call = {elem(atoms, module), elem(atoms, name), arity}

    case detours[call] || Ecg.Shims.find(call) do
      nil ->
        imports(rest, known, added, [<<module::32, name::32, arity::32>> | done])

      {module, name} ->
        at = tuple_size(atoms) + length(added)
        imports(rest, known, added ++ [module, name], [<<at::32, at + 1::32, arity::32>> | done])
    end
  end
end
