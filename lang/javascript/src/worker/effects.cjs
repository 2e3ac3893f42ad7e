// Records what a case tries to do to the world. The sandbox enforces; this only tells, and fails early.
"use strict";

const path = require("node:path");

/**
 * @typedef {object} Settings
 * @property {string} snapshot The project's folder.
 * @property {string} workspace The top of the snapshot.
 * @property {string[]} hidden
 * @property {string[]} readable
 * @property {string[]} programs
 * @property {string[]} granted The variables that the settings pass in.
 * @property {import("./conditions.cjs").Conditions} conditions
 */

/** In the serde form of `Effect`. `take` empties it. @type {any[]} */
const seen = [];
/** A result that holds one of these belongs to this machine. @type {string[]} */
const privatePaths = [];
const state = { watching: false, importing: false, snapshot: "\0" };
const { stringify } = JSON;

/** What `process.exit` throws in place of ending the process. */
class ProcessExit extends Error {}

/** @param {string | object} effect */
function note(effect) {
  // Variables must not crowd out what makes a case unsafe.
  if (!state.watching || seen.length >= (typeof effect === "object" && "Variable" in effect ? 24 : 48)) return;
  const key = typeof effect === "string" ? "" : stringify(effect);
  if (!(key ? seen.some((it) => stringify(it) === key) : seen.includes(effect))) seen.push(effect);
}

/** The effects since the last call. */
function take() {
  return seen.splice(0);
}

/** @template T @param {() => T} work @returns {T} */
function unwatched(work) {
  const before = state.watching;
  state.watching = false;
  try {
    return work();
  } finally {
    state.watching = before;
  }
}

/** @template T @param {() => Promise<T>} work */
async function unwatchedUntil(work) {
  const before = state.watching;
  state.watching = false;
  try {
    return await work();
  } finally {
    state.watching = before;
  }
}

/** @param {boolean} is */
function importing(is) {
  state.importing = is;
}

/** @param {string | object} effect */
function refusal(effect) {
  note(effect);
  return Object.assign(new Error("EPERM: not allowed in the sandbox"), { code: "EPERM", errno: -1 });
}

/** Text without the snapshot's place on this machine. @param {string} text */
const relative = (text) => text.replaceAll(`${state.snapshot}/`, "");

/**
 * Has `record` see the arguments of a function first. It can throw in the function's place.
 * @param {any} owner @param {string} name @param {(...given: any[]) => unknown} record
 * @param {boolean} [rejects] Whether the function tells of errors by a promise.
 */
function before(owner, name, record, rejects = false) {
  const original = owner?.[name];
  if (typeof original !== "function") return;
  owner[name] = new Proxy(original, {
    apply(target, self, given) {
      try {
        if (state.watching) record(...given);
      } catch (error) {
        if (rejects) return Promise.reject(error);
        throw error;
      }
      return Reflect.apply(target, self, given);
    },
  });
}

/** @param {any} target @param {any} [host] */
function address(target, host) {
  if (Array.isArray(target)) return address(target[0]);
  if (typeof target === "number") return `${typeof host === "string" ? host : "localhost"}:${target}`;
  if (typeof target === "string" || target instanceof URL)
    return URL.canParse(`${target}`) ? new URL(target).host || `${target}` : `${target}`;
  return String(target?.url ?? target?.hostname ?? target?.host ?? target?.path ?? "a socket");
}

/** Text that Rust can read, whatever a case passed. @param {string} text */
const shown = (text) => text.slice(0, 80).replace(/[^ -~]/g, "?");

function watchNetwork() {
  const [net, dns] = [require("node:net"), require("node:dns")];
  /** @param {any} [target] @param {any} [host] */
  const refuse = (target, host) => {
    throw refusal({ Network: shown(address(target, host)) });
  };
  // Every client of http, https, http2 and tls ends here.
  before(net.Socket.prototype, "connect", refuse);
  before(net.Server.prototype, "listen", refuse);
  before(require("node:dgram"), "createSocket", () => refuse());
  for (const owner of [dns, dns.Resolver.prototype, dns.promises, dns.promises.Resolver.prototype]) {
    const rejects = owner === dns.promises || owner === dns.promises.Resolver.prototype;
    const names = Object.getOwnPropertyNames(owner).filter((name) => /^(lookup|resolve|reverse)/.test(name));
    for (const name of names) before(owner, name, refuse, rejects);
  }
  globalThis.fetch = async function fetch(target) {
    throw new TypeError("fetch failed", { cause: refusal({ Network: shown(address(target)) }) });
  };
}

/** @param {string[]} allowed */
function watchPrograms(allowed) {
  const names = allowed.map((program) => path.basename(program));
  /** @param {unknown} program */
  const start = (program) => {
    const name = shown(path.basename(String(program)));
    if (!names.includes(name)) throw refusal({ Program: name });
    note({ AllowedProgram: name });
  };
  const children = require("node:child_process");
  for (const name of ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync", "fork"]) {
    const original = Reflect.get(children, name);
    /** @param {any[]} given */
    const apply = (given) => {
      const inShell = name === "exec" || name === "execSync" || given.some((it) => it?.shell);
      if (state.watching) start(inShell ? "sh" : name === "fork" ? "node" : given[0]);
      // Node reads every variable, to hand them on.
      return unwatched(() => original(...given));
    };
    Reflect.set(children, name, new Proxy(original, { apply: (_target, _self, given) => apply(given) }));
  }
  // `promisify(execFile)` has a way of its own.
  before(children.ChildProcess.prototype, "spawn", (options) => start(options?.file));
  const threads = require("node:worker_threads");
  /** @type {ProxyHandler<typeof threads.Worker>} */
  const handler = {
    construct(target, given, kind) {
      // Nothing that a thread does can be seen from here.
      if (state.watching) throw refusal({ Program: "a worker thread" });
      return Reflect.construct(target, given, kind);
    },
  };
  Reflect.set(threads, "Worker", new Proxy(threads.Worker, handler));
}

function watchProcess() {
  const changes = {
    kill: "sends a signal",
    chdir: "changes its folder",
    setuid: "changes its user",
    setgid: "changes its user",
  };
  for (const [name, change] of Object.entries(changes)) {
    before(process, name, () => {
      throw refusal({ Process: change });
    });
  }
  for (const name of ["exit", "abort"]) {
    before(process, name, () => {
      note({ Process: "exits" });
      throw new ProcessExit(`process.${name} was called`);
    });
  }
  before(process, "umask", (mask) => mask === undefined || note({ Process: "changes its umask" }));
  for (const name of ["on", "addListener"]) {
    before(
      process,
      name,
      (event) => state.importing || !/^SIG/.test(String(event)) || note({ Process: "handles signals" }),
    );
  }
  process.emitWarning = () => note("Warning");
  const stdin = new (require("node:stream").Readable)({
    read() {
      note("Stdin");
      this.push(null);
    },
  });
  // A listener starts to read only on a later turn.
  before(stdin, "on", () => note("Stdin"));
  Object.defineProperty(process, "stdin", { value: Object.assign(stdin, { fd: 0 }), configurable: true });
}

/** The variables as they are, which no case is charged for reading. */
const variables = process.env;
/** What cases changed, with the values before. @type {Map<string, string | undefined>} */
const changed = new Map();

function watchVariables() {
  /** @param {string | symbol} name */
  const read = (name) => {
    if (
      state.watching &&
      typeof name === "string" &&
      /^\w+$/.test(name) &&
      !(name in Object.prototype) &&
      !OWN.test(name)
    ) {
      note({ Variable: [name, variables[name] ?? null] });
    }
  };
  /** @param {string | symbol} name */
  const change = (name) => {
    if (!state.watching || typeof name !== "string") return;
    if (!state.importing) note({ Process: "changes the environment" });
    if (!changed.has(name)) changed.set(name, variables[name]);
  };
  process.env = new Proxy(variables, {
    get: (_, name) => (read(name), Reflect.get(variables, name)),
    has: (_, name) => (read(name), name in variables),
    set: (_, name, value) => (change(name), Reflect.set(variables, name, value)),
    deleteProperty: (_, name) => (change(name), Reflect.deleteProperty(variables, name)),
    ownKeys: () => (state.importing || note({ Hidden: "the whole environment" }), Reflect.ownKeys(variables)),
  });
}

/** Those that Node reads for itself. */
const OWN = /^(NODE_(?!ENV$)\w+|WATCH_REPORT_DEPENDENCIES|toJSON|then)$/;

/** Undoes what the project did to the environment. */
function restoreVariables() {
  for (const [name, value] of changed) {
    if (value === undefined) delete variables[name];
    else variables[name] = value;
  }
  changed.clear();
}

function silence() {
  /** @param {any[]} given */
  process.stdout.write = process.stderr.write = (...given) => {
    if (typeof given.at(-1) === "function") queueMicrotask(given.at(-1));
    return true;
  };
  for (const [name, method] of Object.entries(console)) {
    if (typeof method === "function" && name !== "Console") Reflect.set(console, name, () => {});
  }
}

/** @param {Settings} settings */
function install(settings) {
  state.snapshot = settings.snapshot;
  watchNetwork();
  watchPrograms(settings.programs);
  watchProcess();
  watchVariables();
  silence();
}

module.exports = {
  seen,
  privatePaths,
  state,
  variables,
  ProcessExit,
  install,
  note,
  take,
  unwatched,
  unwatchedUntil,
  importing,
  refusal,
  relative,
  shown,
  before,
  restoreVariables,
};
