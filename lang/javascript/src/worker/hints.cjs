// Turns the operands of a traced case's comparisons into hints for the search.
"use strict";

const { isMap, isProxy, isRegExp, isSet } = require("node:util").types;

/**
 * `[seen, kind, wanted]`, with live values. By kind, `wanted` is:
 * "Value" and "Part", a value; "Class", a constructor; "Pattern", `[source, flags]`;
 * "Type", an answer of `typeof`, or "array".
 * @typedef {[unknown, "Value" | "Part" | "Class" | "Pattern" | "Type", any]} Hint
 */
/** @typedef {"compare" | "key" | "search" | "class" | "type" | "option"} How */

const MOST_HINTS = 120;
const MOST_OPERANDS = 1000;
/** A loop must not crowd out the comparisons that come after it. */
const MOST_AT_SITE = 4;
const TYPES = ["string", "number", "boolean", "object", "function", "array"];

/** @type {{ how: How, left: any, right: any, site: number }[]} */
let operands = [];
/** @type {Map<number, unknown>} */
const held = new Map();
/** @type {Map<number, number>} */
const spent = new Map();
/** @type {Map<number, number>} */
const told = new Map();
let turn = 0;

/** @type {(how: How, left: unknown, right: unknown, site: number) => void} */
function note(how, left, right, site) {
  const times = spent.get(site) ?? 0;
  if (times >= MOST_AT_SITE || operands.length >= MOST_OPERANDS) return;
  spent.set(site, times + 1);
  operands.push({ how, left, right, site });
}

/** Looking into anything else could run the project's code. @param {unknown} value */
function isPlain(value) {
  if (typeof value !== "object" || value === null || isProxy(value)) return false;
  const parent = Object.getPrototypeOf(value);
  return parent === null || parent === Object.prototype;
}

/** @type {(object: any, name: string, site: number, holdsOptions: boolean) => void} */
function noteRead(object, name, site, holdsOptions) {
  if (spent.has(site) || !isPlain(object)) return;
  if (holdsOptions || !(name in object)) note("option", name, holdsOptions ? null : object, site);
}

/** An even sample, and another one each time. @type {(members: Iterable<unknown>, most: number) => unknown[]} */
function some(members, most) {
  const all = [];
  for (const member of members) if (all.push(member) >= 2000) break;
  const stride = Math.floor(all.length / most) + 1;
  return all.filter((_, at) => at % stride === turn % stride);
}

/** @param {any} container @returns {Iterable<unknown> | undefined} */
function membersOf(container) {
  if (isProxy(container)) return undefined;
  if (isMap(container)) return Map.prototype.keys.call(container);
  if (isSet(container)) return Set.prototype.values.call(container);
  if (Array.isArray(container)) return Array.prototype.values.call(container);
  return isPlain(container) ? Object.keys(container) : undefined;
}

/** @param {How} how @param {any} left @param {any} right @returns {Generator<Hint>} */
function* hintsOf(how, left, right) {
  if (how === "compare") {
    yield [left, "Value", right];
    yield [right, "Value", left];
  } else if (how === "class") {
    if (typeof right === "function") yield [left, "Class", right];
  } else if (how === "type") {
    for (const name of right ? [right] : TYPES) if (name !== typeof left) yield [left, "Type", name];
  } else if (how === "option") {
    // Options are often read from a copy with defaults. With nothing seen, the hint is for any object of the case.
    yield [right, "Part", left];
  } else if (isRegExp(left) || isRegExp(right)) {
    const [pattern, text] = isRegExp(left) ? [left, right] : [right, left];
    if (typeof text === "string") yield [text, "Pattern", [pattern.source, pattern.flags]];
  } else if (typeof right === "string") {
    if (how !== "search" || typeof left !== "string") return;
    yield [right, "Part", left];
    if (left.length === 1) for (const letter of some(right, 10)) yield [left, "Value", letter];
  } else if (how === "search" || !Array.isArray(right)) {
    const members = membersOf(right);
    if (members === undefined) return;
    for (const member of some(members, 16)) yield [left, "Value", member];
    yield [right, "Part", left];
  }
}

/** The hints since the last call. @returns {Hint[]} */
function takeHints() {
  // Describing is the dear part, so the sites that have been told of least go first. Among equals, the latest.
  const taken = operands.reverse().sort((a, b) => (told.get(a.site) ?? 0) - (told.get(b.site) ?? 0));
  /** @type {Hint[]} */
  const hints = [];
  turn++;
  for (const { how, left, right, site } of taken) {
    if (hints.length >= MOST_HINTS) break;
    told.set(site, (told.get(site) ?? 0) + 1);
    try {
      for (const hint of hintsOf(how, left, right)) {
        if (!hints.some((it) => it[0] === hint[0] && it[1] === hint[1] && it[2] === hint[2])) hints.push(hint);
      }
    } catch {
      // An accessor of the project's threw, so this operand gives no hint.
    }
  }
  operands = [];
  held.clear();
  spent.clear();
  return hints;
}

module.exports = { note, noteRead, takeHints, held };
