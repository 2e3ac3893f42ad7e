defmodule Ecg.Steps do
  @moduledoc false
  # Runs the steps of a case, in its own process. The encoding is described in codec.rs.

  alias Ecg.Server

  @type step :: {term, [term], String.t() | nil}
  @typedoc "The last is `{module, name, arguments}`, if that was called here, or whom a server's step blames."
  @type error :: {:raised, atom, term, Exception.stacktrace(), mfa | Server.blame() | nil}
  @type ending :: {:returned, term} | :discarded | {:broken, [term]} | error

  @doc "Gives the results before the last step that began, how that ended, and the errors that were survived."
  @spec run([step]) :: {[term], ending, [{non_neg_integer, error}]}
  def run(steps) do
    case :lists.last(steps) do
      {{:invariant, module, name}, _, _} ->
        checked(:lists.droplast(steps), {module, name}, [], [])

      _ ->
        run(steps, [])
    end
  end

  defp run([step | rest], results) do
    case take(step, results) do
      {:returned, result} when rest != [] -> run(rest, [result | results])
      {:last, result} -> {:lists.reverse(results), {:returned, result}, []}
      ending -> {:lists.reverse(results), ending, []}
    end
  end

  defp checked([], _, results, survived),
    do: {:lists.reverse(results), {:returned, nil}, survived}

  defp checked([step | rest], rule, results, survived) do
    case take(step, results) do
      {:returned, result} ->
        check(rest, rule, [result | results], survived)

      {:raised, :error, _, _, blame} = error when results != [] and blame != :server ->
        check(rest, rule, [nil | results], survived ++ [{length(results), error}])

      _ ->
        {:lists.reverse(results), :discarded, survived}
    end
  end

  defp check(rest, {module, name} = rule, results, survived) do
    subject = :lists.last(results)

    if is_pid(subject) and not Process.alive?(subject) do
      {:lists.reverse(results), :discarded, survived}
    else
      case take({{:call, module, name}, [{:is, subject}], nil}, []) do
        {:returned, _} -> checked(rest, rule, results, survived)
        ending -> {:lists.reverse(results), ending, survived}
      end
    end
  end

  defp take({action, values, signature}, results) do
    case prepare(values, results) do
      :discarded -> :discarded
      arguments -> perform(action, arguments, signature)
    end
  end

  defp prepare(values, results) do
    build_all(values, results)
  catch
    _, _ -> :discarded
  end

  defp perform(action, arguments, signature) do
    if Server.claims?(action, arguments) do
      case Server.step(action, arguments, signature) do
        {:ok, result} -> {:returned, result}
        {:last, result} -> {:last, result}
        {:failed, blame, kind, reason, stack} -> {:raised, kind, reason, stack, blame}
        :discarded -> :discarded
      end
    else
      act(action, arguments)
    end
  catch
    kind, reason ->
      call = with {:call, module, name} <- action, do: {module, name, arguments}, else: (_ -> nil)
      {:raised, kind, reason, __STACKTRACE__, call}
  end

  defp act({:call, Ecg, :constant}, [arity, value]), do: {:returned, constant(arity, value)}
  defp act({:call, module, name}, arguments), do: {:returned, apply(module, name, arguments)}
  defp act({:read, name}, [map]), do: {:returned, :maps.get(name, map)}
  defp act(:invoke, [function | arguments]), do: {:returned, apply(function, arguments)}
  defp act(:hold, [value]), do: {:returned, value}
  defp act(:file, [name, content]), do: {:returned, File.write!(name, content) && name}
  defp act({:check, :equal}, [same, same]), do: {:returned, nil}
  defp act({:check, true}, [value]) when value not in [nil, false], do: {:returned, nil}
  defp act({:check, kind}, values) when kind in [:equal, true], do: {:broken, values}
  defp act({:check, :assume}, [true]), do: {:returned, nil}
  defp act({:check, :fits}, _), do: {:returned, nil}

  defp act({:operate, operation}, values) do
    with result when result != __MODULE__ <- operate(operation, values),
         do: {:returned, result},
         else: (_ -> :discarded)
  end

  defp act(_, _), do: :discarded

  defp operate(:equal, [a, b]), do: a === b
  defp operate(:unequal, [a, b]), do: a !== b
  defp operate(:less, [a, b]), do: a < b
  defp operate(:lessorequal, [a, b]), do: a <= b
  defp operate(:greater, [a, b]), do: a > b
  defp operate(:greaterorequal, [a, b]), do: a >= b
  defp operate(:add, [a, b]), do: a + b
  defp operate(:subtract, [a, b]), do: a - b
  defp operate(:multiply, [a, b]), do: a * b
  defp operate(:divide, [a, b]), do: a / b
  defp operate(:floordivide, [a, b]), do: Integer.floor_div(a, b)
  defp operate(:remainder, [a, b]), do: rem(a, b)
  defp operate(:negate, [a]), do: -a
  defp operate(:absolute, [a]), do: abs(a)
  defp operate(:length, [a]) when is_binary(a), do: String.length(a)
  defp operate(:length, [a]) when is_tuple(a), do: tuple_size(a)
  defp operate(:length, [a]), do: Enum.count(a)
  defp operate(:truth, [a]), do: a not in [nil, false]
  defp operate(:text, [a]), do: to_string(a)
  defp operate(:repr, [a]), do: inspect(a)
  defp operate(:toint, [a]), do: trunc(a)
  defp operate(:tofloat, [a]), do: a / 1
  defp operate(:iterate, [a]), do: Enum.to_list(a)
  defp operate(:reverse, [a]), do: Enum.reverse(a)
  defp operate(:index, [a, at]) when is_tuple(a), do: elem(a, at)
  defp operate(:index, [a, key]) when is_map(a), do: Map.fetch!(a, key)
  defp operate(:index, [a, at]), do: Enum.at(a, at)
  defp operate(:contains, [a, part]) when is_binary(a), do: String.contains?(a, part)
  defp operate(:contains, [a, item]), do: Enum.member?(a, item)
  defp operate(_, _), do: __MODULE__

  defp build_all([], _), do: []
  defp build_all([value | rest], results), do: [build(value, results) | build_all(rest, results)]

  defp build({:is, value}, _), do: value
  defp build({:result, step}, results), do: :lists.nth(length(results) - step, results)
  defp build({:list, items}, results), do: build_all(items, results)
  defp build({:tuple, items}, results), do: List.to_tuple(build_all(items, results))
  defp build({:set, items}, results), do: MapSet.new(build_all(items, results))
  defp build({:capture, module, name, arity}, _), do: :erlang.make_fun(module, name, arity)
  defp build({:callback, value}, results), do: constant(1, build(value, results))
  defp build({:code, text}, _), do: expression(text).()

  defp build({:map, pairs}, results) do
    pairs = :lists.map(fn {key, value} -> {build(key, results), build(value, results)} end, pairs)

    # As `%Module{..}` does in a guard, it gets its other fields, and must have those that are enforced.
    case :maps.from_list(pairs) do
      %module{} = fields -> module.__struct__(:maps.to_list(:maps.remove(:__struct__, fields)))
      map -> map
    end
  end

  defp build({:make, step}, results) do
    {:returned, value} = take(step, results)
    value
  end

  for arity <- 0..6 do
    ignored = List.duplicate(Macro.var(:_, nil), arity)
    defp constant(unquote(arity), value), do: fn unquote_splicing(ignored) -> value end
  end

  defp expression(text) do
    case :ets.lookup(Ecg.Cases, {:code, text}) do
      [{_, make}] ->
        make

      [] ->
        {make, _} = Code.eval_string("fn -> #{text}\nend")
        :ets.insert(Ecg.Cases, {{:code, text}, make})
        make
    end
  end
end
