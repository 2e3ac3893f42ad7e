// Runs a case whose steps have twists, or that ends in an invariant. A guard has to do the same:
// - start: fake timers, with Date standing at `at`, and `process.env.TZ` set to `conditions.zoneName(zone)` meanwhile.
// - wait: before the step, advance the fake timers by that many seconds, firing those that fall due.
// - overlap: the step and those before it go into one `await Promise.allSettled([...])`. With n turns it is called
//   after `await null` n times. All arguments are built first.
// - fault: for the step and those that overlap it, the nth call of the member throws `new Kind()` (Raises), does so
//   after its work (TimesOut), or answers after n more turns (Late). An async member rejects in place of throwing.
// - must_fail, or any step in `survived`: its error is caught, and the case goes on.
// - an invariant is called on the first step's result after every step or group, and awaited if it gives a promise.
//   It fails by throwing.
"use strict";

const { isAsyncFunction } = require("node:util").types;
const clock = require("./clock.cjs");
const conditions = require("./conditions.cjs");
const loader = require("./loader.cjs");
const { OutOfFuel } = require("./probes.cjs");
const raised = require("./raised.cjs");
const { resolve } = require("./state.cjs");
const { Discarded, act, isPending, prepare } = require("./steps.cjs");
const { Unsettled, wait } = require("./waiting.cjs");

/**
 * @typedef {import("./steps.cjs").Step} Step
 * @typedef {{ outcomes: unknown[], awaited: number[], survived: [number, string][] }} Seen
 */

const NO_RESULT = Symbol("no result");
/** What tells apart the ways in which the last case could have broken its invariant. */
const last = { way: "" };

/** @param {Step[]} steps */
const isScenario = (steps) => steps[0]?.[4] !== undefined;

/** @param {number} count */
async function turns(count) {
  for (let turn = 0; turn < count; turn++) await null;
}

/** Whether the case cannot go on after this, whatever its rule. @param {any} error */
const isFinal = (error) =>
  [Discarded, OutOfFuel, Unsettled].some((kind) => error instanceof kind) ||
  (error instanceof RangeError && !raised.isDeliberate(error));

/**
 * Makes one call of a collaborator go wrong, and gives what undoes that.
 * @param {any} fault
 * @param {unknown[]} values
 */
function strike({ module, passed, path, call, mishap }, values) {
  /** @type {string[]} */
  const names = path.slice(passed ? 1 : 0);
  const root = module ? loader.exportsOf(module) : values[passed?.[1] ?? 0];
  const [owner, name] = [names.slice(0, -1).reduce((holder, key) => holder[key], root), names[names.length - 1]];
  const [real, own] = [owner[name], Object.getOwnPropertyDescriptor(owner, name)];
  const fail = () => {
    throw new (resolve(mishap.Raises ?? mishap.TimesOut))();
  };
  let calls = 0;
  /** @this {unknown} @param {unknown[]} given */
  owner[name] = function (...given) {
    if (++calls !== call) return real.apply(this, given);
    if (mishap.Raises) return isAsyncFunction(real) ? Promise.resolve().then(fail) : fail();
    const result = real.apply(this, given);
    if (mishap.TimesOut) return isPending(result) ? result.then(fail) : fail();
    return isPending(result) ? result.finally(() => turns(mishap.Late)) : result;
  };
  return () => (own ? Object.defineProperty(owner, name, own) : delete owner[name]);
}

class Scenario {
  /** @type {unknown[]} */
  results = [];
  /** @type {number[]} */
  awaited = [];
  /** @type {[number, unknown][]} */
  survived = [];
  /** @type {(() => unknown)[]} */
  repairs = [];
  isChecking = false;
  awaitsInvariant = false;

  /** @param {Step[]} steps */
  constructor(steps) {
    const [action, operand] = steps[steps.length - 1];
    this.invariant = action === "Invariant" ? resolve(operand) : undefined;
    this.steps = this.invariant ? steps.slice(0, -1) : steps;
  }

  /** @param {Step} step */
  ready(step) {
    const values = prepare(step, this.results);
    if (values.includes(NO_RESULT)) throw new Discarded();
    try {
      if (step[4].fault) this.repairs.unshift(strike(step[4].fault, values));
    } catch {
      throw new Discarded();
    }
    return values;
  }

  /** @param {Step} step */
  async alone(step) {
    const [at, mustFail] = [this.results.length, step[4].must_fail];
    let result;
    try {
      result = act(step, this.ready(step));
      if (isPending(result)) {
        this.awaited.push(at);
        [result] = await wait(result);
      }
    } catch (error) {
      if (!mustFail && !this.invariant) throw error;
      if (at === 0 || isFinal(error)) throw new Discarded();
      this.survived.push([at, error]);
      result = NO_RESULT;
    }
    if (mustFail && result !== NO_RESULT) throw new Discarded();
    this.results.push(result);
  }

  /** @param {Step[]} group */
  async together(group) {
    const values = group.map((step) => this.ready(step));
    const started = group.map(async (step, at) => {
      for (let turn = 0; turn < step[4].overlap; turn++) await null;
      return act(step, values[at]);
    });
    group.forEach(() => this.awaited.push(this.results.push(NO_RESULT) - 1));
    const [ends] = await wait(Promise.allSettled(started)).catch(() => Promise.reject(new Discarded()));
    if (ends.some((/** @type {any} */ end) => isFinal(end.reason))) throw new Discarded();
  }

  /** Runs the next step, and those that overlap it. */
  async advance() {
    const start = this.results.length;
    let end = start + 1;
    while (end < this.steps.length && this.steps[end][4].overlap !== null) end++;
    const first = this.steps[start];
    if (first[4].wait) await clock.pass(first[4].wait * 1000).catch(() => Promise.reject(new Discarded()));
    try {
      await (end > start + 1 ? this.together(this.steps.slice(start, end)) : this.alone(first));
    } finally {
      for (const repair of this.repairs.splice(0)) repair();
    }
  }

  async play() {
    const { start } = this.steps[0][4];
    if (start) {
      clock.stop(start.at);
      conditions.setZone(start.zone);
    }
    try {
      while (this.results.length < this.steps.length) {
        await this.advance();
        if (!this.invariant) continue;
        this.isChecking = true;
        const checking = this.invariant.call(undefined, this.results[0]);
        this.awaitsInvariant ||= isPending(checking);
        if (isPending(checking)) await wait(checking);
        this.isChecking = false;
      }
    } finally {
      if (start) conditions.setZone();
    }
  }
}

/** The parts that a twist has, each with its kind. A late answer is part of the schedule. @param {any} twist */
function kindsOf({ fault, overlap, wait }) {
  return Object.entries({
    fault: fault && (fault.mishap.Late === undefined ? "fault" : "overlap"),
    overlap: overlap !== null && "overlap",
    wait: wait && "wait",
  }).filter(([, kind]) => kind);
}

/** @param {string} kind @param {Step[]} steps */
async function breaksWithout(kind, steps) {
  const plainer = steps.map(([action, operand, positional, named, twist]) => {
    const cleared = kindsOf(twist).flatMap(([part, its]) => (its === kind ? [[part, null]] : []));
    return /** @type {Step} */ ([action, operand, positional, named, { ...twist, ...Object.fromEntries(cleared) }]);
  });
  try {
    clock.reset();
    await new Scenario(plainer).play();
    return false;
  } catch (error) {
    return !isFinal(error);
  }
}

/**
 * Await it directly, not through `wait`. It fills `seen` with the parts of an observation, however the case ends,
 * and if it throws, that error's outcome is the caller's to add.
 * @param {Step[]} steps @param {Seen} [seen]
 */
async function run(steps, seen) {
  last.way = "";
  const scenario = new Scenario(steps);
  try {
    await scenario.play();
  } catch (error) {
    if (!scenario.isChecking) throw error;
    const ran = steps.slice(0, scenario.results.length);
    const kinds = [...new Set(ran.flatMap((step) => kindsOf(step[4]).map(([, kind]) => kind)))].sort();
    // A twist that the break does not need would pass for a cause of its own.
    for (const kind of kinds) if (await breaksWithout(kind, [...ran, steps[steps.length - 1]])) throw new Discarded();
    last.way = JSON.stringify([ran[ran.length - 1][1], kinds, ran.flatMap((step) => step[4].fault?.path ?? [])]);
    throw error;
  } finally {
    if (seen) {
      const classes = scenario.results.map((result) => raised.classOf(result));
      seen.outcomes.push(...classes.map((name) => ({ Returned: { Object: { class: name, ancestors: [":data"] } } })));
      seen.awaited.push(...scenario.awaited, ...(scenario.awaitsInvariant ? [classes.length] : []));
      for (const [at, error] of scenario.survived) seen.survived.push([at, raised.classOf(error)]);
    }
  }
  seen?.outcomes.splice(steps.length - 1, Infinity, { Returned: "Null" });
}

module.exports = { isScenario, last, run };
