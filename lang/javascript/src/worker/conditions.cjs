// The zone, locale, environment and listing order of a world. Time is in clock.cjs, and chance in chance.cjs.
"use strict";

const fs = require("node:fs");
const { scramble } = require("./chance.cjs");
const { variables } = require("./effects.cjs");

/**
 * @typedef {object} Conditions
 * @property {number} random_seed
 * @property {number} clock
 * @property {number} tick
 * @property {string} zone
 * @property {string} locale
 * @property {number} folder
 * @property {Record<string, string>} environment
 * @property {number} listing
 * @property {boolean} held
 */

/** Node does not read the rules in a POSIX zone, but carries a database of its own. @type {Record<string, string>} */
const ZONES = {
  UTC: "UTC",
  EST: "America/New_York",
  IST: "Asia/Kolkata",
  NZST: "Pacific/Auckland",
  HST: "Pacific/Honolulu",
  CET: "Europe/Berlin",
};

/**
 * The variables that were varied, each with its usual value and the world's.
 * @type {[string, string | undefined, string][]}
 */
const held = [];
let worldZone = "UTC";

/** @param {string} zone */
const zoneName = (zone) => ZONES[/^[A-Z]*/.exec(zone)?.[0] ?? ""] ?? zone;

/** The engine hears of it on the main thread, or one that shares its variables. @param {string} [zone] */
function setZone(zone = worldZone) {
  variables.TZ = zoneName(zone);
}

/** A guard sets the variables that its case reads, but not those that an import does. @param {boolean} importing */
function hold(importing) {
  for (const [name, usual, varied] of held) {
    const value = importing ? varied : usual;
    if (value === undefined) delete variables[name];
    else variables[name] = value;
  }
}

/**
 * The default locale is fixed when Node starts, so it is passed wherever none is.
 * @param {string} locale
 * @param {any} realm
 */
function imitate(locale, realm) {
  /** @param {any} owner @param {string} name @param {number} at */
  const supply = (owner, name, at) => {
    /** @param {any[]} given */
    const filled = (given) =>
      given[at] === undefined || given[at]?.length === 0 ? Object.assign([...given], { [at]: locale }) : given;
    owner[name] = new Proxy(owner[name], {
      apply: (target, self, given) => Reflect.apply(target, self, filled(given)),
      construct: (target, given, kind) => Reflect.construct(target, filled(given), kind),
    });
  };
  for (const kind of [realm.Number, realm.BigInt, realm.Date]) supply(kind.prototype, "toLocaleString", 0);
  for (const name of ["toLocaleDateString", "toLocaleTimeString"]) supply(realm.Date.prototype, name, 0);
  supply(realm.String.prototype, "localeCompare", 1);
  for (const name of Object.getOwnPropertyNames(realm.Intl ?? {})) {
    if (realm.Intl[name].supportedLocalesOf) supply(realm.Intl, name, 0);
  }
}

/** Node sorts what `readdir` gives, but a folder that is opened comes in the disk's order. @param {number} listing */
function orderListings(listing) {
  const { readdirSync } = fs;
  /** @type {WeakMap<fs.Dir, fs.Dirent[]>} */
  const left = new WeakMap();
  /** @param {fs.Dir} folder */
  const next = (folder) => {
    if (!left.has(folder)) {
      const entries = readdirSync(folder.path, { withFileTypes: true });
      const places = new Map(entries.map((entry, at) => [entry, [at, -at][listing] ?? scramble(listing * 1009 + at)]));
      left.set(
        folder,
        entries.sort((one, other) => Number(places.get(one)) - Number(places.get(other))),
      );
    }
    return left.get(folder)?.shift() ?? null;
  };
  const methods = {
    /** @this {fs.Dir} */
    readSync() {
      return next(this);
    },
    /** @this {fs.Dir} @param {Function} [done] */
    read(done) {
      return done ? process.nextTick(done, null, next(this)) : Promise.resolve(next(this));
    },
    /** @this {fs.Dir} */
    async *[Symbol.asyncIterator]() {
      try {
        for (let entry = next(this); entry; entry = next(this)) yield entry;
      } finally {
        this.closeSync();
      }
    },
  };
  /** @param {fs.Dir} folder @param {any} options */
  const ordered = (folder, options) => (options?.recursive ? folder : Object.assign(folder, methods));
  const [{ opendirSync }, { opendir }] = [fs, fs.promises];
  fs.opendirSync = (folder, options) => ordered(opendirSync(folder, options), options);
  fs.promises.opendir = async (folder, options) => ordered(await opendir(folder, options), options);
}

/** @param {Conditions} conditions @param {string[]} granted @param {typeof globalThis} [realm] */
function install(conditions, granted, realm = globalThis) {
  const varied = { ...conditions.environment, ...(conditions.locale === "C.UTF-8" ? {} : { LANG: conditions.locale }) };
  for (const [name, value] of Object.entries(varied)) {
    // One that the settings pass in stays as it is.
    if (granted.includes(name)) continue;
    if (conditions.held) held.push([name, variables[name], value]);
    variables[name] = value;
  }
  setZone((worldZone = conditions.zone));
  const locale = /^[a-z]+_[A-Z]+/.exec(conditions.locale)?.[0].replace("_", "-");
  if (locale && locale !== "en-US") imitate(locale, realm);
  orderListings(conditions.listing);
}

module.exports = { install, hold, setZone, zoneName };
