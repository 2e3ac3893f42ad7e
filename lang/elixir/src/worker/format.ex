defmodule Ecg.Format do
  @moduledoc "Lays out guards as `mix format` would."

  @doc "Takes each text with its line length. One that does not parse comes back as it is."
  @spec handle([[String.t() | pos_integer()]]) :: [String.t()]
  def handle(files) do
    files
    |> Task.async_stream(fn [text, width] -> format(text, width, 3) end, timeout: :infinity)
    |> Enum.map(fn {:ok, text} -> text end)
  end

  # The formatter keeps some line breaks, its own too, so one pass may not be its last word.
  defp format(text, width, passes) do
    new = IO.iodata_to_binary([Code.format_string!(text, line_length: width), ?\n])
    if new == text or passes == 1, do: new, else: format(new, width, passes - 1)
  rescue
    _ -> text
  end
end
