// The host of a suite. It makes the view, starts the runner in it, and passes frames on. It runs none of the project,
// so it outlives a test that hangs or exits, and the runner's caches stay. suite/link.rs is the other end.
"use strict";
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { CHANNEL, frame, onFrames } = require("./suite_channel.cjs");
const { View } = require("./suite_view.cjs");

/** The end of what a runner printed, without colours and frames of its own. @param {string} text */
function lastWords(text) {
  const lines = require("node:util").stripVTControlCharacters(text).split("\n");
  return lines.filter((line) => line.trim() && !/^\s+at |^Node\.js v|^node:internal|^\s*(throw err;|\^)$/.test(line)).slice(-12).join("\n");
}

/** @param {any} settings */
function host(settings) {
  const scratch = fs.realpathSync(String(process.env.HOME));
  const { folder, locale } = settings.conditions;
  const view = new View(`${scratch}/project-${folder}`, settings);
  const [home, temporary] = [`${scratch}/home-${folder}`, `${scratch}/tmp-${folder}`];
  for (const it of [home, temporary]) fs.mkdirSync(it);
  fs.writeFileSync(`${__dirname}/settings.json`, JSON.stringify({ ...settings, overlay: {}, scratch, view: view.root }));
  /** @type {NodeJS.ProcessEnv} */
  const env = { ...process.env, ...(locale && { LC_ALL: locale }), ...settings.script.variables };
  // Threads count as processes.
  Object.assign(env, { HOME: home, TMPDIR: temporary, NO_COLOR: "1", UV_THREADPOOL_SIZE: "2", GOMAXPROCS: "1" });
  const resolver = ["", "..", "../.."].map((up) => path.join(view.root, up, ".pnp.cjs")).find((it) => fs.existsSync(it));
  const flags = ["--v8-pool-size=1", ...(resolver ? ["--require", resolver] : []), ...settings.script.flags];
  if (settings.runner === "node") flags.push(`--test-reporter=${__dirname}/suite_node_reporter.cjs`);

  /** @type {{pids: number[], channel: any, isFull: boolean} | undefined} */
  let runner;
  let isKept = false;
  const say = (/** @type {unknown} */ message) => process.stdout.write(frame(message));

  function stop() {
    for (const pid of runner?.pids ?? []) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has ended by itself.
      }
    }
    runner = undefined;
  }

  function start() {
    say("Starting");
    const child = spawn(process.execPath, [...flags, `${__dirname}/suite_${settings.runner}.cjs`], {
      cwd: view.root,
      env,
      stdio: ["ignore", "ignore", "pipe", "ignore", "pipe"],
    });
    const started = { pids: child.pid ? [child.pid] : [], channel: /** @type {any} */ (child.stdio[CHANNEL]), isFull: false };
    let printed = "";
    /** @param {string} why */
    const died = (why) => {
      if (runner !== started) return;
      stop();
      say({ Died: [why, lastWords(printed)].filter(Boolean).join(": ").replaceAll(`${view.root}/`, "") });
    };
    child.stderr?.on("data", (bytes) => (printed = (printed + bytes).slice(-8000)));
    child.on("error", (error) => died(`could not start (${error.message})`));
    // What it said last may still be on its way.
    child.on("exit", (status, signal) => setTimeout(died, 50, signal ? `was killed by ${signal}` : `exited with status ${status}`));
    started.channel.on("error", () => {});
    onFrames(started.channel, (bytes) => {
      if (runner !== started) return;
      const head = bytes.toString("latin1", 4, 30);
      if (head === '"Full"') return void (started.isFull = true);
      const pid = /^{"Tester":(\d+)}$/.exec(head)?.[1];
      if (!pid) return void process.stdout.write(bytes);
      started.pids = [...new Set([started.pids[0], Number(pid)])];
      // What a global set-up wrote is for all tests.
      view.keep();
      isKept = true;
      say("Started");
    });
    return started;
  }

  onFrames(process.stdin, (bytes) => {
    const request = JSON.parse(bytes.toString("utf8", 4));
    if (request.step === "stop") {
      stop();
      return void say("Stopped");
    }
    if (request.step === "open") {
      if (isKept) view.putBack();
      if (runner?.isFull || (request.clean && settings.runner === "node")) stop();
    }
    (runner ??= start()).channel.write(bytes);
  });
  process.stdin.on("end", () => process.exit());
}

module.exports = { host };
