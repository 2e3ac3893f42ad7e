// ES modules inside vm, linked without waiting so that `require` can load them, and their views of CommonJS.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { isModuleNamespaceObject } = require("node:util").types;
const { setFlagsFromString } = require("node:v8");
/** @type {any} */
const vm = require("node:vm");
const effects = require("./effects.cjs");

const ROOM = "__ecg_commonjs";

/** Names that a file is asked for and lacks: types that are exported again, or what CommonJS sets late.
 * @type {Map<string, Set<string>>} */
const lacking = new Map();
/** @type {Map<string, { from: string, specifier: string, to: string }>} */
const edges = new Map();
/** @type {Map<string, boolean>} */
const moduleFolders = new Map();

/** @param {string} folder @returns {boolean} */
function holdsModules(folder) {
  let known = moduleFolders.get(folder);
  if (known === undefined) {
    try {
      known = JSON.parse(effects.unwatched(() => fs.readFileSync(`${folder}/package.json`, "utf8"))).type === "module";
    } catch {
      known = folder !== path.dirname(folder) && holdsModules(path.dirname(folder));
    }
    moduleFolders.set(folder, known);
  }
  return known;
}

/** Whether Node runs the file as it is. Any other ES module meets a compiler first. @param {string} file */
const isNative = (file) => file.endsWith(".mjs") || (file.endsWith(".js") && holdsModules(path.dirname(file)));

/**
 * What a compiler to CommonJS would leave in scope. It goes on the first line, to move no other.
 * @param {string} code
 */
function prelude(code) {
  const isDeclared = (/** @type {string} */ name) =>
    new RegExp(`\\b(?:const|let|var|function|as|import)\\s+${name}\\b|[{,]\\s*${name}\\s*[,}][^;]*(?:=|from)`).test(
      code,
    );
  const names = ["require", "__dirname", "__filename"].filter((name) => code.includes(name) && !isDeclared(name));
  return names.length > 0 ? `const { ${names.join(", ")} } = import.meta.${ROOM};` : "";
}

/**
 * @param {string} file
 * @param {{ code: string, cache?: Buffer, text?: string, lacks?: number }} code
 * @param {Function} importModuleDynamically
 * @param {(meta: any) => Function} describe Fills in `import.meta`, and gives the file's `require`.
 */
function compile(file, code, importModuleDynamically, describe) {
  const lacks = [...(lacking.get(file) ?? [])];
  if (code.text === undefined || code.lacks !== lacks.length) {
    const added = lacks.map((name, at) => `\nlet __ecg_type${at}; export { __ecg_type${at} as ${name} };`).join("");
    code.text = (isNative(file) ? "" : prelude(code.code)) + code.code.replace(/^#!/, "//") + added;
    [code.lacks, code.cache] = [lacks.length, undefined];
  }
  /** @param {any} meta */
  const initializeImportMeta = (meta) => {
    const value = { require: describe(meta), __filename: file, __dirname: path.dirname(file) };
    Object.defineProperty(meta, ROOM, { value });
    if (!isNative(file)) meta.env = { MODE: "test", DEV: true, PROD: false, SSR: true, BASE_URL: "/" };
  };
  const options = { identifier: file, cachedData: code.cache, importModuleDynamically, initializeImportMeta };
  // The engine's own cache would keep every instance alive.
  setFlagsFromString("--no-compilation-cache");
  try {
    const module = effects.unwatched(() => new vm.SourceTextModule(code.text, options));
    // Code from ours has lost its way to `importModuleDynamically`.
    if (!code.cache && !/\bimport\s*\(/.test(code.text)) code.cache = module.createCachedData();
    return module;
  } finally {
    setFlagsFromString("--compilation-cache");
  }
}

/**
 * Until `linkRequests`, Node's own way to link waits, though the engine's handle beneath does not.
 * @param {any} module
 */
function handle(module) {
  return module[/** @type {symbol} */ (Object.getOwnPropertySymbols(module).find((it) => it.description === "kWrap"))];
}

/** @param {any} module @param {(specifier: string) => any} find */
function link(module, find) {
  /** @type {string[]} */
  const specifiers = module.moduleRequests?.map((/** @type {any} */ it) => it.specifier) ?? module.dependencySpecifiers;
  const found = specifiers.map((specifier) => find(specifier));
  for (const [at, specifier] of specifiers.entries()) {
    const from = module.identifier;
    edges.set(`${from}\0${specifier}`, { from, specifier, to: found[at].identifier });
  }
  if (module.linkRequests) module.linkRequests(found);
  else if (handle(module).getModuleRequests) handle(module).link(specifiers, found.map(handle));
  else handle(module).link((/** @type {string} */ it) => Promise.resolve(handle(found[specifiers.indexOf(it)])));
}

/**
 * Runs it at once, but for what follows a top-level await.
 * @param {any} module
 * @returns {Promise<unknown> | undefined}
 */
function evaluate(module) {
  if (module.status === "unlinked") handle(module).instantiate();
  if (module.status === "evaluating") return undefined;
  const done = module.evaluate();
  done.catch(() => {});
  return done;
}

/** After a failure to link, allows the name where a compiler would. Whether to try again. @param {unknown} error */
function mend(error) {
  const message = error instanceof SyntaxError ? error.message : "";
  const [, specifier, name] = /module '(.*)' does not provide an export named '([\w$]+)'/.exec(message) ?? [];
  let isMended = false;
  for (const edge of edges.values()) {
    const names = lacking.get(edge.to) ?? new Set();
    if (edge.specifier !== specifier || isNative(edge.from) || names.has(name)) continue;
    lacking.set(edge.to, names.add(name));
    isMended = true;
  }
  return isMended;
}

/**
 * What the ES module `from` sees of exports that are ready.
 * @param {any} exports
 * @param {string} from
 * @param {string} file
 */
function view(exports, from, file) {
  const isModule = isModuleNamespaceObject(exports);
  const own = Object(exports) === exports ? Object.getOwnPropertyNames(exports) : [];
  const hidden = typeof exports === "function" ? ["length", "name", "prototype", "arguments", "caller"] : [];
  const names = new Set([
    ...own.filter((it) => it !== "__esModule" && !hidden.includes(it)),
    ...(lacking.get(file) ?? []),
  ]);
  if (!isModule) names.add("default");
  const hasDefault = isModule || (own.includes("__esModule") && own.includes("default") && !isNative(from));
  /** @param {string} name */
  const read = (name) => {
    try {
      return name === "default" && !hasDefault ? exports : exports[name];
    } catch {
      return undefined;
    }
  };
  const fill = () => effects.unwatched(() => names.forEach((name) => module.setExport(name, read(name))));
  const module = effects.unwatched(() => new vm.SyntheticModule([...names], fill, { identifier: file }));
  return module;
}

/** @param {any} exports @param {string} from @param {string} file */
function evaluatedView(exports, from, file) {
  const module = view(exports, from, file);
  evaluate(module);
  return module;
}

/** @type {WeakMap<object, object>} */
const marked = new WeakMap();

/**
 * What `require` gives. Compiled importers look for `__esModule` before they take a default.
 * @param {{ exports: any, module?: any }} instance
 */
function required({ exports, module }) {
  if (!module || !("default" in exports)) return exports;
  if (!marked.has(exports)) {
    const copy = Object.defineProperty({}, "__esModule", { value: true });
    for (const name of Object.getOwnPropertyNames(exports)) {
      if (name !== "__esModule") Object.defineProperty(copy, name, { enumerable: true, get: () => exports[name] });
    }
    marked.set(exports, copy);
  }
  return marked.get(exports);
}

module.exports = { compile, link, evaluate, mend, view, evaluatedView, required };
