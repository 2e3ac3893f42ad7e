// Lists what modules really export. catalog/facts.rs describes the answer.
"use strict";

const { types } = require("node:util");
const { captured } = require("./closures.cjs");
const loader = require("./loader.cjs");
const { symbolOf } = require("./values.cjs");

const [MOST_KEYS, MOST_TEXT, MOST_SEARCHED, DEEPEST] = [600, 30_000, 60, 3];
const WORD = /^[A-Za-z_$][\w$]*$/;
const INNATE = new Set(["arguments", "caller", "constructor", "length", "name", "prototype", "super_", "__esModule"]);
const { getOwnPropertyDescriptor, getOwnPropertyNames, getPrototypeOf } = Object;

/** @param {Function} code */
const textOf = (code) => Function.prototype.toString.call(code);

/** JSON cannot carry half a surrogate pair to ecg. @param {string} text */
const wellFormed = (text) => text.replace(/\p{Surrogate}/gu, "?");

/** A getter may throw, and a binding may not be set yet. @param {any} holder @param {string} key */
function read(holder, key) {
  try {
    return holder[key];
  } catch {
    return undefined;
  }
}

/** Written as a class, or given a prototype as one. @param {Function} code */
function isClass(code) {
  const shared = read(code, "prototype");
  if (typeof shared !== "object" || shared === null || types.isGeneratorFunction(code)) return false;
  if (getOwnPropertyDescriptor(code, "prototype")?.writable === false) return true;
  // A factory may borrow the prototype of what it makes.
  const maker = getOwnPropertyDescriptor(shared, "constructor")?.value;
  if (typeof maker === "function" && maker !== code && maker.prototype === shared) return false;
  return getPrototypeOf(shared) !== Object.prototype || Reflect.ownKeys(shared).some((key) => key !== "constructor");
}

class Survey {
  /** @type {Map<Function, number>} */
  ids = new Map();
  /** @type {any[]} */
  functions = [];
  /** @type {any[]} */
  exports = [];
  /** @type {Map<Function, any>} */
  classes = new Map();

  /** @param {Function} code */
  id(code) {
    let id = this.ids.get(code);
    if (id !== undefined) return id;
    this.ids.set(code, (id = this.functions.length));
    const [text, name] = [textOf(code), getOwnPropertyDescriptor(code, "name")?.value];
    const described = { name: typeof name === "string" ? wellFormed(name) : "", length: Number(code.length) || 0 };
    const symbol = /^[A-Z]/.test(described.name) && code.prototype ? symbolOf(code) : undefined;
    this.functions.push({ ...described, symbol, ...this.place(text) });
    return id;
  }

  /** Where in the project's own files a text is. @param {string} text */
  place(text) {
    for (const file of loader.files()) {
      const compiled = loader.compiled(file);
      const at = compiled ? compiled.code.indexOf(text) : -1;
      if (!compiled || at < 0) continue;
      const line = compiled.code.slice(0, at).split("\n").length;
      return { file, line: compiled.lines?.[line - 1] ?? line, text: wellFormed(text.slice(0, MOST_TEXT)) };
    }
    return {};
  }

  /** @param {Function} code */
  isOwn(code) {
    return this.functions[this.id(code)].file !== undefined;
  }

  /** @param {Function} code */
  addClass(code) {
    if (this.classes.has(code) || !isClass(code) || !this.isOwn(code)) return;
    /** @type {Function[]} */
    const ancestors = [];
    const members = new Map();
    let definer = code;
    for (let shared = code.prototype; shared && shared !== Object.prototype; shared = getPrototypeOf(shared)) {
      const maker = getOwnPropertyDescriptor(shared, "constructor")?.value;
      if (typeof maker === "function" && maker !== definer && maker.prototype === shared) ancestors.push((definer = maker));
      for (const key of Reflect.ownKeys(shared).slice(0, MOST_KEYS)) {
        const name = key === Symbol.iterator ? "iterator" : key;
        if (typeof name !== "string" || name === "constructor" || !WORD.test(name)) continue;
        const { value, get, set } = getOwnPropertyDescriptor(shared, key) ?? {};
        for (const [role, member] of [[key === name ? "Method" : "Iterator", value], ["Getter", get], ["Setter", set]]) {
          if (typeof member !== "function" || members.has(`${role} ${name}`)) continue;
          members.set(`${role} ${name}`, { name, role, function: this.id(member), definer: this.id(definer) });
        }
      }
    }
    // An installed package's inner files may be closed to a test.
    const isInstalled = this.functions[this.id(code)].file.includes("/node_modules/");
    this.classes.set(code, {
      function: this.id(code),
      symbol: symbolOf(code),
      is_importable: !isInstalled && loader.symbolOf(code) !== null,
      ancestors: ancestors.map((it) => symbolOf(it)),
      members: [...members.values()],
    });
    for (const ancestor of ancestors) this.addClass(ancestor);
  }

  /** The names on a value, with the methods of an instance of the project's. @param {any} value */
  keys(value) {
    if (typeof value === "function") return getOwnPropertyNames(value).filter((key) => !INNATE.has(key));
    const keys = Object.keys(value).filter((key) => key !== "__esModule");
    for (let shared = getPrototypeOf(value); shared && shared !== Object.prototype; shared = getPrototypeOf(shared)) {
      for (const [key, { value: member }] of Object.entries(Object.getOwnPropertyDescriptors(shared))) {
        if (key !== "constructor" && typeof member === "function" && this.isOwn(member)) keys.push(key);
      }
    }
    return keys;
  }

  /** The shortest paths come first. @param {string} module @param {string[]} sought */
  addModule(module, sought) {
    const whole = loader.exportsOf(module);
    const main = loader.defaultOf(whole);
    /** @type {[string, any][]} */
    const queue = [];
    /** @param {string} prefix @param {any} holder */
    const enqueue = (prefix, holder) => {
      const keys = [...new Set(this.keys(holder))].filter((key) => WORD.test(key) && key !== "default");
      for (const key of keys.slice(0, MOST_KEYS)) queue.push([prefix + key, read(holder, key)]);
    };
    if (typeof whole === "object" && whole !== null) enqueue("", whole);
    if (typeof whole === "function" || main !== whole) queue.push(["default", main]);
    for (const path of sought) queue.push([path, path.split(".").reduce(read, whole)]);
    const [seen, listed] = [new Set(typeof whole === "object" ? [whole] : []), new Set()];
    for (const [path, value] of queue) {
      const [isCode, depth] = [typeof value === "function", path.split(".").length];
      if (value === undefined || listed.has(path) || (!isCode && depth > 1 && typeof value !== "object")) continue;
      listed.add(path);
      if (isCode || depth === 1) this.exports.push({ module, path, function: isCode ? this.id(value) : null });
      if (isCode) this.addClass(value);
      const holds = isCode ? this.isOwn(value) : typeof value === "object" && value !== null && !(Symbol.iterator in value);
      if (holds && depth < DEEPEST && !seen.has(value) && queue.length < 10 * MOST_KEYS) enqueue(`${path}.`, value);
      seen.add(value);
    }
  }

  /** A class that nothing exports is found among the variables that the exported functions can see. */
  addHiddenClasses() {
    const own = [...this.ids.keys()].filter((code) => this.isOwn(code));
    for (const value of captured(own.slice(0, MOST_SEARCHED))) this.addClass(value);
  }
}

/** @param {{ modules: string[], sought?: string[] }} request */
function handle({ modules, sought = [] }) {
  const survey = new Survey();
  const broken = [];
  for (const module of modules) {
    try {
      survey.addModule(module, sought);
    } catch (error) {
      broken.push([module, wellFormed(String(error))]);
    }
  }
  survey.addHiddenClasses();
  const { functions, exports, classes } = survey;
  return { functions, exports, classes: [...classes.values()], files: loader.files(), broken };
}

module.exports = { handle };
