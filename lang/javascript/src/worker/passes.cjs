// The ways of running a batch with care: in full, as digests, and under a mutant.
"use strict";

const { beat } = require("./channel.cjs");
const chance = require("./chance.cjs");
const clock = require("./clock.cjs");
const effects = require("./effects.cjs");
const lapses = require("./lapses.cjs");
const probes = require("./probes.cjs");
const raised = require("./raised.cjs");
const steps = require("./steps.cjs");
const timers = require("./timers.cjs");
const { FUEL, MOST_COSTLY, STRAYED, hasStrayed, hash, isBlocked, kindOf, settle } = require("./ending.cjs");
const { mark } = require("./state.cjs");
const { FULL, OUTLINE, ROUNDED, describe, isScalar, opaque, small, symbolOf } = require("./values.cjs");
const { Unsettled, calm, hasHandles, loop, wait } = require("./waiting.cjs");

/** @typedef {import("./steps.cjs").Step} Step */
/**
 * @typedef {object} Report See report.rs.
 * @property {any[]} outcomes
 * @property {number[]} awaited
 * @property {[number, string][]} survived
 * @property {unknown[]} after
 * @property {any[]} effects
 * @property {number[]} probes
 * @property {unknown[]} [hints]
 */

const { stringify } = JSON;
const DEEDS = ["Network", "Program", "AllowedProgram", "Stdin", "Write", "Process", "Scratch", "Warning"];
// Where a class is defined, and what it descends from.
const PLACES = /"class":"[^"]*","public":false|"class":"[^":]*|"ancestors":\[[^\]]*\]/g;

/** @param {unknown[]} values */
function described(values) {
  try {
    return values.map((value) => describe(value));
  } catch {
    return [];
  }
}

/** @param {unknown} error @param {boolean} isBrief */
function outcomeOf(error, isBrief) {
  if (error instanceof steps.Discarded) return "Discarded";
  if (error instanceof steps.Broken) return { Broken: described(error.values) };
  if (error instanceof probes.OutOfFuel) {
    return { OutOfFuel: [isBrief ? [] : raised.frames(error), steps.yielding.has(error)] };
  }
  if (error instanceof Unsettled) {
    effects.seen.push({ Lapse: "Unsettled" });
    return { Returned: "Null" };
  }
  if (hasStrayed(error)) {
    effects.seen.push(STRAYED);
    return "Discarded";
  }
  if (isBrief) return { Raised: raised.classOf(error), refused: raised.isRefusal(error) };
  return { Raised: raised.describe(error) };
}

/**
 * With `ROUNDED` it holds only what a guard could assert.
 * @param {Step[]} sent @param {number} detail @param {number} fuel
 */
async function run(sent, detail, fuel) {
  /** @type {Report} */
  const report = { outcomes: [], awaited: [], survived: [], after: [], effects: [], probes: [] };
  const { outcomes } = report;
  /** @type {unknown[]} */
  const results = [];
  let result, reached, word, polluted;
  let hasReturned = false;
  clock.reset();
  probes.rewind(0);
  probes.refuel(fuel);
  loop.stirred = false;
  try {
    if (sent[0].length > 4) {
      await require("./scenario.cjs").run(sent, report);
    } else {
      /** @type {unknown[]} */
      let values = [];
      for (const step of sent) {
        result = steps.act(step, (values = steps.prepare(step, results)));
        if (steps.isPending(result) && step[0] !== "Hold") {
          report.awaited.push(results.length);
          [result] = await wait(result, results.length < sent.length - 1);
        }
        // Looking into an object could change it for the later steps, so only the last is looked into.
        if (results.push(result) < sent.length) {
          outcomes.push({ Returned: isScalar(result) ? describe(result, detail) : opaque(result) });
        }
      }
      const drained = steps.drain(result);
      if (drained !== result) [result] = drained instanceof steps.Drained ? [drained] : await wait(drained);
      reached = probes.hits.slice();
      polluted = lapses.looksPolluted() && lapses.cleanse();
      if (detail !== ROUNDED) word = lapses.nonsense(result, sent, true);
      const last = describe(result, detail);
      const hasReceiver = ["Method", "Write"].includes(sent[sent.length - 1][0]);
      values.forEach((value, at) => {
        const canChange = !isScalar(value) && (typeof value !== "function" || (at === 0 && hasReceiver));
        if (canChange && detail !== OUTLINE) report.after.push([at, describe(value, detail)]);
      });
      outcomes.push({ Returned: last });
    }
    hasReturned = true;
  } catch (error) {
    reached ??= probes.hits.slice();
    report.after = [];
    outcomes.push(outcomeOf(error, detail === ROUNDED));
  }
  report.probes = reached ?? probes.hits.slice();
  if (loop.stirred || isBlocked(effects.seen) || (detail !== ROUNDED && hasHandles())) await calm();
  // However short, it would fire after a guard has ended, unless that has fake timers.
  if (timers.isAnySet() && !probes.dry()) effects.note("Sleep");
  report.effects = settle(hasReturned && !probes.dry() && results, detail !== ROUNDED);
  if (polluted) report.effects.push({ Lapse: { Polluted: polluted } });
  if (word) report.effects.push({ Lapse: { Nonsense: word } });
  if (probes.dry() && !outcomes[outcomes.length - 1]?.OutOfFuel) {
    outcomes.splice(-1, 1, outcomeOf(probes.dry(), detail === ROUNDED));
  }
  return report;
}

/** @param {import("./hints.cjs").Hint} hint */
function told([seen, kind, wanted]) {
  try {
    const sought = kind === "Class" ? symbolOf(wanted) : kind === "Value" || kind === "Part" ? small(wanted) : wanted;
    // What cannot be described cheaply cannot be found in the case either, but what was wanted still helps.
    const found = (kind === "Part" && seen === null ? undefined : small(seen)) ?? { Tuple: ["Null"] };
    return sought === undefined || (kind === "Value" && Object.is(seen, wanted)) ? [] : [[found, { [kind]: sought }]];
  } catch {
    return [];
  }
}

/** @param {Step[][]} cases @param {number} fuel @param {boolean} isTracing @param {boolean} isOutline */
async function observe(cases, fuel, isTracing, isOutline) {
  const before = probes.hits.slice();
  const reports = [];
  for (const sent of cases) {
    mark(reports.length);
    probes.trace(isTracing);
    const report = await run(sent, isOutline ? OUTLINE : FULL, FUEL * fuel);
    probes.trace(false);
    if (isTracing) report.hints = probes.takeHints().flatMap(told);
    effects.seen.length = 0;
    reports.push(report);
  }
  probes.reset(before);
  return reports;
}

/** @param {Report} report @param {Step[]} sent */
function endingOf({ outcomes }, sent) {
  const end = outcomes[outcomes.length - 1];
  if (end.Raised && outcomes.length === sent.length) return end.refused ? "Refused" : "Raised";
  return end.Returned ? "Returned" : "Failed";
}

/** @param {Report} report */
const digestOf = (report) => hash(stringify([report.outcomes, report.after]));

/** @param {Step[][]} cases */
async function digest(cases) {
  const answers = [];
  for (const sent of cases) {
    mark(answers.length);
    const unseedable = chance.counts.unseedable;
    // A pin must be cheap, and leave a slower mutant room to finish.
    const report = await run(sent, ROUNDED, FUEL / 3);
    const isRandom = chance.counts.unseedable > unseedable;
    const isUnfit = isRandom || isBlocked(report.effects) || report.effects.some((it) => it.Lapse);
    answers.push([digestOf(report), isUnfit ? "Failed" : endingOf(report, sent), report.probes]);
  }
  return answers;
}

/** @param {Step[][]} cases @param {number[]} watched */
async function glance(cases, watched) {
  const answers = [];
  const isWatched = new Set(watched);
  let costly = 0;
  for (const sent of cases) {
    mark(answers.length);
    const report = await run(sent, ROUNDED, FUEL);
    const [ending, end] = [endingOf(report, sent), report.outcomes[report.outcomes.length - 1]];
    if (end.Raised) report.outcomes.splice(-1, 1, end.Raised.slice(end.Raised.lastIndexOf(":")));
    const deeds = DEEDS.filter((deed) => report.effects.some((effect) => kindOf(effect) === deed));
    const text = stringify([report.outcomes, report.after, deeds, report.effects.filter((effect) => effect.Lapse)]);
    const number = end.OutOfFuel ? 0 : hash(text.replace(PLACES, ""));
    answers.push([number, ending, report.probes.filter((probe) => isWatched.has(probe))]);
    if (!number && ++costly > 2 * MOST_COSTLY) break;
  }
  return answers;
}

/**
 * @param {number} mutant
 * @param {[Step[], number][]} cases
 * @param {number} most
 * @param {boolean} isFull
 * @param {boolean} isShared Whether other mutants have run, or will run, in this state.
 */
async function differ(mutant, cases, most, isFull, isShared) {
  /** @type {[number, unknown][]} */
  const found = [];
  probes.hooks.mutant = mutant;
  for (let index = 0; index < cases.length && found.length < most; index++) {
    const [sent, expected] = cases[index];
    mark(index);
    if (digestOf(await run(sent, ROUNDED, FUEL)) === expected) continue;
    beat();
    found.push([index, isFull ? await run(sent, FULL, FUEL) : {}]);
  }
  probes.hooks.mutant = 0;
  beat();
  // If the original no longer gives its own answer, some mutant has left its mark on shared state.
  const first = isShared && found.length > 0 && cases[found[0][0]];
  return { found, marked: first && digestOf(await run(first[0], ROUNDED, FUEL)) !== first[1] };
}

module.exports = { differ, digest, glance, observe };
