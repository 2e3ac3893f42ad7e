// Real node:test. It cannot run a test twice, so a file's calls are recorded, and made again for each run.
"use strict";
const { AsyncLocalStorage, AsyncResource } = require("node:async_hooks");
const Module = /** @type {any} */ (require("node:module"));
const { setInterval } = require("node:timers");
const { pathToFileURL } = require("node:url");
const { receive } = require("./suite_channel.cjs");
const reporter = require("./suite_node_reporter.cjs");
const { Opening, announce, lineIn, turn } = require("./suite_tester.cjs");
const world = require("./suite_world.cjs");

/** @type {any} */
const real = require("node:test");
const HOOKS = ["before", "after", "beforeEach", "afterEach"];
/** node:test takes a test's parent from where it is defined. This place has none. */
const outside = new AsyncResource("outside");

/** @typedef {{title: string, options: any, body?: Function, hooks: [string, unknown[]][], children?: Defined[], stack?: string}} Defined */
/** @type {AsyncLocalStorage<Defined>} */
const groups = new AsyncLocalStorage();
/** The test that started what is running. @type {AsyncLocalStorage<{own: Defined, signal: AbortSignal}>} */
const origins = new AsyncLocalStorage();
/** Errors that came after their test had ended. node:test passes the test, and fails its file. @type {Map<Defined, unknown>} */
const late = new Map();
/** The file that is being loaded. @type {{root: Defined, waits: unknown[], lines: boolean} | undefined} */
let loading;

/** @param {"test" | "describe"} kind @param {string} [mark] */
function definer(kind, mark) {
  return (/** @type {any[]} */ ...given) => {
    if (!loading) return (mark ? real[kind][mark] : real[kind])(...given);
    const body = given.find((it) => typeof it === "function");
    const options = { ...given.find((it) => it && typeof it === "object"), ...(mark && { [mark]: true }), concurrency: 1 };
    const title = (typeof given[0] === "string" && given[0]) || body?.name || "<anonymous>";
    /** @type {Defined} */
    const defined = { title, options, body, hooks: [], stack: loading.lines ? new Error().stack : undefined };
    (groups.getStore() ?? loading.root).children?.push(defined);
    if (kind === "describe") {
      defined.children = [];
      const context = { name: title, signal: new AbortController().signal };
      if (!options.skip) loading.waits.push(groups.run(defined, () => body?.call(context, context)));
    } else delete options.concurrency;
    return Promise.resolve();
  };
}

/** @param {"test" | "describe"} kind */
const withMarks = (kind) => Object.assign(definer(kind), ...["skip", "todo", "only"].map((it) => ({ [it]: definer(kind, it) })));
const [test, describe] = [withMarks("test"), withMarks("describe")];
const recorder = Object.assign(test, { test, it: test, describe, suite: describe });
for (const name of HOOKS) {
  recorder[name] = (/** @type {unknown[]} */ ...given) =>
    loading ? void (groups.getStore() ?? loading.root).hooks.push([name, given]) : real[name](...given);
}
for (const name of Object.keys(real)) if (!(name in recorder)) recorder[name] = real[name];

/** Each load imports the package's own modules under a new address. */
const RESOLVE = `
let view, load, recorder;
export function initialize(data) { ({ view, load, recorder } = data); }
export async function resolve(specifier, context, next) {
  if (specifier === "node:test") return { url: recorder, shortCircuit: true };
  const found = await next(specifier, context);
  if (!found.url.startsWith(view)) return found;
  const url = new URL(found.url);
  url.searchParams.set("ecg", Atomics.load(load, 0));
  return { ...found, url: url.href };
}`;
const load = new Int32Array(new SharedArrayBuffer(4));

function intercept() {
  const asModule = (/** @type {string} */ text) => `data:text/javascript,${encodeURIComponent(text)}`;
  Object.defineProperty(globalThis, "__ecg_test", { value: recorder });
  const exported = asModule(`export default __ecg_test; export const { ${Object.keys(recorder)} } = __ecg_test;`);
  Module.register(asModule(RESOLVE), { data: { view: `${pathToFileURL(world.settings.view)}/`, load, recorder: exported } });
  const { _load } = Module;
  Module._load = (/** @type {unknown[]} */ ...given) => (given[0] === "node:test" ? recorder : _load.apply(Module, given));
}

/** @param {InstanceType<typeof Opening>} opening */
async function collect(opening) {
  Atomics.add(load, 0, 1);
  for (const file in require.cache) if (file.startsWith(`${world.settings.view}/`)) delete require.cache[file];
  /** @type {Defined} */
  const root = { title: opening.request.path, options: {}, hooks: [], children: [] };
  /** @type {(own: Defined) => import("./suite_tester.cjs").Task} */
  const taskOf = (own) => ({ own, title: own.title, children: own.children?.map(taskOf), line: () => lineIn(own.stack, opening.file) });
  const { waits } = (loading = { root, waits: [], lines: opening.request.lines });
  process.argv[1] = opening.file;
  try {
    await import(pathToFileURL(opening.file).href);
    for (const wait of waits) await wait;
    await turn();
    opening.loaded(taskOf(root));
  } catch (error) {
    opening.broken(error);
  }
  loading = undefined;
  groups.disable();
  return root;
}

/** @param {Defined} root @param {InstanceType<typeof import("./suite_tester.cjs").Run>} run */
function replay(root, run) {
  /** In the order in which they are reported. @type {{own: Defined, depth: number}[]} */
  const due = [];
  /** The tests that have hooks to run. @type {Defined[]} */
  const waiting = [];
  /** @type {{own: Defined, signal: AbortSignal, reported: Promise<unknown>, release: (value?: unknown) => void} | undefined} */
  let current;
  /** A test cannot be taken back, and one that is aborted would run on into the next run. @param {Defined} own @param {Function} body */
  const unlessOver = (own, body) =>
    new Proxy(body, {
      apply: (_, self, given) => (run.isOver ? given[1]?.() : origins.run({ own, signal: given[0].signal }, Reflect.apply, body, self, given)),
    });
  /** @type {(own: Defined, depth: number) => unknown} */
  const define = (own, depth) => {
    const options = { ...own.options, only: false };
    if (own.children) {
      real.describe(own.title, options, () => {
        if (own === root) real.beforeEach(begin);
        for (const [name, given] of own.hooks) real[name](...given);
        for (const child of run.children.get(own) ?? []) define(child, depth + 1);
      });
    } else {
      if (!options.skip) waiting.push(own);
      real.test(own.title, { ...options, ...(run.time && { timeout: run.time }) }, own.body && unlessOver(own, own.body));
    }
    return due.push({ own, depth });
  };
  /** Subtests inherit this hook, and count with their test. @param {any} context */
  async function begin(context) {
    if (current && !current.signal.aborted) return;
    await current?.reported;
    if (run.isOver) return;
    const own = waiting.splice(0, waiting.findIndex((it) => it.title === context.name) + 1).at(-1);
    if (!own) return;
    /** @type {(value?: unknown) => void} */
    let release = () => {};
    current = { own, signal: context.signal, reported: new Promise((resolve) => (release = resolve)), release };
    run.begin(own);
  }
  return new Promise((resolve) => {
    reporter.listener = ({ type, data }) => {
      if (type !== "test:pass" && type !== "test:fail") return;
      // A group that ends early may not report its tests.
      const at = data.details.type === "suite" ? due.findIndex((it) => it.depth <= data.nesting) : 0;
      if (data.nesting !== due[at]?.depth || data.name !== due[at].own.title) return;
      const { own } = due.splice(0, at + 1)[at];
      const { error } = data.details;
      const cause = error?.cause ?? error;
      if (own.children) {
        if (error && error.failureType !== "subtestsFailed" && error.failureType !== "cancelledByParent") run.blame(cause, run.under(own));
      } else if (data.skip !== undefined) run.finish(own, { Skipped: data.skip === true ? "it is marked to be skipped" : data.skip });
      else if (data.todo !== undefined) run.finish(own, own.body ? "ExpectedFailure" : { Skipped: "it is still to be written" });
      // Its group says why it was cancelled.
      else if (error?.failureType !== "cancelledByParent") run.finish(own, error ? { Failed: cause } : "Passed");
      if (own === current?.own) current.release();
      if (own === root) resolve(undefined);
    };
    outside.runInAsyncScope(() => define(root, 0));
  });
}

async function main() {
  require("node:events").setMaxListeners(0);
  // With nothing to wait for, node:test would end for good.
  setInterval(() => {}, 1 << 30);
  intercept();
  for (const name of ["unhandledRejection", "uncaughtException"]) {
    /** @type {NodeJS.EventEmitter} */ (process).prependListener(name, (error) => {
      const origin = origins.getStore();
      if (origin?.signal.aborted) late.set(origin.own, error);
    });
  }
  world.install();
  announce();
  for (let request = receive(); ; ) {
    real.mock.reset();
    const opening = new Opening(request);
    const root = await collect(opening);
    for (let run; (run = opening.next()); opening.ran()) {
      if (!run.places.size) continue;
      await replay(root, run);
      await turn();
      for (const [own, error] of late) if (run.places.has(own)) run.blame(error, [own]);
      late.clear();
    }
    request = opening.close();
  }
}

main();
