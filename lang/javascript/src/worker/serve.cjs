// The request loop of the worker thread.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const { getHeapStatistics } = require("node:v8");
const channel = require("./channel.cjs");
const effects = require("./effects.cjs");
const { FUEL } = require("./ending.cjs");
const lapses = require("./lapses.cjs");
const loader = require("./loader.cjs");
const passes = require("./passes.cjs");
const probes = require("./probes.cjs");
const { mark, renew, state } = require("./state.cjs");
const { begin, sweep } = require("./sweep.cjs");
const waiting = require("./waiting.cjs");
const world = require("./world.cjs");

const IMPORT_DEADLINE = 3000;
const PACKAGE = /^(.*\/node_modules\/((?:@[^/]+\/)?[^/]+))\//;
/** Whether nothing has run since the last import. */
let isClean = false;
let [imports, importFuel] = [0, 0];

/** @param {object} question */
function ask(question) {
  const answer = channel.ask(question);
  if ("Err" in answer) throw new Error(answer.Err);
  return answer.Ok;
}

/** @type {import("./loader.cjs").Host} */
const host = {
  entry: (module) => ask({ Entry: module }),
  resolve: (from, specifier, by) => ask({ Resolve: { from, specifier, is_import: by === "Module" } }),
  source(file) {
    const code = ask({ Source: { file } });
    // ecg reads no file on the worker's word: only the sandbox knows what may be read.
    return code === "unread" ? ask({ Source: { file, text: fs.readFileSync(file, "utf8") } }) : code;
  },
};

/** Imports the module again, under `mutant`. Gives what that did. */
async function refresh(mutant = 0) {
  const { progress, DEADLINE } = channel;
  const [deadline, probed] = [progress[DEADLINE], probes.hooks];
  progress[DEADLINE] = IMPORT_DEADLINE;
  isClean = false;
  lapses.cleanse();
  world.reset();
  probes.reset();
  probes.refuel(mutant ? 10 * importFuel + FUEL : Infinity);
  probed.mutant = mutant;
  try {
    renew((await loader.fresh(state.module)).resolve);
    if (!mutant) importFuel = probes.used();
    await waiting.calm(true);
  } finally {
    probed.mutant = 0;
    waiting.loop.unhandled.length = 0;
    waiting.listen();
    lapses.remember();
  }
  channel.beat();
  progress[DEADLINE] = deadline;
  isClean = !mutant;
  return effects.take();
}

/** Node never frees some of what an import made. That must not be blamed on a case. */
function isWorn() {
  if (++imports % 64 !== 0) return false;
  const heap = getHeapStatistics();
  return heap.used_heap_size > heap.heap_size_limit / 2 || process.memoryUsage.rss() > channel.settings.memory * 0.6;
}

/** The version of each package that has been loaded. */
function dependencies() {
  /** @type {Record<string, string>} */
  const versions = {};
  for (const file of [...loader.files(), ...Object.keys(createRequire(process.execPath).cache)]) {
    const [, folder, name] = PACKAGE.exec(file) ?? [];
    if (!name || Object.hasOwn(versions, name) || !fs.existsSync(`${folder}/package.json`)) continue;
    versions[name] = String(JSON.parse(fs.readFileSync(`${folder}/package.json`, "utf8")).version);
  }
  return versions;
}

/** @type {Record<string, (...given: any[]) => unknown>} */
const HANDLERS = {
  async load(module, hasOtherCode) {
    if (hasOtherCode) loader.forget();
    state.module = module;
    const done = await refresh();
    return { effects: done, probes: probes.hits, dependencies: effects.unwatched(dependencies) };
  },
  async differ(mutant, isOnImport, cases, most, isFull, isShared) {
    if (isOnImport) await refresh(mutant);
    return passes.differ(mutant, cases, most, isFull, isShared);
  },
  ask: (file, request) => require(`./${file}.cjs`).handle(request),
  begin,
  sweep,
  observe: passes.observe,
  digest: passes.digest,
  glance: passes.glance,
};

/** @returns {Promise<[string, unknown]>} @param {any} request */
async function answer([[name, deadline, isFresh, isCareful], given]) {
  try {
    state.isCareful = isCareful;
    mark(0);
    channel.beat();
    channel.progress[channel.DEADLINE] = deadline;
    if ((isFresh || name === "differ" && given[1]) && isWorn()) channel.retire();
    if (isFresh && !isClean) await refresh();
    isClean = false;
    probes.refuel(Infinity);
    return ["Done", await HANDLERS[name](...given)];
  } catch (/** @type {any} */ error) {
    if (typeof error?.reason === "string") return ["Unloadable", { reason: error.reason, hint: error.hint }];
    return ["Broken", String(error?.stack ?? error)];
  } finally {
    channel.progress[channel.DEADLINE] = 0;
  }
}

function main() {
  loader.install(host);
  world.install(channel.settings);
  waiting.install();
  lapses.remember();
  channel.beat();
  channel.send("Ready", null);
  return serve();
}

async function serve() {
  for (;;) channel.send(...(await answer(channel.receive())));
}

module.exports = { main };
