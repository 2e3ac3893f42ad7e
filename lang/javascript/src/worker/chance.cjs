// Seeded randomness, so that a case depends only on its world's conditions.
"use strict";

const effects = require("./effects.cjs");

// A guard replaces Math.random with the same generator:
//   let seed = 123456789; () => (seed = (seed * 48271) % 2147483647) / 2147483647
const [GUARD_SEED, FACTOR, MODULUS] = [123456789, 48271, 2147483647];

let [worldSeed, isHeld, isWatched] = [1, false, true];
// A dependency is imported once, so what it draws then has a stream of its own.
const streams = { shared: 1, entropy: 1, aside: 1 };
/** How often randomness was used that a guard cannot seed. */
const counts = { unseedable: 0 };

/** @param {number} seed */
function scramble(seed) {
  let mixed = Math.imul(seed ^ 0x9e3779b9, 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return (((mixed ^ (mixed >>> 16)) >>> 0) % (MODULUS - 1)) + 1;
}

/** @param {keyof streams} stream */
function draw(stream) {
  if (isWatched && !effects.state.watching) stream = "aside";
  return (streams[stream] = (streams[stream] * FACTOR) % MODULUS) / MODULUS;
}

/** @param {boolean} [importing] A guard seeds its case, but not the import. @param {number} [salt] */
function reset(importing = false, salt = 0) {
  // The search runs in the baseline, and must draw what its guards will.
  const isAsGuarded = isHeld || worldSeed + salt === 0;
  streams.shared = isAsGuarded && !importing ? GUARD_SEED : scramble(worldSeed + salt);
  streams.entropy = scramble(worldSeed + salt + (importing ? 2_000_003 : 1_000_003));
}

function unseedable() {
  effects.note("Random");
  if (effects.state.watching) counts.unseedable += 1;
}

/** @template {ArrayBufferView | ArrayBuffer} T @param {T} target @param {number} [offset] @param {number} [size] */
function fill(target, offset = 0, size = undefined) {
  const isView = ArrayBuffer.isView(target);
  const bytes = isView ? new Uint8Array(target.buffer, target.byteOffset, target.byteLength) : new Uint8Array(target);
  const width = Number(Reflect.get(target, "BYTES_PER_ELEMENT") ?? 1);
  const part = bytes.subarray(offset * width, size === undefined ? undefined : (offset + size) * width);
  for (let at = 0; at < part.length; at++) part[at] = draw("entropy") * 256;
  return target;
}

// A fresh UUID always shows in a result that depends on it. Other randomness may show only rarely.
function randomUUID() {
  const bytes = fill(Buffer.alloc(16));
  [bytes[6], bytes[8]] = [(bytes[6] & 15) | 64, (bytes[8] & 63) | 128];
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/**
 * The real function checks the arguments, and `redo` replaces what it drew.
 * @param {any} owner @param {string} name @param {(result: any, ...given: any[]) => unknown} redo
 * @param {Function} [real] The form of it that takes no callback.
 */
function replace(owner, name, redo, real = owner[name]) {
  /** @this {unknown} @param {any[]} given */
  function seeded(...given) {
    const done = typeof given.at(-1) === "function" ? given.pop() : undefined;
    const result = redo(Reflect.apply(real, this, given), ...given);
    unseedable();
    return done ? process.nextTick(done, null, result) : result;
  }
  Object.defineProperty(owner, name, { value: seeded, configurable: true, writable: true });
}

/**
 * @param {import("./conditions.cjs").Conditions} conditions
 * @param {typeof globalThis} realm
 * @param {boolean} watched
 */
function install(conditions, realm, watched) {
  [worldSeed, isHeld, isWatched] = [conditions.random_seed * 7919, conditions.held, watched];
  streams.aside = scramble(worldSeed + 3_000_017);
  reset(true);
  realm.Math.random = function random() {
    effects.note("Random");
    return draw("shared");
  };
  const crypto = require("node:crypto");
  const web = Object.getPrototypeOf(crypto.webcrypto);
  replace(crypto, "randomBytes", (bytes) => fill(bytes));
  for (const name of ["randomFill", "randomFillSync"]) {
    replace(crypto, name, (target, _, offset, size) => fill(target, offset, size), crypto.randomFillSync);
  }
  replace(crypto, "randomInt", (_, first, second) => {
    const [least, limit] = second === undefined ? [0, first] : [first, second];
    return least + Math.floor(draw("entropy") * (limit - least));
  });
  replace(web, "getRandomValues", (target) => fill(target));
  for (const owner of [crypto, web])
    Object.defineProperty(owner, "randomUUID", { value: randomUUID, configurable: true, writable: true });
}

module.exports = { install, reset, counts, scramble };
