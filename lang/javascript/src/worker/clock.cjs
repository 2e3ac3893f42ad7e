// A virtual clock. Reading it moves it by a tick, and waiting moves it to the next timer.
"use strict";

const chance = require("./chance.cjs");
const effects = require("./effects.cjs");
const timers = require("./timers.cjs");

/** @typedef {{ state: "fulfilled" | "rejected" | "pending", value?: any, endless?: boolean }} Ending */

const MOST_TIMERS = 2000;
/** How long to wait for work that Node does not list, if something else keeps its loop alive. */
const PATIENCE_MS = 60;
/** What `performance.now` gives at the start. */
const UPTIME_MS = 1000;

const real = { setImmediate, setTimeout, clearTimeout, now: Date.now, hrtime: process.hrtime.bigint };
const then = Promise.prototype.then;
const { time } = timers;
let [start, usualTick, tick] = [0, 0, 0];
/** With real timers, the clock runs by itself from the world's date. @type {bigint | undefined} */
let runsSince;

/** Milliseconds since the start. */
function read() {
  effects.note("Clock");
  if (runsSince !== undefined) return Number(real.hrtime() - runsSince) / 1e6;
  return (time.elapsed += tick);
}

let offset = 0;
const now = () => Math.floor(start + offset + read());

/** Before each case: the time and the seeds are as at first, and no timer is set. @param {boolean} [importing] */
function reset(importing = false) {
  [time.elapsed, offset, tick] = [0, 0, usualTick];
  timers.clear();
  chance.reset(importing);
}

/** Until `reset`, the clock stands at this time and only waits move it. @param {string} at */
function stop(at) {
  [offset, tick] = [Date.parse(at) - start - time.elapsed, 0];
}

/** Lets every promise that is ready go on. */
const turn = () => new Promise((done) => real.setImmediate(done));

/** Lets time pass, and fires the timers on the way. @param {number} milliseconds */
async function pass(milliseconds) {
  const until = time.elapsed + milliseconds;
  for (let fired = 0; fired < MOST_TIMERS && timers.fire(until); fired++) await turn();
  time.elapsed = Math.max(time.elapsed, until);
}

/** Moves to the next timer and fires it. Whether there was one. */
const advance = () => timers.fire(Infinity);

const isReading = () => process.getActiveResourcesInfo().some((kind) => /Req/.test(kind));

/** Waits until Node has nothing left to do, or `settled` has. @param {Promise<unknown>} settled */
function idle(settled) {
  return new Promise((done) => {
    const end = () => {
      real.clearTimeout(timer);
      process.off("beforeExit", end);
      real.setImmediate(done);
    };
    const timer = real.setTimeout(end, PATIENCE_MS).unref();
    process.on("beforeExit", end);
    then.call(settled, end);
  });
}

/**
 * Waits for a promise without sleeping. It is `pending` if nothing is left that could settle it, and `endless` too
 * if timers never stop. An error in a timer's callback counts as its rejection.
 * @param {unknown} promise @returns {Promise<Ending>}
 */
async function settle(promise) {
  /** @type {Ending | undefined} */
  let ending;
  const settled = then.call(
    Promise.resolve(promise),
    (value) => void (ending = { state: "fulfilled", value }),
    (value) => void (ending = { state: "rejected", value }),
  );
  // Most need only a few turns of the microtask queue, which cost far less than one of the event loop.
  for (let turns = 0; turns < 12 && !ending; turns++) await undefined;
  for (let [fired, wasIdle] = [0, false]; !ending;) {
    await turn();
    if (ending || isReading()) continue;
    try {
      if (advance()) [fired, wasIdle] = [fired + 1, false];
      else if (wasIdle) return { state: "pending" };
      else wasIdle = await idle(settled).then(() => true);
    } catch (value) {
      return { state: "rejected", value };
    }
    if (fired > MOST_TIMERS) return { state: "pending", endless: true };
  }
  return ending;
}

/** @param {typeof globalThis} realm */
function replaceClocks(realm) {
  const RealDate = realm.Date;
  RealDate.now = now;
  realm.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => new RealDate(now()).toString(),
    construct: (_, given, kind) =>
      Reflect.construct(RealDate, given.length > 0 ? given : [now()], kind === realm.Date ? RealDate : kind),
  });
  if (runsSince !== undefined) return;
  const nanoseconds = () => Math.round((UPTIME_MS + read()) * 1e6);
  /** @param {[number, number]} [since] @returns {[number, number]} */
  const hrtime = (since = [0, 0]) => {
    const passed = nanoseconds() - since[0] * 1e9 - since[1];
    return [Math.floor(passed / 1e9), passed % 1e9];
  };
  process.hrtime = Object.assign(hrtime, { bigint: () => BigInt(nanoseconds()) });
  process.uptime = () => nanoseconds() / 1e9;
  performance.now = () => UPTIME_MS + read();
  Object.defineProperty(performance, "timeOrigin", { value: start - UPTIME_MS, configurable: true });
}

/**
 * @param {import("./conditions.cjs").Conditions} conditions
 * @param {{ realTimers?: boolean, realm?: typeof globalThis }} [options] A test runner needs real timers.
 */
function install(conditions, { realTimers = false, realm = globalThis } = {}) {
  start = conditions.clock * 1000;
  tick = usualTick = conditions.tick / 1000;
  if (realTimers) runsSince = real.hrtime();
  else timers.install();
  replaceClocks(realm);
  chance.install(conditions, realm, !realTimers);
}

module.exports = { install, reset, stop, pass, advance, settle, turn, real, lingers: timers.lingers };
