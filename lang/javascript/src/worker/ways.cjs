// Tells failures apart in the fast pass. Taking and reading a stack costs as much as thirty cases that return, so a
// refusal that has always come from one place is known by its message, and only sampled.
"use strict";

const effects = require("./effects.cjs");
const { hasStrayed } = require("./ending.cjs");
const loader = require("./loader.cjs");
const { OutOfFuel } = require("./probes.cjs");
const { Broken, Discarded } = require("./steps.cjs");
const { Unsettled } = require("./waiting.cjs");

const EXHAUSTED = /^(?:Maximum call stack|Invalid string length|Array buffer allocation)/;
/** The engine words many faults alike, and these are the ones that matter. */
const ACCIDENT = /^Cannot |is not |^Invalid (?:array|time|count|code point|regular)/;
const FRAME = /(?:\(|at (?:async )?)(?:file:\/\/)?(\/.*):(\d+):\d+\)?$/;
const [TRUSTED, SAMPLED] = [32, 256];

/** For a line of a stack, its file and line if that is the project's. @type {Map<string, string>} */
const places = new Map();
/** By an error's message, the way that it had and how often. @type {Map<unknown, { way: string, times: number }>} */
const habits = new Map();

/** The project's innermost frame. @param {unknown} stack */
function placeOf(stack) {
  if (typeof stack !== "string") return "";
  for (let at = stack.indexOf("\n    at "); at >= 0; ) {
    const next = stack.indexOf("\n", at + 1);
    const text = stack.slice(at, next < 0 ? undefined : next);
    let place = places.get(text);
    if (place === undefined) {
      const [, file = "", line] = FRAME.exec(text) ?? [];
      // The folder of the snapshot differs from run to run.
      place = loader.compiled(file) ? `${effects.relative(file)}:${line}` : "";
      if (places.size < 10_000) places.set(text, place);
    }
    if (place) return place;
    at = next;
  }
  return "";
}

/** The way of a refusal that needs no look at its stack. @param {any} error */
function habitual(error) {
  const habit = habits.get(error?.message);
  return habit && ++habit.times > TRUSTED && habit.times % SAMPLED !== 0 ? habit.way : undefined;
}

/** What tells this failure from others. "costly" if it used up the stack or memory. @param {any} error */
function wayOf(error) {
  if (error instanceof Discarded) return "discarded";
  if (error instanceof Broken) return "broken";
  if (error instanceof Unsettled) return "unsettled";
  if (error instanceof OutOfFuel) return "dry";
  if (error instanceof RangeError && EXHAUSTED.test(error.message)) return "costly";
  if (hasStrayed(error)) return "blocked";
  const way = `${error?.constructor?.name} ${placeOf(error?.stack)}`;
  const habit = habits.get(error?.message);
  if (habit && habit.way !== way) habit.times = -Infinity;
  if (!habit && error instanceof Error && habits.size < 1000 && !ACCIDENT.test(error.message)) {
    habits.set(error.message, { way, times: 0 });
  }
  return way;
}

module.exports = { forget: () => habits.clear(), habitual, wayOf };
