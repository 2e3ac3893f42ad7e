// Runs a piece of code beside the imported module, and gives what it printed and its last value.
"use strict";

const { format, inspect } = require("node:util");
const vm = require("node:vm");
const { settings } = require("./channel.cjs");
const { settle } = require("./ending.cjs");
const loader = require("./loader.cjs");
const { state } = require("./state.cjs");
const { Discarded } = require("./steps.cjs");
const { Unsettled, calm, loop, wait } = require("./waiting.cjs");

const METHODS = { stdout: ["log", "info", "debug", "dir", "table"], stderr: ["error", "warn", "trace"] };
// Only a script can be given a time limit.
const start = new vm.Script("start()", { filename: "ecg:start" });
const context = vm.createContext({});

/** @param {string} name */
function isName(name) {
  try {
    return /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u.test(name) && !!new vm.Script(`"use strict"; let ${name};`);
  } catch {
    return false;
  }
}

/** @returns {Record<string, unknown>} */
function opened() {
  const exports = loader.exportsOf(state.module);
  const main = loader.defaultOf(exports);
  return { ...(typeof main === "function" && { [main.name]: main }), ...exports };
}

/** Sends what is printed to `printed`. Gives what undoes that. @param {Record<string, string>} printed @param {number} room */
function capture(printed, room) {
  /** @type {[object, string, unknown][]} */
  const replaced = [];
  /** @param {object} owner @param {string} name @param {Function} by */
  function replace(owner, name, by) {
    replaced.push([owner, name, Reflect.get(owner, name)]);
    Reflect.set(owner, name, by);
  }
  for (const [stream, methods] of Object.entries(METHODS)) {
    const write = (/** @type {unknown} */ text) => {
      if (printed[stream].length < room) printed[stream] += String(text);
      return true;
    };
    replace(Reflect.get(process, stream), "write", write);
    for (const name of methods) replace(console, name, (/** @type {any[]} */ ...all) => void write(`${format(...all)}\n`));
  }
  return () => replaced.forEach(([owner, name, real]) => Reflect.set(owner, name, real));
}

/** @param {any} error */
function described(error) {
  if (error instanceof Unsettled || error instanceof Discarded) return "it awaits a promise that never settles";
  const lines = (typeof error?.stack === "string" ? error.stack : `it threw ${inspect(error)}`).split("\n");
  if (lines[0].startsWith("<snippet>:")) return `${error} (${lines[0]})`;
  return lines.filter((/** @type {string} */ line) => !/^\s+at .*\b(ecg|node):/.test(line)).join("\n");
}

/** @param {{ code: string, milliseconds: number, opens: boolean, room: number }} snippet */
async function handle({ code, milliseconds, opens, room }) {
  const file = `${settings.snapshot}/snippet.js`;
  /** @type {Record<string, string>} */
  const texts = { stdout: "", stderr: "" };
  const release = capture(texts, room);
  let isLate = false;
  try {
    /** @type {Record<string, unknown>} */
    const scope = { ...(opens && opened()), require: loader.requireFrom(file) };
    const names = Object.keys(scope).filter(isName);
    const options = { filename: "<snippet>", lineOffset: -1, importModuleDynamically: loader.importFrom(file) };
    const run = vm.compileFunction(`return async () => {\n${code}\n}`, names, options);
    context.start = run(...names.map((name) => scope[name]));
    const [value] = await wait(start.runInContext(context, { timeout: milliseconds }));
    if (value !== undefined) texts.value = inspect(value, { depth: 5 });
  } catch (/** @type {any} */ error) {
    isLate = error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    if (!isLate) texts.error = described(error);
  }
  await calm();
  release();
  if (loop.unhandled.length > 0) texts.error ??= described(loop.unhandled[0]);
  // A lone surrogate is not JSON that ecg can read.
  for (const name of Object.keys(texts)) texts[name] = Buffer.from(texts[name].slice(0, room)).toString();
  return { ...texts, timed_out: isLate, effects: settle(false, true) };
}

module.exports = { handle };
