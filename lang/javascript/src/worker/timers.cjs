// Timers that never sleep. The clock fires them, in order, while a case waits.
"use strict";

const { promisify } = require("node:util");
const effects = require("./effects.cjs");

/** Milliseconds since the clock started. */
const time = { elapsed: 0 };
/** @type {Map<number, Timeout>} */
const waiting = new Map();
let lastId = 0;

class Timeout {
  #id = ++lastId;
  #isHeld = true;
  #isOwn = effects.state.watching;
  #due = 0;
  #run;
  #delay;
  #repeats;

  /** @param {() => unknown} run @param {number} delay @param {boolean} repeats */
  constructor(run, delay, repeats) {
    this.#run = run;
    this.#delay = delay;
    this.#repeats = repeats;
    if (delay > 1 || repeats) effects.note("Sleep");
    this.refresh();
  }

  refresh() {
    this.#due = time.elapsed + this.#delay;
    waiting.set(this.#id, this);
    return this;
  }

  ref() {
    this.#isHeld = true;
    return this;
  }

  unref() {
    this.#isHeld = false;
    return this;
  }

  hasRef() {
    return this.#isHeld;
  }

  close() {
    waiting.delete(this.#id);
    return this;
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }

  /** Whether one that the project set would keep a test runner from ending. */
  static lingers() {
    const isLong = (/** @type {Timeout} */ timer) => timer.#repeats || timer.#due - time.elapsed > 5000;
    return [...waiting.values()].some((timer) => timer.#isOwn && timer.#isHeld && isLong(timer));
  }

  /** Fires the next timer that is due by then. Whether there was one. @param {number} until */
  static fire(until) {
    let next;
    for (const timer of waiting.values()) if (!next || timer.#due < next.#due) next = timer;
    if (!next || next.#due > until) return false;
    time.elapsed = Math.max(time.elapsed, next.#due);
    next.close();
    if (next.#repeats) next.refresh();
    next.#run();
    return true;
  }
}

/** @param {unknown} delay */
const bounded = (delay) => (Number(delay) >= 1 && Number(delay) < 2 ** 31 ? Math.trunc(Number(delay)) : 1);

/** @param {unknown} callback @param {number} delay @param {unknown[]} given @param {boolean} repeats */
function set(callback, delay, given, repeats) {
  if (typeof callback !== "function") {
    throw Object.assign(new TypeError('The "callback" argument must be of type function'), {
      code: "ERR_INVALID_ARG_TYPE",
    });
  }
  return new Timeout(() => callback(...given), delay, repeats);
}

/** @param {unknown} timer */
function cancel(timer) {
  if (timer instanceof Timeout || typeof timer === "number" || typeof timer === "string") waiting.delete(Number(timer));
}

/** @param {number} delay @param {unknown} value @param {{ signal?: AbortSignal }} [options] */
function sleep(delay, value, { signal } = {}) {
  return new Promise((done, fail) => {
    const timer = new Timeout(() => done(value), delay, false);
    const abort = () => {
      timer.close();
      fail(
        Object.assign(new Error("The operation was aborted", { cause: signal?.reason }), {
          name: "AbortError",
          code: "ABORT_ERR",
        }),
      );
    };
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort, { once: true });
  });
}

/** @type {Record<string, (...given: any[]) => any>} */
const promised = {
  setTimeout: (delay, value, options) => sleep(bounded(delay), value, options),
  setImmediate: (value, options) => sleep(0, value, options),
  async *setInterval(delay, value, options) {
    for (;;) yield await sleep(bounded(delay), value, options);
  },
};

/** @type {Record<string, (...given: any[]) => any>} */
const plain = {
  setTimeout: (callback, delay, ...given) => set(callback, bounded(delay), given, false),
  setInterval: (callback, delay, ...given) => set(callback, bounded(delay), given, true),
  setImmediate: (callback, ...given) => set(callback, 0, given, false),
  clearTimeout: cancel,
  clearInterval: cancel,
  clearImmediate: cancel,
};

function install() {
  for (const name of ["setTimeout", "setImmediate"]) Reflect.set(plain[name], promisify.custom, promised[name]);
  const promises = Object.assign(require("node:timers/promises"), promised);
  Object.assign(promises.scheduler, {
    wait: (/** @type {number} */ delay, /** @type {any} */ options) => promised.setTimeout(delay, undefined, options),
    yield: promised.setImmediate,
  });
  Object.assign(require("node:timers"), plain);
  Object.assign(globalThis, plain);
  AbortSignal.timeout = (delay) => {
    const controller = new AbortController();
    const expire = () => controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    new Timeout(expire, bounded(delay), false).unref();
    return controller.signal;
  };
}

function clear() {
  if (waiting.size > 0) waiting.clear();
  lastId = 0;
}

const isAnySet = () => waiting.size > 0;

module.exports = { time, install, clear, isAnySet, lingers: Timeout.lingers, fire: Timeout.fire };
