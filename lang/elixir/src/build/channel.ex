# The frames that pass between the compiler and build.rs.
defmodule Ecg.Compile.Channel do
  @moduledoc false
  @compile [:no_ssa_opt, :no_bool_opt, :no_bsm_opt]

  # What is printed while compiling must stay out of the channel.
  @spec open() :: :ok
  def open do
    Process.register(Port.open({:fd, 0, 1}, [:binary, :eof]), __MODULE__)
    Process.group_leader(self(), Process.whereis(:standard_error))
    if Process.whereis(:user), do: Process.unregister(:user)
    Process.register(spawn(&forward/0), :user)
    :logger.set_primary_config(:level, :none)
  end

  defp forward do
    receive do: (message -> send(:standard_error, message))
    forward()
  end

  @spec tell([iodata()]) :: true
  def tell(fields) do
    frame = Enum.intersperse(fields, 0)
    Port.command(__MODULE__, [<<IO.iodata_length(frame)::32-little>> | frame])
  end

  @spec receive_bytes(non_neg_integer(), binary()) :: binary()
  def receive_bytes(least, bytes \\ <<>>)
  def receive_bytes(least, bytes) when byte_size(bytes) >= least, do: bytes

  def receive_bytes(least, bytes) do
    receive do
      {port, {:data, more}} when is_port(port) -> receive_bytes(least, bytes <> more)
      {port, :eof} when is_port(port) -> System.halt()
    end
  end

  @spec refuse(String.t(), String.t()) :: binary()
  def refuse(reason, hint) do
    tell(["refused", reason, hint])
    receive_bytes(1)
  end

  @spec attempt(String.t(), (() -> result)) :: result when result: term()
  def attempt(file, work) do
    work.()
  catch
    kind, error ->
      refuse(
        "#{file} fails: #{brief(Exception.format_banner(kind, error, __STACKTRACE__))}",
        "check that `mix test` starts; `variables` in ecg.ron gives it the variables that it reads"
      )
  end

  @spec brief(String.Chars.t()) :: String.t()
  def brief(text) do
    lines = text |> to_string() |> String.split("\n", trim: true) |> Enum.take(2)
    lines = Enum.reject(lines, &String.starts_with?(&1, "    ("))
    lines |> Enum.map_join(" ", &String.trim/1) |> String.trim_leading("** ")
  end
end
