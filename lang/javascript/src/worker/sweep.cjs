// The fast pass, which reports only news. A case that returns and leaves nothing behind allocates almost nothing here.
"use strict";

const effects = require("./effects.cjs");
const lapses = require("./lapses.cjs");
const probes = require("./probes.cjs");
const steps = require("./steps.cjs");
const { FUEL, MOST_COSTLY, hash, isBlocked, settle } = require("./ending.cjs");
const { mark, resolve } = require("./state.cjs");
const { calm, hasHandles, loop, wait } = require("./waiting.cjs");
const ways = require("./ways.cjs");

const { hits } = probes;
const { Drained, act, isPending, prepare } = steps;
const [LIST, RECORD, DRAINED] = [1 << 10, 1 << 11, 1 << 12];

/** @type {Set<number>} */
let failing = new Set();
/** The kinds of result that each subject has given. @type {Map<string, Set<unknown>>} */
const kinds = new Map();
/** Set once the quick look has missed a change to a built-in object. */
let isThorough = false;
/** What came of a hasty call, beside its result. @type {string | undefined} */
let refusal;
let wasRepeated = false;

/** @param {number[]} returning @param {number[]} failed */
function begin(returning, failed) {
  probes.reset(returning);
  failing = new Set(failed);
  kinds.clear();
  ways.forget();
  isThorough = false;
}

/** @param {unknown} value */
function bitOf(value) {
  if (typeof value === "string") return 1;
  if (typeof value === "number") return Number.isInteger(value) ? 2 : 4;
  if (typeof value === "object") return value === null ? 8 : 16;
  return value === undefined ? 32 : typeof value === "boolean" ? 64 : 128;
}

/** @param {unknown[]} items */
function bitsOf(items) {
  let bits = 0;
  for (let at = 0; at < items.length && at < 32; at++) bits |= bitOf(items[at]);
  // Every mix of three kinds or more is the same news.
  const rest = bits & (bits - 1);
  return rest & (rest - 1) ? 256 | (bits & 40) : bits;
}

/**
 * Each answer of a predicate is news of its own, since it may take no other branch to get there.
 * @param {any} result
 */
function kindOf(result) {
  if (typeof result !== "object" || result === null) return typeof result === "boolean" ? result : bitOf(result);
  if (Array.isArray(result)) return LIST | bitsOf(result);
  if (result instanceof Drained) {
    return DRAINED | (result.items.length > steps.MOST_ITEMS ? LIST : 0) | bitsOf(result.items);
  }
  const parent = Object.getPrototypeOf(result);
  if (parent !== Object.prototype && parent !== null) return `${parent.constructor?.name}`;
  try {
    return RECORD | bitsOf(Object.values(result));
  } catch {
    return RECORD;
  }
}

/** @param {unknown[]} values */
function areScalars(values) {
  for (let at = 0; at < values.length; at++) if (typeof values[at] === "object" && values[at] !== null) return false;
  return true;
}

/**
 * Makes a call whose error would get no stack. If that proves to be needed, the call is made again.
 * @param {(values: unknown[]) => unknown} call
 * @param {unknown[]} values Scalars, which the first call cannot have changed.
 * @param {number} known
 */
function hastily(call, values, known) {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  let result;
  try {
    result = call(values);
    // An asynchronous function's error is in its promise.
    if (!loop.stirred) return result;
  } catch (error) {
    refusal = hasNews(known) ? undefined : ways.habitual(error);
    if (refusal !== undefined) return undefined;
  } finally {
    Error.stackTraceLimit = limit;
  }
  if (result instanceof Promise) result.catch(() => {});
  wasRepeated = true;
  if (probes.dry() === undefined) probes.refuel(FUEL);
  return call(values);
}

/** Whether the probes from this place on hold one that no failure had reached. @param {number} from */
function hasNews(from) {
  for (let at = from; at < hits.length; at++) if (!failing.has(hits[at])) return true;
  return false;
}

/** @param {any[]} cases @param {[string, string | null][]} subjects */
async function sweep(cases, subjects) {
  /** @type {((values: unknown[]) => unknown)[]} */
  const calls = [];
  const given = subjects.map(([name]) => kinds.get(name) ?? kinds.set(name, new Set()).get(name) ?? new Set());
  /** @type {{ ran: number, news: number[], failed: [number, number][], costly: number[], long: number[] }} */
  const report = { ran: 0, news: [], failed: [], costly: [], long: [] };
  const { news, failed, costly, long } = report;
  // Haste pays for a subject whose errors are mostly habits.
  const credits = subjects.map(() => -4);
  const noted = effects.seen;
  let [known, lastWay, lastKey] = [hits.length, "", 0];
  for (let index = 0; 2 * index < cases.length && costly.length < MOST_COSTLY; report.ran = ++index) {
    const subject = cases[2 * index];
    const sent = cases[2 * index + 1];
    const symbol = subjects[subject][1];
    let result, results, kind, way, word;
    let isStaged = false;
    mark(index);
    probes.refuel(FUEL);
    loop.stirred = false;
    try {
      if (symbol !== null) {
        const call = (calls[subject] ??= resolve(symbol, steps.callee));
        if (credits[subject] > 0 && areScalars(sent)) {
          [refusal, wasRepeated] = [undefined, false];
          try {
            result = hastily(call, sent, known);
          } finally {
            credits[subject] += wasRepeated ? -4 : refusal === undefined ? 0 : 1;
          }
          way = refusal;
        } else {
          result = call(sent);
        }
        if (isPending(result)) [result] = await wait(result);
      } else if ((isStaged = sent[0].length > 4)) {
        await require("./scenario.cjs").run(sent);
      } else {
        results = [];
        for (let at = 0; at < sent.length; at++) {
          result = act(sent[at], prepare(sent[at], results));
          if (isPending(result) && sent[at][0] !== "Hold") [result] = await wait(result, at < sent.length - 1);
          results.push(result);
        }
      }
      if (typeof result === "object" && result !== null) {
        const drained = steps.drain(result);
        if (drained !== result) [result] = drained instanceof Drained ? [drained] : await wait(drained);
        if (result instanceof Drained && result.items.length > steps.MOST_ITEMS) long.push(index);
      }
      kind = kindOf(result);
      word = lapses.nonsense(result, sent, symbol === null);
    } catch (error) {
      way = isStaged || hasNews(known) ? undefined : ways.habitual(error);
      if (way !== undefined && !loop.stirred) credits[subject]++;
      way ??= ways.wayOf(error);
      if (isStaged) way += require("./scenario.cjs").last.way;
    }
    if (loop.stirred || noted.length > 0 || isThorough || lapses.looksPolluted()) {
      if (loop.stirred || isBlocked(noted)) await calm();
      const seen = settle(way === undefined && (results ?? [result]), isThorough);
      const lapse = seen.find((effect) => effect.Lapse);
      if (isBlocked(seen)) way = "blocked";
      else if (lapse && way !== "costly") way = JSON.stringify(lapse);
    }
    if (probes.dry() !== undefined) way = "dry";
    way ??= word;
    if (way === undefined) {
      if (hits.length > known || !given[subject].has(kind)) {
        given[subject].add(kind);
        news.push(index);
        known = hits.length;
      }
      continue;
    }
    if (way === "dry" || way === "costly") costly.push(index);
    const name = subjects[subject][0];
    // A lapse has no place, and a rule fails at its own check.
    const needsName = way === word || way === "unsettled" || way[0] === "{" || name.includes(" ");
    if (needsName) way += name;
    if (way !== lastWay) [lastWay, lastKey] = [way, hash(way)];
    failed.push([index, lastKey]);
    if (hits.length > known) {
      const size = failing.size;
      for (let at = known; at < hits.length; at++) failing.add(hits[at]);
      if (failing.size > size) news.push(index);
      probes.rewind(known);
    }
  }
  if (lapses.cleanse()) isThorough = true;
  if (hasHandles()) await calm();
  return report;
}

module.exports = { begin, sweep };
