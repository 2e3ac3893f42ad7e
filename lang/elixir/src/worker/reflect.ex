defmodule Ecg.Reflect do
  @moduledoc "What only a compiled module can say of itself. catalog/ is the other end."

  @spec handle(map) :: map | String.t() | nil
  def handle(%{"exports" => name}) do
    module = module(name)
    attributes = module.module_info(:attributes)
    behaviours = Enum.concat(Keyword.get_values(attributes, :behaviour))

    callbacks =
      for behaviour <- behaviours,
          Code.ensure_loaded?(behaviour) and function_exported?(behaviour, :behaviour_info, 1),
          callback <- behaviour.behaviour_info(:callbacks),
          do: callback

    %{"exports" => pairs(exports(module)), "callbacks" => pairs(callbacks)}
  end

  # Source for a module that has none here: its types, and if asked the heads of its functions.
  def handle(%{"declarations" => name, "functions" => functions?}) do
    module = module(name)

    if Code.ensure_loaded?(module) do
      lines = types(module) ++ fields(module) ++ if(functions?, do: functions(module), else: [])
      Enum.join(["defmodule #{inspect(module)} do" | lines] ++ ["end\n"], "\n")
    end
  end

  defp module(<<first, _::binary>> = name) when first in ?A..?Z, do: Module.concat([name])
  defp module(name), do: String.to_atom(name)

  defp pairs(functions), do: for({name, arity} <- functions, do: [Atom.to_string(name), arity])

  defp exports(module) do
    for {name, _} = export <- module.module_info(:exports),
        name not in [:module_info, :behaviour_info],
        not String.starts_with?(Atom.to_string(name), ["_", "MACRO-", "-"]),
        do: export
  end

  defp types(module) do
    for {kind, type} <- found(Code.Typespec.fetch_types(module)),
        do: "@#{kind} #{Macro.to_string(Code.Typespec.type_to_quoted(type))}"
  end

  defp fields(module) do
    if function_exported?(module, :__struct__, 0),
      do: ["defstruct #{spell(Map.to_list(Map.from_struct(module.__struct__())))}"],
      else: []
  end

  defp functions(module) do
    specs =
      for {{name, _}, specs} <- found(Code.Typespec.fetch_specs(module)),
          spec <- specs,
          do: "@spec #{Macro.to_string(Code.Typespec.spec_to_quoted(name, spec))}"

    docs = docs(module)

    heads =
      for {name, arity} <- Enum.sort(exports(module)), Macro.classify_atom(name) == :identifier do
        names = Enum.map_join(1..arity//1, ", ", &"arg#{&1}")
        doc = Map.get(docs, {name, arity}, "")
        "@doc #{spell(doc)}\ndef #{name}(#{names})"
      end

    specs ++ heads
  end

  defp docs(module) do
    case Code.fetch_docs(module) do
      {:docs_v1, _, _, _, _, _, entries} ->
        for {{:function, name, arity}, _, _, doc, meta} <- entries,
            fewer <- 0..Map.get(meta, :defaults, 0),
            into: %{},
            do: {{name, arity - fewer}, text(doc)}

      _ ->
        %{}
    end
  end

  defp text(%{"en" => text}) when is_binary(text), do: text
  defp text(:hidden), do: false
  defp text(_), do: ""

  defp spell(term), do: inspect(term, limit: :infinity, printable_limit: :infinity)

  defp found({:ok, items}), do: items
  defp found(:error), do: []
end
