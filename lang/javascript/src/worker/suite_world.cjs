// Where tests run: the world's conditions, with real timers and few of a case's limits.
"use strict";
const children = require("node:child_process");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const path = require("node:path");
const chance = require("./chance.cjs");
const clock = require("./clock.cjs");
const conditions = require("./conditions.cjs");
const effects = require("./effects.cjs");

const settings = JSON.parse(fs.readFileSync(`${__dirname}/settings.json`, "utf8"));
const BLOCKED = ["Network", "Program", "AllowedProgram", "Write", "Hidden"];
const LOOPBACK = /^(localhost|127\.|::1?$|0\.0\.0\.0$)/;

/** @type {{globals: PropertyDescriptorMap, variables: NodeJS.ProcessEnv}} */
let atFirst;
/** How often each test has begun since its file was loaded. @type {Map<string, number>} */
const repeats = new Map();

function watchEffects() {
  const { before, note, refusal, shown } = effects;
  before(net.Socket.prototype, "connect", (target, named) => {
    const host = (Array.isArray(target) ? target[0] : target)?.host ?? named;
    if (typeof host === "string" && !LOOPBACK.test(host)) note({ Network: shown(host) });
  });
  /** @param {unknown} program */
  const start = (program) => {
    const name = path.basename(String(program));
    const is = (/** @type {string} */ it) => path.basename(it) === name;
    if (settings.programs.some(is)) note({ AllowedProgram: name });
    else if (!settings.runtime.some(is)) throw refusal({ Program: shown(name) });
  };
  before(children.ChildProcess.prototype, "spawn", (options) => start(options?.file));
  for (const name of ["spawnSync", "execFileSync"]) before(children, name, start);
  before(children, "execSync", () => start("sh"));
  const hidden = settings.hidden.map((/** @type {string} */ file) => `${path.resolve(settings.view, file)}/`);
  /** @param {unknown} file */
  const read = (file) => {
    const full = typeof file === "string" && !file.includes("node_modules") ? `${path.resolve(file)}/` : "";
    if (hidden.some((/** @type {string} */ it) => full.startsWith(it))) note({ Hidden: path.relative(settings.view, full) });
  };
  /** @param {unknown} file */
  const write = (file) => {
    const full = typeof file === "string" ? path.resolve(file) : "/dev/";
    if (!full.startsWith(settings.scratch) && !full.startsWith("/dev/")) note({ Write: shown(full) });
  };
  for (const name of ["readFile", "readdir", "writeFile", "appendFile", "mkdir", "mkdtemp"]) {
    for (const [owner, suffix] of [[fs, ""], [fs, "Sync"], [fs.promises, ""]]) before(owner, name + suffix, name.startsWith("read") ? read : write);
  }
}

/** Once, in the process that holds the tests. */
function install() {
  const fixedZone = process.env.TZ;
  conditions.install(settings.conditions, settings.granted);
  // A project that fixes its zone does not meet others.
  if (fixedZone) process.env.TZ = fixedZone;
  clock.install(settings.conditions, { realTimers: true });
  watchEffects();
  syncBuiltinESMExports();
  effects.state.watching = true;
  atFirst = { globals: Object.getOwnPropertyDescriptors(globalThis), variables: { ...process.env } };
}

/** Gives another realm this one's time and chance. @param {typeof globalThis} realm */
function share(realm) {
  const { Date: RealDate } = realm;
  const now = (RealDate.now = Date.now);
  realm.Math.random = Math.random;
  realm.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (_, given, kind) => Reflect.construct(RealDate, given.length ? given : [now()], kind === realm.Date ? RealDate : kind),
  });
}

/** What a test draws depends on the conditions, and not on the order. @param {string} test */
function seed(test) {
  let salt = (repeats.get(test) ?? 0) + 1;
  repeats.set(test, salt);
  for (let at = 0; at < test.length; at++) salt = (Math.imul(salt, 31) + test.charCodeAt(at)) | 0;
  chance.reset(false, salt);
}

/** Undoes what an earlier file did to the process, as far as that is simple. @param {string} file */
function startOver(file) {
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    const was = atFirst.globals[name];
    if (name.startsWith("__vitest")) continue;
    if (!Object.hasOwn(atFirst.globals, name)) Reflect.deleteProperty(globalThis, name);
    else if (was.writable) Reflect.defineProperty(globalThis, name, was);
  }
  for (const name of Object.keys(process.env)) if (!(name in atFirst.variables)) delete process.env[name];
  for (const [name, value] of Object.entries(atFirst.variables)) if (process.env[name] !== value) process.env[name] = value;
  process.chdir(settings.view);
  repeats.clear();
  seed(file);
  effects.take();
}

/** What the sandbox blocked since the last call. @param {string} error How the test failed, if it did. */
function takeEffects(error) {
  const blocked = effects.take().filter((effect) => BLOCKED.includes(Object.keys(effect)[0]));
  // Without namespaces there is not even a loopback.
  return /\b(listen|connect) EPERM/.test(error) ? [...blocked, { Network: "localhost" }] : blocked;
}

module.exports = { settings, install, share, seed, startOver, takeEffects };
