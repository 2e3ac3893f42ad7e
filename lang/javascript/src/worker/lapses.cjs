// Faults that a case can show without failing: see `Lapse`.
"use strict";

const { isProxy } = require("node:util").types;
const { Drained } = require("./steps.cjs");

const { defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const { is } = Object;
const CLASSES = [Object, Array, Function, String, Number, Boolean, RegExp, Date, Error, Map, Set, Promise];
/** @type {{ name: string, owner: object, members: Map<PropertyKey, PropertyDescriptor | undefined> }[]} */
const watched = [
  ...CLASSES.map((kind) => ({ name: `${kind.name}.prototype`, owner: kind.prototype, members: new Map() })),
  { name: "Object", owner: Object, members: new Map() },
];
const [OBJECT, ARRAY] = [{}, Object.create(Array.prototype)];
/** A case that holds one of these may give them back. Infinity is written as null. */
const EXCUSES = /undefined|NaN|null|\["(?:none|nan|code)",/;
const MOST_PARTS = 24;

/** Takes the built-in objects as they are for right: an import may extend them. */
function remember() {
  for (const { owner, members } of watched) {
    members.clear();
    for (const key of ownKeys(owner)) {
      const member = getOwnPropertyDescriptor(owner, key);
      members.set(key, member && Object.setPrototypeOf(member, null));
    }
  }
}

/** Cheap enough for every case, but it sees only what was added to the two that matter most. */
function looksPolluted() {
  for (const key in OBJECT) if (!watched[0].members.has(key)) return true;
  for (const key in ARRAY) if (!watched[1].members.has(key) && !watched[0].members.has(key)) return true;
  return false;
}

/** Undoes every change to the built-in objects, and names the first that was changed. */
function cleanse() {
  let changed;
  for (let at = 0; at < watched.length; at++) {
    const { name, owner, members } = watched[at];
    const keys = ownKeys(owner);
    let isChanged = keys.length !== members.size;
    for (let place = 0; place < keys.length; place++) {
      const [before, now] = [members.get(keys[place]), getOwnPropertyDescriptor(owner, keys[place])];
      if (!before) deleteProperty(owner, keys[place]);
      if (!before || !is(before.get ?? before.value, before.get ? now?.get : now?.value)) isChanged = true;
    }
    if (!isChanged) continue;
    members.forEach((member, key) => member && defineProperty(owner, key, member));
    changed ??= name;
  }
  return changed;
}

/**
 * What `test` first says of a value or of the data just inside it. None of the project's code is run.
 * @template T
 * @param {any} value
 * @param {(part: unknown) => T | undefined} test
 * @param {boolean} inInstances
 * @returns {T | undefined}
 */
function search(value, test, inInstances, depth = 2) {
  const found = test(value);
  if (found || typeof value !== "object" || value === null || !depth) return found;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && at < MOST_PARTS; at++) {
      const inner = search(value[at], test, inInstances, depth - 1);
      if (inner) return inner;
    }
    return undefined;
  }
  if (value instanceof Drained) return search(value.items, test, inInstances, depth);
  if (!(inInstances || getPrototypeOf(value) === Object.prototype) || isProxy(value)) return undefined;
  let left = MOST_PARTS;
  for (const key in value) {
    const inner = search(getOwnPropertyDescriptor(value, key)?.value, test, inInstances, depth - 1);
    if (inner || !--left) return inner;
  }
  return undefined;
}

/** @param {unknown} part */
function traceIn(part) {
  if (typeof part !== "string") return part !== part ? "NaN" : undefined;
  if (part.length > 10_000) return undefined;
  // The bare word is the answer of a function that names types.
  if (part.length > 9 && part.includes("undefined")) return "undefined";
  return part.includes("NaN") ? "NaN" : undefined;
}

/**
 * The word of a missing value that a result holds, though its case has none.
 * @param {unknown} result
 * @param {any[]} sent The steps of the case, or else the arguments of its lone call.
 * @param {boolean} areSteps
 */
function nonsense(result, sent, areSteps) {
  const word = search(result, traceIn, false);
  if (!word) return undefined;
  try {
    return EXCUSES.test(JSON.stringify(areSteps ? sent.map((step) => step.slice(2)) : sent)) ? undefined : word;
  } catch {
    return undefined; // The call has made its own arguments circular.
  }
}

/** Whether the caller was handed promises, whose rejection is then the caller's to handle. @param {unknown} results */
const holdsPromise = (results) => search(results, (part) => part instanceof Promise, true, 3);

module.exports = { cleanse, holdsPromise, looksPolluted, nonsense, remember };
