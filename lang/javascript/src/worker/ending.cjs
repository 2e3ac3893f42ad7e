// What every pass does at the end of a case: takes its effects and lapses, and undoes them for the next.
"use strict";

const clock = require("./clock.cjs");
const effects = require("./effects.cjs");
const files = require("./files.cjs");
const lapses = require("./lapses.cjs");
const { loop } = require("./waiting.cjs");

/** In loop turns and calls, for one case. */
const FUEL = 60_000;
const MOST_COSTLY = 2;
const HARMLESS = new Set(["Scratch", "Clock", "Sleep", "Random", "Warning", "Variable", "Lapse"]);
/** ecg's own doing: the text of an instrumented function ran where there are no probes. */
const STRAYED = { Process: "runs the text of a function in another realm" };

/** @param {any} effect @returns {string} */
const kindOf = (effect) => (typeof effect === "string" ? effect : Object.keys(effect)[0]);

/** @param {unknown[]} seen */
const isBlocked = (seen) => seen.some((effect) => !HARMLESS.has(kindOf(effect)));

/** @param {any} error */
const hasStrayed = (error) => error?.name === "ReferenceError" && String(error.message).startsWith("__ecg");

/**
 * @param {unknown} given What the case gave its caller, if it came to an end by itself.
 * @param {boolean} isThorough Whether to look at every built-in object, which is dear.
 * @returns {any[]}
 */
function settle(given, isThorough) {
  const polluted = (isThorough || lapses.looksPolluted()) && lapses.cleanse();
  const seen = effects.take();
  if (seen.includes("Scratch")) files.wipe();
  clock.reset();
  if (polluted) seen.push({ Lapse: { Polluted: polluted } });
  if (loop.unhandled.length) {
    const [error] = /** @type {any[]} */ (loop.unhandled.splice(0));
    if (hasStrayed(error)) seen.push(STRAYED);
    else if (given && !isBlocked(seen) && !lapses.holdsPromise(given)) {
      seen.push({ Lapse: { Unhandled: error instanceof Error ? error.constructor.name : "value" } });
    }
  }
  return seen;
}

/** The same number in every process, so that ecg can remember it. Never 0. @param {string} text */
function hash(text) {
  let sum = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ text.charCodeAt(at), 0x01000193);
  return sum >>> 0 || 1;
}

module.exports = { FUEL, MOST_COSTLY, STRAYED, hasStrayed, hash, isBlocked, kindOf, settle };
