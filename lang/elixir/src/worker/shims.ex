defmodule Ecg.Shims do
  @moduledoc false
  # What `Ecg.Redirect` puts in place of each function below. In a case's processes it hands the call
  # to whoever minds that kind. Anywhere else it is the function itself.

  table = [
    {Ecg.Clock, :read, :erlang, system_time: 0..1, monotonic_time: 0..1, time_offset: 0..1},
    {Ecg.Clock, :read, :erlang, timestamp: [0], now: [0], date: [0], time: [0]},
    {Ecg.Clock, :read, :erlang, universaltime: [0], localtime: [0]},
    {Ecg.Clock, :read, :os, system_time: 0..1, timestamp: [0], perf_counter: 0..1},
    {Ecg.Clock, :convert, :erlang,
     universaltime_to_localtime: [1], localtime_to_universaltime: 1..2},
    {Ecg.Clock, :sleep, Process, sleep: [1]},
    {Ecg.Clock, :sleep, :timer, sleep: [1]},
    {Ecg.Clock, :timer, :erlang, send_after: 3..4, start_timer: 3..4},
    {Ecg.Clock, :left, :erlang, cancel_timer: 1..2, read_timer: 1..2},
    {Ecg.Clock, :served, :timer,
     send_interval: 2..3,
     apply_after: [4],
     apply_interval: [4],
     exit_after: 2..3,
     kill_after: 1..2},
    {Ecg.Conditions, :draw, :rand,
     uniform: 0..1, uniform_real: [0], normal: [0, 2], bytes: [1], export_seed: [0]},
    {Ecg.Conditions, :entropy, :rand, seed: [1], seed_s: [1]},
    {Ecg.Conditions, :entropy, :crypto, strong_rand_bytes: [1], rand_uniform: [2]},
    {Ecg.Conditions, :order, :maps, keys: [1], values: [1], to_list: [1], fold: [3]},
    {Ecg.Effects, :variable, :os, getenv: 0..2, env: [0]},
    {Ecg.Effects, :variable, :filename, basedir: 2..3},
    {Ecg.Effects, :change, :os, putenv: [2], unsetenv: [1]},
    {Ecg.Effects, :change, :persistent_term, put: [2], erase: [1]},
    {Ecg.Effects, :change, :application, set_env: 1..4, unset_env: 2..3},
    {Ecg.Effects, :program, :erlang, open_port: [2]},
    {Ecg.Effects, :program, :os, cmd: 1..2, find_executable: [1]},
    {Ecg.Effects, :halt, :erlang, halt: 0..2},
    {Ecg.Effects, :halt, :init, stop: 0..1, restart: 0..1, reboot: [0]},
    {Ecg.Effects, :process, :erlang, system_flag: [2], set_cookie: 1..2},
    {Ecg.Effects, :process, :application, stop: [1], unload: [1]},
    {Ecg.Effects, :process, :code, purge: [1], delete: [1], load_binary: [3]},
    {Ecg.Effects, :process, :file, set_cwd: [1]},
    {Ecg.Effects, :process, :mnesia, start: [0], create_schema: [1]},
    # These write where their options or an archive say, so no guard may call them.
    {Ecg.Effects, :process, :disk_log, open: [1]},
    {Ecg.Effects, :process, :zip, unzip: 1..2, extract: 1..2},
    {Ecg.Effects, :process, :erl_tar, extract: 1..2, open: [2]},
    {Ecg.Effects, :print, :erlang, display: [1], display_string: 1..2},
    {Ecg.Effects, :repeat, :binary, copy: [2]},
    {Ecg.Effects, :network, :gen_tcp, connect: 2..4, listen: [2]},
    {Ecg.Effects, :network, :gen_udp, open: 1..2},
    {Ecg.Effects, :network, :ssl, connect: 2..4, listen: [2]},
    {Ecg.Effects, :network, :socket, open: 1..4},
    {Ecg.Effects, :network, :httpc, request: [1, 2, 4, 5]},
    {Ecg.Effects, :network, :inet, getaddr: 2..3, getaddrs: 2..3, gethostbyname: 1..3},
    {Ecg.Effects, :network, :inet_res, lookup: 3..5, resolve: 3..5, getbyname: 2..3},
    {Ecg.Effects, :network, :net_kernel, start: 1..2, connect_node: [1]},
    {Ecg.Effects, :network, :net_adm, ping: [1]},
    {Ecg.Files, :read, :file,
     read_file: 1..2, read_file_info: 1..2, read_link_info: 1..2, read_link: [1], consult: [1]},
    {Ecg.Files, :read, :filelib, is_file: [1], is_dir: [1], is_regular: [1], wildcard: [1]},
    {Ecg.Files, :read, :elixir_utils, read_file_type: 1..2, read_link_type: [1]},
    {Ecg.Files, :read, :ets, file2tab: 1..2, tabfile_info: [1]},
    {Ecg.Files, :list, :file, list_dir: [1], list_dir_all: [1]},
    {Ecg.Files, :open, :file, open: [2]},
    {Ecg.Files, :open, :dets, open_file: [2]},
    {Ecg.Files, :write, :file,
     write_file: 2..3, delete: 1..2, del_dir: [1], del_dir_r: [1], make_dir: [1]},
    {Ecg.Files, :write, :file,
     change_mode: [2], change_owner: 2..3, change_group: [2], change_time: 2..3},
    {Ecg.Files, :write, :file, write_file_info: 2..3},
    {Ecg.Files, :write, :filelib, ensure_dir: [1], ensure_path: [1]},
    {Ecg.Files, :write, :elixir_utils, change_universal_time: [2], change_posix_time: [2]},
    {Ecg.Files, :write, :ets, tab2file: 2..3},
    {Ecg.Files, :write, :zip, create: 2..3, zip: 2..3},
    {Ecg.Files, :write, :erl_tar, create: 2..3},
    {Ecg.Files, :move, :file, rename: [2], copy: 2..3, make_link: [2], make_symlink: [2]}
  ]

  shims =
    for {minder, kind, module, functions} <- table,
        {name, arities} <- functions,
        arity <- arities,
        do: {minder, kind, module, name, arity}

  @names Map.new(shims, fn {_, _, module, name, arity} ->
           {{Atom.to_string(module), Atom.to_string(name), arity},
            {"#{__MODULE__}", "#{module}.#{name}"}}
         end)

  @doc "The function here that stands in for another, if one does."
  @spec find({String.t(), String.t(), arity}) :: {String.t(), String.t()} | nil
  def find(call), do: :maps.get(call, @names, nil)

  for {minder, kind, module, name, arity} <- shims do
    arguments = Macro.generate_arguments(arity, __MODULE__)

    def unquote(:"#{module}.#{name}")(unquote_splicing(arguments)) do
      route(unquote(minder), unquote(kind), unquote(module), unquote(name), unquote(arguments))
    end
  end

  defp route(minder, kind, module, name, arguments) do
    cond do
      :erlang.group_leader() == :persistent_term.get(Ecg.Cases, nil) ->
        apply(minder, kind, [module, name, arguments])

      :persistent_term.get(Ecg.Suite.World, nil) ->
        Ecg.Suite.World.route(minder, kind, module, name, arguments)

      true ->
        apply(module, name, arguments)
    end
  end
end
