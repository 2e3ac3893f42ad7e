// Runs the steps of a case. The encoding is described in codec.rs.
"use strict";

const fs = require("node:fs");
const { inspect, isDeepStrictEqual } = require("node:util");
const { OutOfFuel } = require("./probes.cjs");
const { resolve } = require("./state.cjs");

/** @typedef {[action: string, operand: any, positional: any[], named?: [string, any][], twist?: any]} Step */

const MOST_ITEMS = 200;
const { apply, construct } = Reflect;
const evaluate = Function;

/** An argument could not be built, or an assumption did not hold. */
class Discarded {}

/** A check did not hold. */
class Broken {
  /** @param {unknown[]} values */
  constructor(values) {
    this.values = values;
  }
}

/** What an iterator gave. */
class Drained {
  /** @param {object} source @param {unknown[]} items */
  constructor(source, items) {
    this.source = source;
    this.items = items;
  }
}

/** Ran out of fuel in an iterator that kept giving items. @type {WeakSet<object>} */
const yielding = new WeakSet();

/** @param {Iterable<unknown>} source */
function iterate(source) {
  const items = [];
  try {
    for (const item of source) items.push(item);
  } catch (error) {
    if (error instanceof OutOfFuel && items.length > MOST_ITEMS) yielding.add(error);
    throw error;
  }
  return items;
}

/** @type {Record<string, (a: any, b: any, c: any) => unknown>} */
const OPERATIONS = {
  Equal: (a, b) => isDeepStrictEqual(a, b),
  Unequal: (a, b) => !isDeepStrictEqual(a, b),
  Less: (a, b) => a < b,
  LessOrEqual: (a, b) => a <= b,
  Greater: (a, b) => a > b,
  GreaterOrEqual: (a, b) => a >= b,
  Add: (a, b) => a + b,
  Subtract: (a, b) => a - b,
  Multiply: (a, b) => a * b,
  Divide: (a, b) => a / b,
  FloorDivide: (a, b) => Math.floor(a / b),
  Remainder: (a, b) => a % b,
  Power: (a, b) => a ** b,
  And: (a, b) => a & b,
  Or: (a, b) => a | b,
  Xor: (a, b) => a ^ b,
  ShiftLeft: (a, b) => a << b,
  ShiftRight: (a, b) => a >> b,
  Negate: (a) => -a,
  Positive: (a) => +a,
  Invert: (a) => ~a,
  Absolute: (a) => Math.abs(a),
  Length: (a) => a.length ?? a.size,
  Truth: (a) => Boolean(a),
  Text: (a) => String(a),
  Repr: (a) => inspect(a),
  ToInt: (a) => Math.trunc(Number(a)),
  ToFloat: (a) => Number(a),
  Iterate: iterate,
  Reverse: (a) => iterate(a).reverse(),
  Next: (a) => a.next().value,
  Index: (a, key) => a[key],
  SetIndex: (a, key, value) => void (a[key] = value),
  DeleteIndex: (a, key) => void delete a[key],
  Contains: (a, item) => (a.has ? a.has(item) : a.includes ? a.includes(item) : item in a),
  DeepCopy: (a) => structuredClone(a),
  Reload: (a) => JSON.parse(JSON.stringify(a)),
};

/** @param {string} kind @param {unknown[]} values */
function check(kind, values) {
  if (kind === "Equal" ? !isDeepStrictEqual(values[0], values[1]) : kind === "True" && !values[0]) {
    throw new Broken(values);
  }
  if (kind === "Assume" && values[0] !== true) throw new Discarded();
}

/** @param {string} base @param {unknown[]} values @param {[string, unknown][]} members */
function standIn(base, values, members) {
  if (base === "globalThis:Object") return Object.fromEntries(members);
  const StandIn = class extends resolve(base) {};
  for (const [name, value] of members) {
    Object.defineProperty(StandIn.prototype, name, { value, writable: true, configurable: true });
  }
  return construct(StandIn, values);
}

/**
 * What calling a symbol does: `new` if it ends in `.new`, and otherwise a call on the object that holds it.
 * @param {string} symbol
 * @returns {(values: unknown[]) => any}
 */
function callee(symbol) {
  const dot = symbol.lastIndexOf(".");
  const holder = dot > symbol.lastIndexOf(":") ? resolve(symbol.slice(0, dot)) : undefined;
  if (symbol.endsWith(".new") && typeof holder === "function") {
    return (values) => construct(holder, values);
  }
  const target = resolve(symbol);
  return (values) => apply(target, holder, values);
}

/**
 * Does a step, with the values that `prepare` gave: the positional ones, then the named.
 * @param {Step} step
 * @param {any[]} values
 * @returns {any}
 */
function act(step, values) {
  const operand = step[1];
  const count = step[2].length;
  /** @type {[string, unknown][]} */
  const named = step[3]?.map(([name], at) => [name, values[count + at]]) ?? [];
  switch (step[0]) {
    case "Call":
      return resolve(operand, callee)(values);
    case "Method":
      return values[0][operand](...values.slice(1));
    case "Read":
      return values[0][operand];
    case "Write":
      return void (values[0][operand] = values[1]);
    case "Invoke":
      return apply(values[0], undefined, values.slice(1));
    case "Operate":
      if (!Object.hasOwn(OPERATIONS, operand)) throw new Discarded();
      return OPERATIONS[operand](values[0], values[1], values[2]);
    case "Check":
      return check(operand, values);
    case "StandIn":
      return standIn(operand, values.slice(0, count), named);
    case "File":
      fs.writeFileSync(values[0], values[1]);
      return values[0];
    case "Amend":
      return Object.assign(values[0], Object.fromEntries(named));
    default:
      return values[0];
  }
}

/** @type {Map<string, Function>} */
const expressions = new Map();

/** @param {string} code */
function expression(code) {
  if (!expressions.has(code)) expressions.set(code, evaluate(`"use strict"; return (${code});`));
  return expressions.get(code)?.();
}

/** @param {any} value @param {unknown[]} results @returns {unknown} */
function build(value, results) {
  if (typeof value !== "object" || value === null) return value;
  const inner = value[1];
  switch (value[0]) {
    case "result":
      return results[inner];
    case "none":
      return undefined;
    case "nan":
      return NaN;
    case "make":
      return act(inner, prepare(inner, results));
    case "named":
      return resolve(inner);
    case "code":
      return expression(inner);
    case "bytes":
      return Buffer.from(inner);
    case "callback":
      // As `() => value` does, it builds its value at each call.
      build(inner[0], results);
      return () => build(inner[0], results);
  }
  const items = [];
  for (let at = 0; at < inner.length; at++) items.push(build(inner[at], results));
  if (value[0] !== "map") return value[0] === "set" ? new Set(items) : items;
  const pairs = [];
  for (let at = 0; at < items.length; at += 2) pairs.push([items[at], items[at + 1]]);
  return Object.fromEntries(pairs);
}

/** @param {Step} step @param {unknown[]} results @returns {any[]} */
function prepare(step, results) {
  const [positional, named] = [step[2], step[3]];
  const values = [];
  try {
    for (let at = 0; at < positional.length; at++) values.push(build(positional[at], results));
    if (named) for (const [, value] of named) values.push(build(value, results));
  } catch (error) {
    throw error instanceof OutOfFuel ? error : new Discarded();
  }
  return values;
}

/** A native promise, or a library's. Data that merely has a `then` is not one. @param {any} value */
function isPending(value) {
  if (typeof value !== "object" || value === null) return false;
  if (value instanceof Promise) return true;
  const parent = Object.getPrototypeOf(value);
  return parent !== null && "then" in parent && "catch" in parent;
}

/** @param {any} value @param {symbol} protocol */
function isIterator(value, protocol) {
  return typeof value === "object" && value !== null && protocol in value && typeof value.next === "function";
}

/** @param {AsyncIterable<unknown>} source */
async function collect(source) {
  const items = [];
  for await (const item of source) if (items.push(item) > MOST_ITEMS) break;
  return new Drained(source, items);
}

/** An iterator does its work only when it is consumed. An asynchronous one gives a promise. @param {any} result */
function drain(result) {
  if (isIterator(result, Symbol.asyncIterator)) return collect(result);
  if (!isIterator(result, Symbol.iterator)) return result;
  const items = [];
  for (const item of result) if (items.push(item) > MOST_ITEMS) break;
  return new Drained(result, items);
}

module.exports = { MOST_ITEMS, Broken, Discarded, Drained, act, callee, drain, isPending, prepare, yielding };
