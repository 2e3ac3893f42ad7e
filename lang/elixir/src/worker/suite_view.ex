defmodule Ecg.Suite.View do
  @moduledoc false
  # A writable copy of the project, which is the working folder of its tests.

  @linked ~w(_build deps lib node_modules assets)
  @largest_copy 262_144

  @spec make(Path.t(), Path.t()) :: :ok
  def make(from, to) do
    File.mkdir_p!(to)

    for name <- File.ls!(from) do
      {source, copy} = {Path.join(from, name), Path.join(to, name)}

      case File.lstat!(source) do
        %{type: :directory} when name not in @linked -> make(source, copy)
        %{type: :regular, size: size} when size <= @largest_copy -> File.copy!(source, copy)
        _ -> File.ln_s!(source, copy)
      end
    end

    :ok
  end

  @spec write(Path.t(), iodata) :: :ok | {:error, atom}
  def write(file, text) do
    File.mkdir_p(Path.dirname(file))
    File.rm(file)
    File.write(file, text)
  end

  @doc "The entries of these folders."
  @spec list([Path.t()]) :: [{Path.t(), [String.t()]}]
  def list(folders),
    do: for(folder <- folders, {:ok, names} <- [File.ls(folder)], do: {folder, names})

  @doc "Removes the entries that have come since `list/1`."
  @spec tidy([{Path.t(), [String.t()]}]) :: :ok
  def tidy(listing) do
    for {folder, kept} <- listing, {:ok, names} <- [File.ls(folder)], name <- names -- kept do
      File.rm_rf(Path.join(folder, name))
    end

    :ok
  end
end
