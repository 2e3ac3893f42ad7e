// Given to `node -e`. The main thread only watches: cases run in a worker thread, which it can end and replace.
"use strict";

const fs = require("node:fs");
const { SHARE_ENV, Worker } = require("node:worker_threads");

const [CASE, BEAT, DEADLINE] = [0, 1, 2];
const MIB = 1024 * 1024;
// As deep as the main thread of a test runner, after the margin that a worker thread keeps for itself.
const STACK_MIB = 1.15;

/**
 * Moves the channel to another descriptor, so that the target's stdin and stdout do not reach it.
 * @param {number} descriptor
 * @param {string} mode
 */
function moved(descriptor, mode) {
  const flags = mode === "r" ? fs.constants.O_RDONLY : fs.constants.O_WRONLY;
  const copy = fs.openSync(`${process.platform === "linux" ? "/proc/self" : "/dev"}/fd/${descriptor}`, flags);
  fs.closeSync(descriptor);
  fs.openSync("/dev/null", flags);
  return copy;
}

const [incoming, outgoing] = [moved(0, "r"), moved(1, "w")];

/** @param {number} size */
function read(size) {
  const data = Buffer.alloc(size);
  for (let at = 0; at < size; ) at += fs.readSync(incoming, data, at, size - at, null) || process.exit(0);
  return data;
}

/** Runs in the worker thread, from its text: builds the worker's modules from their sources, then serves. */
function thread() {
  const builtIn = require;
  const { sources } = builtIn("node:worker_threads").workerData;
  const { compileFunction } = builtIn("node:vm");
  const modules = new Map();
  /** @param {string} name */
  function embedded(name) {
    if (!name.startsWith("./")) return builtIn(name);
    if (!modules.has(name)) {
      const module = { exports: {} };
      const run = compileFunction(sources[name.slice(2)], ["exports", "require", "module"], {
        filename: `ecg:${name.slice(2)}`,
      });
      modules.set(name, module);
      run(module.exports, embedded, module);
    }
    return modules.get(name).exports;
  }
  // Evaluating text makes these global, and no module of a project has them so.
  for (const name of ["require", "module", "exports", "__filename", "__dirname"]) {
    Reflect.deleteProperty(globalThis, name);
  }
  setImmediate(() => embedded("./serve.cjs").main());
}

const { sources, settings } = JSON.parse(read(read(4).readUInt32LE()).toString());
const progress = new Int32Array(new SharedArrayBuffer(12));
// A result that holds the name of the working folder varies with the conditions.
const work = `work${settings.conditions.folder}`;
fs.mkdirSync(work, { recursive: true });
process.chdir(work);
const AT_THE_CAP = "was killed, most likely at the memory cap";

/**
 * @param {string} kind
 * @param {unknown} body
 */
function send(kind, body) {
  const frame = Buffer.from(`size${JSON.stringify({ [kind]: body })}`);
  frame.writeUInt32LE(frame.length - 4);
  for (let at = 0; at < frame.length; ) at += fs.writeSync(outgoing, frame, at);
}

function start() {
  progress.fill(0);
  const worker = new Worker(`(${thread})()`, {
    eval: true,
    env: SHARE_ENV,
    workerData: { sources, settings, progress, incoming, outgoing },
    resourceLimits: { maxOldGenerationSizeMb: settings.memory / MIB / 2, stackSizeMb: STACK_MIB },
    stdout: true,
    stderr: true,
  });
  worker.stdout.resume();
  worker.stderr.resume();
  /** @type {{ why: string, case: number } | undefined} */
  let death;
  /** @type {NodeJS.Timeout | undefined} */
  let patience;
  let [seen, since, used] = ["", 0, 0];

  /** @param {string} why */
  function end(why) {
    death = { why, case: progress[CASE] };
    worker.terminate();
    // Native code cannot be interrupted.
    patience = setTimeout(() => {
      send("Gone", death);
      process.kill(process.pid, "SIGKILL");
    }, 1000);
  }

  // Processor time, so that a busy machine stops no case. Wall time catches a case that only waits.
  const watch = setInterval(() => {
    const { user, system } = process.cpuUsage();
    const [place, deadline] = [`${progress[CASE]} ${progress[BEAT]}`, progress[DEADLINE]];
    const [now, spent] = [performance.now(), (user + system) / 1000];
    if (death || !deadline || place !== seen) [seen, since, used] = [place, now, spent];
    else if (spent - used > deadline) end("stalled");
    else if (now - since > deadline + Math.min(8 * deadline, 2000)) {
      end(spent - used > deadline / 4 ? "stalled" : "waits without end");
    }
  }, 30);

  worker.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
    if (error?.code === "ERR_WORKER_OUT_OF_MEMORY") death = { why: AT_THE_CAP, case: progress[CASE] };
    else if (!progress[BEAT]) throw error;
  });
  worker.on("exit", (status) => {
    clearInterval(watch);
    clearTimeout(patience);
    if (!progress[BEAT]) process.exit(status);
    if (progress[CASE] < 0) send("Died", { why: "retired", case: 0 });
    else send("Died", death ?? { why: `ended its process (status ${status})`, case: progress[CASE] });
    start();
  });
}

start();
