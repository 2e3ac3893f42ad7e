// The imported project that cases run against, and the place of the case that is running.
"use strict";

const channel = require("./channel.cjs");

const state = {
  /** The one that was loaded. */
  module: "",
  /** Whether ecg is told of each case before it runs, to learn which one ends the whole process. */
  isCareful: false,
};
/** @type {(symbol: string) => any} */
let find;
/** @type {Map<string, any>[]} */
const [found, callees] = [new Map(), new Map()];

/** After an import. @param {typeof find} given */
function renew(given) {
  find = given;
  found.clear();
  callees.clear();
}

/**
 * What a symbol names, or what `derive` makes of the symbol, remembered until the next import.
 * @param {string} symbol
 * @param {(symbol: string) => unknown} [derive]
 * @returns {any}
 */
function resolve(symbol, derive) {
  const known = derive ? callees : found;
  let value = known.get(symbol);
  if (value === undefined) known.set(symbol, (value = (derive ?? find)(symbol)));
  return value;
}

/** @param {number} index */
function mark(index) {
  channel.progress[channel.CASE] = index;
  if (state.isCareful) channel.send("At", index);
}

module.exports = { mark, renew, resolve, state };
