// The event loop, which only a case that has stirred it gets to touch.
"use strict";

const { promiseHooks } = require("node:v8");
const clock = require("./clock.cjs");
const probes = require("./probes.cjs");
const { Discarded } = require("./steps.cjs");

/** Nothing is left that could settle a promise. */
class Unsettled {}

const loop = {
  /** Whether work may have been left for later, since this was last cleared. */
  stirred: false,
  /** What was thrown or rejected where no caller could catch it. @type {unknown[]} */
  unhandled: [],
};

/** @type {() => any[]} */
const handles = /** @type {any} */ (process)._getActiveHandles.bind(process);
const hasHandles = () => handles().length > 0;
/** Those that an import left open. @type {WeakSet<object>} */
const imported = new WeakSet();

function install() {
  promiseHooks.onInit(() => void (loop.stirred = true));
  for (const [owner, name] of /** @type {[any, string][]} */ ([
    [process, "nextTick"],
    [globalThis, "queueMicrotask"],
  ])) {
    const real = owner[name];
    owner[name] = (/** @type {unknown[]} */ ...values) => ((loop.stirred = true), real(...values));
  }
  listen();
}

const onUnhandled = (/** @type {unknown} */ error) => void loop.unhandled.push(error);

/** Takes the place of any listener that an import has added. */
function listen() {
  for (const event of ["unhandledRejection", "uncaughtException", "beforeExit", "exit"]) {
    process.removeAllListeners(event);
  }
  process.on("unhandledRejection", onUnhandled).on("uncaughtException", onUnhandled);
}

/**
 * @param {unknown} promise
 * @param {boolean} [isEarly] Whether other steps follow. Then a promise that never settles is not this case's fault.
 * @returns {Promise<[any]>} Boxed, so that a value with a `then` is left alone.
 */
async function wait(promise, isEarly = false) {
  const { state, value, endless } = await clock.settle(promise);
  if (state === "fulfilled") return [value];
  if (state === "rejected") throw value;
  if (probes.dry()) throw probes.dry();
  // A test runner fails at the error that kept the promise from settling.
  if (loop.unhandled.length > 0) throw loop.unhandled.shift();
  // What polls, or listens on a handle, may be waiting for something that the sandbox keeps away.
  throw isEarly || endless || hasHandles() ? new Discarded() : new Unsettled();
}

/** Lets all that is ready run, then lets go of open handles so that they cost no later case. */
async function calm(isImport = false) {
  await clock.turn();
  for (const handle of handles()) {
    try {
      handle.unref?.();
      if (isImport) imported.add(handle);
      if (!imported.has(handle)) (handle.destroy ?? handle.close)?.call(handle);
    } catch {
      // It was closing already.
    }
  }
}

module.exports = { Unsettled, calm, hasHandles, install, listen, loop, wait };
