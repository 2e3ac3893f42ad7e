// Puts a worker into its world, and each case back at the start of it.
"use strict";

const { syncBuiltinESMExports } = require("node:module");
const clock = require("./clock.cjs");
const conditions = require("./conditions.cjs");
const effects = require("./effects.cjs");
const files = require("./files.cjs");

/**
 * Once for a thread. From then on timers are virtual and effects are noted, so the worker's own work uses
 * `clock.real`, functions that it took before, or `effects.unwatched`. Two things only the main thread can do first:
 * - make and enter the folder `work${settings.conditions.folder}` in scratch, so that a result which holds it varies;
 * - start this thread with `env: SHARE_ENV`, without which the time zone cannot be set.
 * @param {effects.Settings} settings
 */
function install(settings) {
  Error.stackTraceLimit = 24;
  conditions.install(settings.conditions, settings.granted);
  files.install(settings);
  effects.install(settings);
  clock.install(settings.conditions);
  syncBuiltinESMExports();
  effects.state.watching = true;
}

/** Before each case. Gives the effects of what ran before. */
function reset() {
  clock.reset();
  files.wipe();
  return effects.take();
}

module.exports = { install, reset };
