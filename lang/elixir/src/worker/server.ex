defmodule Ecg.Server do
  @moduledoc """
  The steps that start a GenServer and talk to it. The process that runs the case gives each step
  that `claims?/2` to `step/3`, and ends the case with `finish/1`. The project's modules must
  take the detours of `Ecg.Server.Detours.all/0`.
  """

  alias Ecg.Server.{Scene, States, Timers}

  @typedoc """
  Who is to blame: the `:server`, which went down; the `:caller`, in whose process it failed; or
  the `:set_up`, which lacks something. For that, the reason is a sentence.
  A step that shows a lapse is the `:last` of its case.
  """
  @type blame :: :server | :caller | :set_up
  @type result ::
          {:ok | :last, term}
          | :discarded
          | {:failed, blame, :error | :exit | :throw, term, Exception.stacktrace()}

  @starts [:start_link, :start]
  @messages [
    {GenServer, :call},
    {GenServer, :cast},
    {GenServer, :stop},
    {Kernel, :send},
    {Ecg, :code_change}
  ]
  @of_set_up [DBConnection.OwnershipError, DBConnection.ConnectionError, Mox.UnexpectedCallError]

  @spec claims?(term, [term]) :: boolean
  def claims?({:call, GenServer, start}, [module | _]) when start in @starts, do: server?(module)
  def claims?({:call, module, start}, _) when start in @starts, do: server?(module)

  def claims?({:call, module, name}, [pid | _]) when {module, name} in @messages,
    do: module_of(pid) != nil

  def claims?({:method, _}, [pid | _]), do: module_of(pid) != nil
  def claims?(_, _), do: false

  @doc "The module of a server that this process's case started."
  @spec module_of(term) :: module | nil
  def module_of(pid), do: if(is_pid(pid), do: Process.get({__MODULE__, pid}))

  @doc "Takes a step, and waits until all that it sent has been handled."
  @spec step(term, [term], String.t() | nil) :: result
  def step({:call, module, start}, arguments, _signature) when start in @starts do
    Scene.open(if module == GenServer, do: hd(arguments), else: module)

    case attempt(fn -> apply(module, start, arguments) end) do
      {:ok, {:ok, pid}} when is_pid(pid) -> started(pid)
      {:ok, {:error, reason}} -> unstarted(Scene.crash() || {:exit, reason, []})
      {:ok, other} -> set_up("it returns #{inspect(other)}")
      {:failed, _, kind, reason, stack} -> unstarted({kind, reason, stack})
      other -> other
    end
  end

  def step(action, [pid | rest], signature) do
    if Process.alive?(pid) and Timers.due?(pid, rest, signature) do
      links = if action == {:call, GenServer, :stop}, do: Scene.links(pid)
      result = attempt(fn -> act(action, pid, rest) end)
      result = concluded(result, pid, signature)

      if links != nil and match?({:ok, _}, result) and Scene.leaked?(links),
        do: {:last, :ok},
        else: result
    else
      :discarded
    end
  end

  @doc """
  Ends all that the case started. Returns its effects and, if they are wanted, the names of the
  states that its server went through.
  """
  @spec finish(boolean) :: %{states: [String.t()], effects: [term]}
  def finish(named?) do
    for {__MODULE__, _} = key <- Process.get_keys(), do: Process.delete(key)
    %{states: States.take(named?), effects: Scene.close()}
  end

  defp server?(module) do
    is_atom(module) and :code.ensure_loaded(module) == {:module, module} and
      function_exported?(module, :init, 1) and function_exported?(module, :handle_call, 3)
  end

  defp act({:method, name}, pid, rest) do
    size = byte_size(name) - byte_size("!named")

    case name do
      <<bare::binary-size(size), "!named">> -> apply(module_of(pid), String.to_atom(bare), rest)
      _ -> apply(module_of(pid), String.to_atom(name), [pid | rest])
    end
  end

  defp act({:call, GenServer, :call}, pid, [message]), do: Scene.call(pid, message, 5000)
  defp act({:call, GenServer, name}, pid, rest), do: apply(GenServer, name, [pid | rest])
  defp act({:call, Kernel, :send}, pid, [message]), do: send(pid, message)

  defp act({:call, Ecg, :code_change}, pid, []) do
    :ok = :sys.suspend(pid)
    result = :sys.change_code(pid, module_of(pid), :undefined, [])
    :ok = :sys.resume(pid)
    result
  end

  defp attempt(act) do
    {:ok, act.()}
  catch
    :exit, {Scene, :waits} -> :discarded
    :exit, {Scene, :unanswered} -> {:last, nil}
    :exit, {Scene, :flooded} -> flooded()
    kind, reason -> {:failed, :caller, kind, reason, __STACKTRACE__}
  end

  defp started(pid) do
    Process.put({__MODULE__, pid}, Scene.adopt(pid))

    case concluded({:ok, pid}, pid, nil) do
      {:failed, :server, kind, reason, stack} -> unstarted({kind, reason, stack})
      other -> other
    end
  end

  defp concluded(result, pid, signature) do
    settled = Scene.settle(pid)

    case {Scene.crash(), settled, result} do
      {{kind, reason, stack}, _, _} ->
        failed(:server, kind, reason, stack)

      {_, :flooded, _} ->
        flooded()

      {_, :restless, _} ->
        set_up("it keeps sending itself messages, so no step comes to an end")

      # It stopped on purpose, and left its caller to exit.
      {_, :gone, {:failed, _, :exit, _, _}} ->
        :discarded

      {_, _, {:failed, :caller, kind, reason, stack}} ->
        failed(:caller, kind, reason, stack)

      {_, {:ok, state}, {:ok, _}} ->
        States.note(state, Timers.any?(pid), signature)
        result

      _ ->
        result
    end
  end

  defp failed(blame, kind, reason, stack) do
    case lack(reason) do
      nil -> {:failed, blame, kind, reason, stack}
      lack -> set_up(lack)
    end
  end

  defp unstarted({kind, :ecg_out_of_fuel, stack}),
    do: {:failed, :server, kind, :ecg_out_of_fuel, stack}

  defp unstarted({kind, reason, stack}),
    do: set_up(lack(reason) || "it fails with " <> banner(kind, reason, stack))

  defp banner(kind, reason, stack) do
    kind |> Exception.format_banner(reason, stack) |> String.trim_leading("** ")
  end

  defp flooded, do: set_up("it floods its own mailbox")
  defp set_up(why), do: {:failed, :set_up, :exit, why, []}

  # What the project's own tests would have provided.
  defp lack(%module{}) when module in @of_set_up,
    do: "it needs a database or a mock that a test sets up (#{inspect(module)})"

  defp lack(%RuntimeError{message: "could not lookup Ecto repo" <> _}), do: "it needs a database"

  defp lack(%ArgumentError{message: "unknown registry: " <> name}),
    do: "it needs the registry #{name}"

  defp lack(%ArgumentError{message: "could not fetch application environment" <> _}),
    do: "it needs a setting that the config for tests lacks"

  defp lack({:noproc, {_, _, [name | _]}}) when not is_pid(name),
    do: "it needs #{inspect(name)} to be running"

  defp lack({reason, _}), do: lack(reason)
  defp lack(_), do: nil
end
