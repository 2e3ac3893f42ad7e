// Evaluates the project's modules, again whenever fresh state is wanted. Dependencies are Node's to load, once.
"use strict";

const { isBuiltin } = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const vm = require("node:vm");
const clock = require("./clock.cjs");
const conditions = require("./conditions.cjs");
const dependencies = require("./dependencies.cjs");
const effects = require("./effects.cjs");
const linking = require("./linking.cjs");
const { Obstacle, blocked } = require("./obstacles.cjs");

/**
 * `lines[n - 1]` is the line of source that line n of `code` came from. `module` is the file's name in a symbol.
 * `private` pairs the name of a class, empty if it has none, with a member that is not for callers.
 * @typedef {"Module" | "CommonJs"} Format
 * @typedef {{ code: string, format: Format, lines?: number[] | null, module?: string | null, private?: string[][] }} Code
 *
 * What only ecg knows. Each answers at once, and may throw an error that says what is wrong.
 * @typedef {object} Host
 * @property {(module: string) => string | null} entry The file that a module of a symbol is.
 * @property {(from: string, specifier: string, by: Format) => string | null} resolve Null for a built-in module.
 * @property {(file: string) => Code | null} source Null for a file that Node can load as it is, once.
 *
 * A file as one import of it left it. Only an ES module of the project has `module`.
 * @typedef {{ exports: any, module?: any, done?: Promise<unknown> }} Instance
 */

const WRAPPER = ["exports", "require", "module", "__filename", "__dirname"];

/** @type {Host} */
let host;
/** @type {Map<string, (Code & { run?: Function, cache?: Buffer }) | null>} */
const codes = new Map();
/** @type {Map<string, string>} */
const places = new Map();
/** The files as the import in use left them. @type {Map<string, Instance>} */
let instances = new Map();
/** @type {WeakMap<Function, string | null>} */
const symbols = new WeakMap();
/** @type {string[]} */
let wanted = [];

/** @param {Host} given */
function install(given) {
  host = given;
  dependencies.install();
}

/** Forgets compiled code, for when the host's has changed. */
function forget() {
  codes.clear();
}

/** @template T @param {Obstacle["kind"]} kind @param {string} about @param {() => T} ask @returns {T} */
function asking(kind, about, ask) {
  try {
    return effects.unwatched(ask);
  } catch (error) {
    throw new Obstacle(kind, about, /** @type {Error} */ (error).message);
  }
}

/** @param {string} from @param {string} specifier @param {Format} by */
function locate(from, specifier, by) {
  const key = `${by} ${from}\0${specifier}`;
  let file = places.get(key);
  if (file === undefined) {
    const bare = specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier;
    if (isBuiltin(bare)) file = bare;
    else if (dependencies.isAsset(bare)) file = path.resolve(path.dirname(from), bare);
    else file = asking("missing", specifier, () => host.resolve(from, bare, by)) ?? bare;
    places.set(key, file);
  }
  return file;
}

/** @param {string} file */
function codeOf(file) {
  if (!codes.has(file)) {
    const isCode = path.isAbsolute(file) && !dependencies.isAsset(file) && !/\.(json|node)$/.test(file);
    codes.set(file, isCode ? asking("syntax", file, () => host.source(file)) : null);
  }
  return codes.get(file);
}

/** @param {string} from */
function requireFrom(from) {
  const own = instances;
  /** @param {string} specifier */
  const load = (specifier) => {
    instances = own;
    return linking.required(evaluated(locate(from, specifier, "CommonJs")));
  };
  /** @param {string} specifier */
  const resolve = (specifier) => locate(from, specifier, "CommonJs");
  return Object.assign(load, { resolve, cache: {}, extensions: {}, main: undefined });
}

/** @param {string} from @returns {any} */
function importFrom(from) {
  return async (/** @type {string} */ specifier) => {
    const file = locate(from, specifier, "Module");
    if (!codeOf(file)) await dependencies.prepare(file);
    const instance = evaluated(file);
    await instance.done;
    return instance.module ?? linking.evaluatedView(instance.exports, from, file);
  };
}

/** @param {string} file @param {NonNullable<ReturnType<typeof codeOf>>} code @returns {Instance} */
function commonJs(file, code) {
  const options = { filename: file, importModuleDynamically: importFrom(file) };
  code.run ??= vm.compileFunction(code.code.replace(/^#!/, "//"), WRAPPER, options);
  const [load, folder] = [requireFrom(file), path.dirname(file)];
  // With a parent, it does not take itself for the program that was started.
  const made = { exports: {}, id: file, filename: file, path: folder, loaded: false, require: load };
  const self = Object.assign(made, { parent: {}, children: [], paths: [] });
  const instance = {
    get exports() {
      return self.exports;
    },
  };
  instances.set(file, instance);
  code.run.call(self.exports, self.exports, load, self, file, folder);
  self.loaded = true;
  return instance;
}

/** @param {string} file @param {NonNullable<ReturnType<typeof codeOf>>} code @returns {Instance} */
function esModule(file, code) {
  const module = linking.compile(file, code, importFrom(file), (meta) => {
    /** @param {string} specifier */
    const resolve = (specifier) => pathToFileURL(locate(file, specifier, "Module")).href;
    Object.assign(meta, { url: pathToFileURL(file).href, filename: file, dirname: path.dirname(file), resolve });
    return requireFrom(file);
  });
  const instance = {
    module,
    get exports() {
      return module.namespace;
    },
  };
  instances.set(file, instance);
  linking.link(module, (specifier) => {
    const target = locate(file, specifier, "Module");
    const other = prepared(target);
    return other.module ?? linking.view(other.exports, file, target);
  });
  return instance;
}

/** An ES module is only linked. Any other has to run before its names are known. @param {string} file */
function prepared(file) {
  const known = instances.get(file);
  if (known) return known;
  const code = codeOf(file);
  try {
    if (code) return code.format === "Module" ? esModule(file, code) : commonJs(file, code);
  } catch (error) {
    instances.delete(file);
    throw error;
  }
  /** @type {Instance} */
  const instance = { exports: dependencies.load(file) };
  instances.set(file, instance);
  return instance;
}

/** @param {string} file */
function evaluated(file) {
  const instance = prepared(file);
  if (instance.module) instance.done ??= linking.evaluate(instance.module);
  if (instance.module?.status === "errored") throw instance.module.error;
  return instance;
}

/** @param {string} module */
function entry(module) {
  let file = places.get(module);
  if (file === undefined) {
    const found = module.startsWith("node:") ? module : asking("missing", module, () => host.entry(module));
    if (!found && !isBuiltin(module)) throw new Obstacle("missing", module, `cannot find ${module}`);
    places.set(module, (file = found ?? module));
  }
  return file;
}

/** What importing a module gives, in the present state. @param {string} module @returns {any} */
function exportsOf(module) {
  return module === "globalThis" ? globalThis : evaluated(entry(module)).exports;
}

/** @param {any} exports */
function defaultOf(exports) {
  if (typeof exports === "function") return exports.__esModule && exports.default ? exports.default : exports;
  return exports !== null && typeof exports === "object" && "default" in exports ? exports.default : exports;
}

/** The value of `module:export.path`. A constructor's `.new` is its class. @param {string} symbol @returns {any} */
function resolve(symbol) {
  const colon = symbol.lastIndexOf(":");
  const names = symbol
    .slice(colon + 1)
    .split(".")
    .filter(Boolean);
  let value = exportsOf(symbol.slice(0, colon));
  for (const [at, name] of names.entries()) {
    const main = at === 0 ? defaultOf(value) : undefined;
    if (at === 0 && name === "default") value = main;
    else if (at > 0 && at === names.length - 1 && name === "new" && typeof value === "function") break;
    else if (name in Object(value)) value = value[name];
    else if (at > 0 && name in Object(value?.prototype)) value = value.prototype[name];
    else if (at === 0 && name in Object(main)) value = main[name];
    else if (typeof main === "function" && main.name === name) value = main;
    else throw new Obstacle("name", symbol, `${symbol} is not there`);
  }
  return value;
}

/** The symbol by which a test can import a class, if there is one. @param {Function} kind */
function symbolOf(kind) {
  if (!symbols.has(kind)) symbols.set(kind, effects.unwatched(() => search(kind)) ?? null);
  return symbols.get(kind) ?? null;
}

/** @param {Function} kind */
function search(kind) {
  const name = Object.getOwnPropertyDescriptor(kind, "name")?.value;
  if (typeof name === "string" && Reflect.get(globalThis, name) === kind) return `globalThis:${name}`;
  const loaded = [...instances.keys()].flatMap((file) => codes.get(file)?.module ?? []);
  for (const module of new Set([...wanted, ...loaded])) {
    try {
      const exports = exportsOf(module);
      const main = defaultOf(exports);
      const key = [name, ...Object.keys(exports)].find((it) => it !== "default" && exports[it] === kind);
      if (key) return `${module}:${key}`;
      if (main === kind) return `${module}:default`;
      if (main?.[name] === kind) return `${module}:default.${name}`;
    } catch {
      // A module that is still loading, or a getter that throws, names nothing.
    }
  }
  return undefined;
}

/**
 * Imports `modules`, or else the same as last time, from fresh state. Others load when `resolve` names them.
 * An earlier import stays usable: its `enter` makes it the one in use again.
 * If importing fails, the error has a `reason` and a `hint`, and the project's own as its `cause`.
 * @param {...string} modules
 */
async function fresh(...modules) {
  if (modules.length > 0) wanted = modules;
  for (;;) {
    const own = (instances = new Map());
    clock.reset(true);
    effects.restoreVariables();
    conditions.hold(true);
    effects.importing(true);
    try {
      for (const module of wanted) {
        const { done } = evaluated(entry(module));
        const end = done && (await clock.settle(done));
        if (end?.state === "rejected") throw end.value;
        if (end?.state === "pending") throw new Obstacle("waits", module, "its top-level await never settles");
      }
      if (clock.lingers()) effects.note({ Process: "leaves a timer running that has no `unref()`" });
      const enter = () => void (instances = own);
      return { enter, resolve: (/** @type {string} */ symbol) => (enter(), resolve(symbol)) };
    } catch (error) {
      const retry = await dependencies.catchUp().catch((failed) => Promise.reject(blocked(failed)));
      if (!retry && !linking.mend(error)) throw blocked(error);
    } finally {
      effects.importing(false);
      conditions.hold(false);
      clock.reset();
    }
  }
}

/** The compiled code of one of the project's files, if it was loaded. @param {string} file */
const compiled = (file) => codes.get(file) ?? null;

/** The members that the source of these classes keeps from callers. @param {Function[]} classes */
function privateMembers(classes) {
  const names = ["", ...classes.map((kind) => kind.name)];
  const all = [...instances.keys()].flatMap((file) => codes.get(file)?.private ?? []);
  return new Set(all.filter(([owner]) => names.includes(owner)).map(([, member]) => member));
}

module.exports = {
  install,
  forget,
  requireFrom,
  importFrom,
  fresh,
  resolve,
  exportsOf,
  defaultOf,
  symbolOf,
  compiled,
  privateMembers,
  files: () => [...instances.keys()],
};
