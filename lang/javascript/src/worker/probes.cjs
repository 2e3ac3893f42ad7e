// What instrumented code calls: probes, fuel, mutants and the operands of comparisons. instrument.rs is the other end.
//
// Requiring this file sets `globalThis.__ecg`. Code in another realm needs `hooks` under that name there; a
// `const __ecg` in a script is much faster than a property of a context's global object.
//
//   Probes   `hits` lists those reached, each once and in order, so news is a change in its length. `rewind(length)`
//            takes the newest back out, `reset(known)` starts again, and `hooks.hit(probe)` adds one.
//   Fuel     `refuel(amount)` allows so many loop turns and calls; there is no limit until then. After that, each turn,
//            call and `catch` throws one `OutOfFuel`, which `dry()` also gives, even if it was swallowed. Async code
//            turns it into rejections. `used()` counts since `refuel`.
//   Mutants  `hooks.mutant = Instrumented::switch(id)`, or 0 for none.
//   Hints    `trace(true)`, run a case, `takeHints()`, `trace(false)`. See hints.cjs.
"use strict";

const { note, noteRead, takeHints, held } = require("./hints.cjs");

/** The most that V8 keeps as a small integer everywhere. */
const TANK = 2 ** 30 - 1;

class OutOfFuel extends Error {}

/** @type {number[]} */
const hits = [];
// `var`, because each use of a `let` from a closure checks that it is initialised.
var seen = new Uint8Array(1 << 18);
var fuel = TANK;
var tracing = false;
let filled = TANK;
let reserve = Infinity;
/** @type {OutOfFuel | undefined} */
let stop;
/** @type {((probe: number) => void) | undefined} */
let listener;

/** @param {number} probe */
function first(probe) {
  if (probe >= seen.length) {
    // Pages that are never written cost nothing.
    seen = new Uint8Array(probe + (probe >>> 1));
    for (let at = 0; at < hits.length; at++) seen[hits[at]] = 1;
  }
  seen[probe] = 1;
  hits[hits.length] = probe;
  if (listener !== undefined) listener(probe);
}

/** @param {number} probe */
function hit(probe) {
  if (seen[probe] !== 1) first(probe);
}

/** @param {number} length */
function rewind(length) {
  for (let at = length; at < hits.length; at++) seen[hits[at]] = 0;
  if (length < hits.length) hits.length = length;
}

/** @param {Iterable<number>} [known] */
function reset(known = []) {
  rewind(0);
  for (const probe of known) hit(probe);
}

/** @param {number} amount */
function refuel(amount) {
  fuel = filled = amount < TANK ? amount | 0 : TANK;
  reserve = amount < TANK ? 0 : amount - TANK;
  stop = undefined;
}

function runDry() {
  if (reserve > 0) {
    const more = reserve < TANK ? reserve | 0 : TANK;
    reserve = more === TANK ? reserve - TANK : 0;
    filled += more;
    fuel += more;
    return;
  }
  fuel = -1;
  throw (stop ??= new OutOfFuel("out of fuel"));
}

/** @typedef {(left: any, right: any, site: number) => unknown} Operator */
/** @typedef {(value: any, site: number) => unknown} Unary */
/** @typedef {(item: unknown, site: number, within?: unknown) => unknown} Search */

// Each is small enough to be inlined. A site is also the switch of the mutant there.
const hooks = {
  mutant: 0,
  /** The left side of the logical operator that was just decided. @type {unknown} */
  left: undefined,
  hit,
  /** A call, or a turn of a loop. @param {number} probe */
  turn(probe) {
    hit(probe);
    if (--fuel < 0) runDry();
  },
  /** The next probe stands for the other outcome. @type {Unary} */
  test(value, probe) {
    hit(value ? probe : probe + 1);
    return value;
  },
  /** @type {Unary} */
  loop(value, probe) {
    if (--fuel < 0) runDry();
    hit(value ? probe : probe + 1);
    return value;
  },
  /** @type {Unary} */
  optional(value, probe) {
    hit(value === undefined || value === null ? probe + 1 : probe);
    return value;
  },
  /** @param {number} probe */
  caught(probe) {
    if (stop !== undefined) throw stop;
    hit(probe);
  },

  /** @type {Unary} */
  flip: (value, site) => (hooks.mutant === site ? !value : value),
  /** @type {Unary} */
  not: (value, site) => (hooks.mutant === site ? value : !value),
  /** @type {Unary} */
  minus: (value, site) => (hooks.mutant === site ? +value : -value),
  // These three say whether the right side is to be evaluated.
  /** @type {Unary} */
  and: (value, site) => ((hooks.left = value), hooks.mutant === site ? !value : value),
  /** @type {Unary} */
  or: (value, site) => ((hooks.left = value), hooks.mutant === site ? value : !value),
  /** @type {Unary} */
  otherwise: (value, site) => ((hooks.left = value), hooks.mutant === site ? value : value === undefined || value === null),

  /** @type {Operator} */
  add: (a, b, site) => (hooks.mutant === site ? a - b : a + b),
  /** @type {Operator} */
  subtract: (a, b, site) => (hooks.mutant === site ? a + b : a - b),
  /** @type {Operator} */
  multiply: (a, b, site) => (hooks.mutant === site ? a / b : a * b),
  /** @type {Operator} */
  divide: (a, b, site) => (hooks.mutant === site ? a * b : a / b),
  /** @type {Operator} */
  remainder: (a, b, site) => (hooks.mutant === site ? a / b : a % b),
  /** @type {Operator} */
  bitAnd: (a, b, site) => (hooks.mutant === site ? a | b : a & b),
  /** @type {Operator} */
  bitOr: (a, b, site) => (hooks.mutant === site ? a & b : a | b),
  /** @type {Operator} */
  bitXor: (a, b, site) => (hooks.mutant === site ? a & b : a ^ b),
  /** @type {Operator} */
  shiftLeft: (a, b, site) => (hooks.mutant === site ? a >> b : a << b),
  /** @type {Operator} */
  shiftRight: (a, b, site) => (hooks.mutant === site ? a << b : a >> b),
  /** @type {Operator} */
  shiftZeros: (a, b, site) => (hooks.mutant === site ? a << b : a >>> b),

  /** @type {Operator} */
  same: (a, b, site) => (tracing && note("compare", a, b, site), (a === b) !== (hooks.mutant === site)),
  /** @type {Operator} */
  notSame: (a, b, site) => (tracing && note("compare", a, b, site), (a === b) === (hooks.mutant === site)),
  /** @type {Operator} */
  equal: (a, b, site) => (tracing && note("compare", a, b, site), (a == b) !== (hooks.mutant === site)),
  /** @type {Operator} */
  notEqual: (a, b, site) => (tracing && note("compare", a, b, site), (a == b) === (hooks.mutant === site)),
  /** @type {Operator} */
  less: (a, b, site) => (tracing && note("compare", a, b, site), hooks.mutant === site ? a <= b : a < b),
  /** @type {Operator} */
  atMost: (a, b, site) => (tracing && note("compare", a, b, site), hooks.mutant === site ? a < b : a <= b),
  /** @type {Operator} */
  more: (a, b, site) => (tracing && note("compare", a, b, site), hooks.mutant === site ? a >= b : a > b),
  /** @type {Operator} */
  atLeast: (a, b, site) => (tracing && note("compare", a, b, site), hooks.mutant === site ? a > b : a >= b),
  /** @type {Operator} */
  within: (a, b, site) => (tracing && note("key", a, b, site), a in b),
  /** @type {Operator} */
  instance: (a, b, site) => (tracing && note("class", a, b, site), a instanceof b),

  /** The operand of `typeof`, and the answer that it is compared with. @type {Operator} */
  type: (value, name, site) => (tracing && note("type", value, name, site), value),
  /** Keeps the first operand for the hook that gets the second. @type {Unary} */
  hold: (value, site) => (tracing && held.set(site, value), value),
  /** A `case`. @type {Operator} */
  label: (value, subject, site) => (tracing && note("compare", held.get(subject), value, site), value),
  /** @type {Search} */
  search: (item, site, within) => (tracing && note("search", item, within ?? held.get(site), site), item),
  /** @type {Search} */
  key: (item, site, within) => (tracing && typeof item === "string" && note("key", item, within ?? held.get(site), site), item),
  /** An object whose property is about to be read. @type {Operator} */
  read: (object, name, site) => (tracing && noteRead(object, name, site, false), object),
  /** Likewise, where the object's name says that it holds options. @type {Operator} */
  option: (object, name, site) => (tracing && noteRead(object, name, site, true), object),
};

Object.defineProperty(globalThis, "__ecg", { value: hooks });

module.exports = {
  hooks,
  hits,
  rewind,
  reset,
  OutOfFuel,
  refuel,
  dry: () => stop,
  used: () => filled - fuel,
  /** @param {boolean} on */
  trace(on) {
    tracing = on;
  },
  takeHints,
  /** It is told of each first hit at once. @param {(probe: number) => void} given */
  listen(given) {
    listener = given;
  },
};
