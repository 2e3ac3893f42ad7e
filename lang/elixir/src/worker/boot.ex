defmodule Ecg.Boot do
  @moduledoc false
  # The channel to link.rs, and the loop that serves it. It needs no other module of the worker.

  @spec serve(port) :: no_return
  def serve(port) do
    :persistent_term.put(__MODULE__, port)
    :erlang.process_flag(:trap_exit, true)
    write("")
    loop(port, <<>>)
  end

  @doc "Says something to `Link::follow` in the middle of a request, from any process."
  @spec tell(term) :: :ok
  def tell(news), do: say(%{Told: news})

  @spec say(term) :: :ok
  def say(message), do: write(json(message))

  @doc "Ends the request: the module at hand cannot be worked on."
  @spec blocked(String.t(), String.t() | nil) :: no_return
  def blocked(reason, hint), do: throw({__MODULE__, %{Unloadable: %{reason: reason, hint: hint}}})

  @doc "Ends the request: the case at this place in its batch never came to an end."
  @spec died(String.t(), non_neg_integer) :: no_return
  def died(why, index), do: throw({__MODULE__, %{Died: %{why: why, case: index}}})

  @spec compile(String.t(), String.t()) :: {:bytes, binary}
  def compile(name, text) do
    Code.put_compiler_option(:ignore_module_conflict, true)
    Code.put_compiler_option(:debug_info, false)
    {:bytes, :erlang.term_to_binary(Code.compile_string(text, name))}
  end

  @doc "The folder of compiled modules, which are loaded when they are first needed."
  @spec folder() :: charlist
  def folder, do: :persistent_term.get({__MODULE__, :folder})

  @spec store(module, binary) :: :ok
  def store(module, beam) do
    :ok = :prim_file.write_file(folder() ++ ~c"/#{module}.beam", beam)
  end

  @spec settle([binary]) :: nil
  def settle(bundles) do
    :persistent_term.put({__MODULE__, :folder}, :os.getenv(~c"HOME") ++ ~c"/.ecg-code")
    :prim_file.make_dir(folder())
    beams = :lists.flatmap(&:erlang.binary_to_term/1, bundles)

    :lists.foreach(
      fn {module, beam} ->
        path = folder() ++ ~c"/" ++ :erlang.atom_to_list(module) ++ ~c".beam"
        :ok = :prim_file.write_file(path, beam)
      end,
      beams
    )

    true = :code.add_patha(folder())
    {:ok, _} = :application.ensure_all_started(:elixir)
    silence()
    nil
  end

  @doc "An IO device that drops what it is given, and has nothing to give. `asked` hears of reads."
  @spec sink((() -> term)) :: no_return
  def sink(asked) do
    receive do
      {:io_request, from, tag, request} -> send(from, {:io_reply, tag, answer(request, asked)})
      _ -> nil
    end

    sink(asked)
  end

  defp answer(:getopts, _), do: [binary: true, encoding: :unicode]
  defp answer({:get_geometry, _}, _), do: {:error, :enotsup}
  defp answer({:setopts, _}, _), do: :ok

  defp answer({:requests, all}, asked),
    do: :lists.foldl(fn it, _ -> answer(it, asked) end, :ok, all)

  defp answer({:put_chars, encoding, module, function, arguments}, asked) do
    answer({:put_chars, encoding, apply(module, function, arguments)}, asked)
  catch
    _, _ -> {:error, function}
  end

  defp answer(request, _) when elem(request, 0) == :put_chars, do: :ok

  defp answer(_, asked) do
    asked.()
    :eof
  end

  # Standard output is the channel, so nothing else may hold a way to it.
  defp silence do
    :lists.foreach(&:logger.remove_handler/1, :logger.get_handler_ids())

    :lists.foreach(
      fn name ->
        if :erlang.whereis(name) != :undefined, do: :erlang.unregister(name)
        :erlang.register(name, spawn(fn -> sink(fn -> nil end) end))
      end,
      [:user, :standard_error]
    )

    user = :erlang.whereis(:user)
    :erlang.group_leader(user, self())
    :erlang.group_leader(user, :erlang.whereis(:application_controller))
  end

  defp loop(port, <<size::little-32, frame::binary-size(size), rest::binary>>) do
    respond(frame)
    loop(port, rest)
  end

  defp loop(port, part), do: loop(port, read(port, [part], byte_size(part), wanted(part)))

  defp wanted(<<size::little-32, _::binary>>), do: size + 4
  defp wanted(_), do: 4

  defp read(_, parts, size, wanted) when size >= wanted, do: :erlang.iolist_to_binary(parts)

  defp read(port, parts, size, wanted) do
    receive do
      {^port, {:data, more}} -> read(port, [parts, more], size + byte_size(more), wanted)
      {^port, :eof} -> :erlang.halt(0)
      {:EXIT, ^port, _} -> :erlang.halt(0)
    end
  end

  defp respond(frame) do
    {module, function, arguments} = :erlang.binary_to_term(frame)

    case apply(module, function, :erlang.tuple_to_list(arguments)) do
      {:bytes, bytes} when is_binary(bytes) -> write([0, bytes])
      answer -> say(%{Done: answer})
    end
  catch
    :throw, {__MODULE__, message} -> say(message)
    kind, reason -> say(%{Broken: Exception.format(kind, reason, __STACKTRACE__)})
  end

  defp write(data) do
    size = <<:erlang.iolist_size(data)::little-32>>
    :erlang.port_command(:persistent_term.get(__MODULE__), [size, data])
    :ok
  end

  defp json(nil), do: "null"
  defp json(flag) when is_boolean(flag), do: :erlang.atom_to_binary(flag)
  defp json(atom) when is_atom(atom), do: json(:erlang.atom_to_binary(atom))
  defp json(number) when is_integer(number), do: :erlang.integer_to_binary(number)
  defp json(number) when is_float(number), do: :io_lib_format.fwrite_g(number)
  defp json(text) when is_binary(text), do: [?", escape(text, text, 0), ?"]
  defp json(tuple) when is_tuple(tuple), do: json(:erlang.tuple_to_list(tuple))
  defp json(list) when is_list(list), do: [?[, :lists.join(?,, :lists.map(&json/1, list)), ?]]

  defp json(map) when is_map(map) do
    [?{, :lists.join(?,, :lists.map(&member/1, :maps.to_list(map))), ?}]
  end

  defp member({key, value}) when is_integer(key), do: [?", json(key), ?", ?:, json(value)]
  defp member({key, value}), do: [json(key), ?:, json(value)]

  defp escape(<<>>, start, _), do: start

  defp escape(<<byte, rest::binary>>, start, size) when byte in 32..127 and byte not in ~c"\"\\",
    do: escape(rest, start, size + 1)

  defp escape(<<letter::utf8, rest::binary>>, start, size) when letter > 127,
    do: escape(rest, start, size + byte_size(<<letter::utf8>>))

  defp escape(<<byte, rest::binary>>, start, size) do
    digits = :erlang.integer_to_binary(0x10000 + if(byte > 127, do: 0xFFFD, else: byte), 16)
    [binary_part(start, 0, size), "\\u", binary_part(digits, 1, 4), escape(rest, rest, 0)]
  end
end
