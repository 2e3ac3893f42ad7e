defmodule Ecg.Raised do
  @moduledoc false
  # What can be said of an error without its source. failure.rs is the other end.

  alias Ecg.{Modules, Steps, Values}

  @longest_message 400

  @doc "What a guard would expect."
  @spec class(Steps.error()) :: String.t()
  def class({:raised, :error, reason, _, _}), do: class_name(reason) <> ":" <> class_name(reason)
  def class({:raised, kind, _, _, _}), do: "Kernel:#{kind}"

  @doc "What tells it from other failures: its kind, and the project's innermost frame."
  @spec way(Steps.error()) :: term
  def way(error) do
    {kind, reason, stack} = cause(error)

    {kind, tag(kind, reason) || (is_exception(reason) and reason.__struct__),
     place(stack, elem(error, 4))}
  end

  defp place([{module, _, _, at} | rest], call) do
    if Modules.own?(module), do: {module, at[:line]}, else: place(rest, call)
  end

  defp place(_, {module, name, _}), do: {module, name}
  defp place(_, _), do: nil

  @doc "Whether it used up the memory that a case may have."
  @spec costly?(Steps.error()) :: boolean
  def costly?(error) do
    {kind, reason, _} = cause(error)
    tag(kind, reason) in [:killed, :system_limit]
  end

  @doc "Whether the project raised it on purpose, or no clause of the called function takes such arguments."
  @spec refusal?(Steps.error()) :: boolean
  def refusal?(
        {:raised, :error, :function_clause, [{module, name, _, _} | _], {module, name, _}}
      ),
      do: true

  def refusal?({:raised, kind, reason, [{module, _, _, _} | _], blame}) when blame != :server,
    do: tag(kind, reason) == nil and Modules.own?(module)

  def refusal?(_), do: false

  @spec describe(Steps.error()) :: map
  def describe({:raised, outer, _, _, blame} = error) do
    {kind, reason, stack} = cause(error)
    {called, given} = called(blame)
    operands = with [{_, _, [_ | _] = operands, _} | _] <- stack, do: operands, else: (_ -> [])
    inner = if kind == :error, do: class_name(reason), else: kind

    %{
      class: class(error),
      lineage: Enum.uniq([inner, if(outer == :error, do: inner, else: outer)]),
      message: if(blame == :set_up, do: reason, else: message(kind, reason, stack)),
      tag: if(blame == :set_up, do: :refused, else: tag(kind, reason)),
      frames: frames(stack),
      called: called,
      in_server: blame == :server,
      is_given: given?(reason, stack, given),
      has_numbers: Enum.all?(operands, &is_number/1)
    }
  end

  defp called({module, name, given}),
    do: {"#{Values.name(module)}:#{name}/#{length(given)}", given}

  defp called(_), do: {nil, []}

  defp given?(:function_clause, [{_, _, [_ | _] = arguments, _} | _], given) do
    parts = Enum.flat_map(given, &if(is_tuple(&1), do: [&1 | Tuple.to_list(&1)], else: [&1]))
    Enum.all?(arguments, &(&1 in parts or is_atom(&1)))
  end

  defp given?(reason, stack, given), do: Enum.any?(sought(reason, stack), &(&1 in given))

  defp sought({:badkey, key}, _), do: [key]
  defp sought({:badkey, key, _}, _), do: [key]
  defp sought(%KeyError{key: key}, _), do: [key]
  defp sought(:undef, [{module, _, _, _} | _]), do: [module]
  defp sought(_, [{_, _, [first | _], _} | _]), do: [first]
  defp sought(_, _), do: []

  @doc "Outermost first, without the worker's own."
  @spec frames(Exception.stacktrace()) :: [list]
  def frames(stack) do
    for {module, name, arity, at} <- Enum.reverse(stack),
        module = Values.name(module),
        not String.starts_with?(module, "Ecg.") do
      arity = if is_list(arity), do: length(arity), else: arity

      # A function inside another is named after it.
      function =
        case Regex.run(~r{^-(?:inlined-)?(.+?/\d+)-}, Atom.to_string(name)) do
          [_, outer] -> outer
          nil -> "#{name}/#{arity}"
        end

      [to_string(at[:file]), at[:line] || 0, "#{module}:#{function}"]
    end
  end

  # The error behind the exit of a task or a call.
  defp cause({:raised, :exit, {reason, {module, name, arguments}}, stack, blame})
       when is_atom(module) and is_atom(name) and is_list(arguments),
       do: cause({:raised, :exit, reason, if(reason == :noproc, do: stack, else: []), blame})

  defp cause({:raised, :exit, {reason, [{_, _, _, at} | _] = stack}, _, _}) when is_list(at),
    do: {:error, reason, stack}

  defp cause({:raised, kind, reason, stack, _}), do: {kind, reason, stack}

  defp tag(_, {:ecg, tag}), do: tag
  defp tag(:exit, tag) when tag in [:killed, :noproc, :timeout, :calling_self], do: tag
  defp tag(:exit, {:bad_return_value, _}), do: :bad_return_value
  defp tag(:error, reason) when is_atom(reason), do: reason
  defp tag(:error, reason) when is_atom(elem(reason, 0)), do: elem(reason, 0)
  defp tag(_, _), do: nil

  defp class_name(reason), do: Values.name(Exception.normalize(:error, reason, []).__struct__)

  defp message(:exit, :killed, _), do: "it was killed, most likely at the cap on its heap"

  defp message(:exit, {:bad_return_value, value}, _),
    do: cut("bad return value: " <> inspect(value))

  defp message(:error, reason, stack),
    do: cut(Exception.message(Exception.normalize(:error, reason, stack)))

  defp message(_, reason, _), do: cut(inspect(reason, limit: 20))

  defp cut(text) when byte_size(text) <= @longest_message, do: text
  defp cut(text), do: String.slice(text, 0, @longest_message)
end
