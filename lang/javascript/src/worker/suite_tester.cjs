// What the three runners share: requests, and the probes, fuel, effects and end of each test.
"use strict";
const { setImmediate } = require("node:timers");
const { inspect, stripVTControlCharacters } = require("node:util");
const probes = require("./probes.cjs");
const { send, receive } = require("./suite_channel.cjs");
const world = require("./suite_world.cjs");

const { settings } = world;
const now = performance.now.bind(performance);
const memory = process.memoryUsage.rss;
/** Marked assertions set it. See suite/marks.rs. */
const asserted = [0];
Object.defineProperty(globalThis, "__ecg_asserted", { value: asserted });

/**
 * A runner's own test or group of them.
 * @typedef {{title: string, own: any, children?: Task[], line?: () => number | undefined}} Task
 */

/** @param {any} error */
function describe(error) {
  const named = error?.name && !String(error.message).startsWith(error.name) ? `${error.name}: ` : "";
  const text = typeof error?.message === "string" ? named + error.message : typeof error === "string" ? error : inspect(error);
  const tidy = stripVTControlCharacters(text).replaceAll(`${settings.view}/`, "").replaceAll(settings.scratch, "");
  return Buffer.from(tidy.replace(/\?ecg=\d+|\n +at .*/g, "").slice(0, 2000)).toString();
}

/** The innermost line of a stack in a file. @param {unknown} stack @param {string} file */
function lineIn(stack, file) {
  const frame = String(stack).split("\n").find((line) => line.includes(file) || line.includes(encodeURI(file)));
  return Number(/:(\d+):\d+\)?$/.exec(frame ?? "")?.[1]) || undefined;
}

/** One pass over some tests of the loaded file. */
class Run {
  /** @param {any} request @param {{task: Task, above: Task[]}[]} tests */
  constructor(request, tests) {
    this.request = request;
    /** The most milliseconds for a test, if the runner's own limit is not to be waited for. @type {number | undefined} */
    this.time = request.time;
    this.places = new Map(tests.map(({ task }, at) => [task.own, at]));
    /** What is to run in each group, by the runner's own objects. @type {Map<any, any[]>} */
    this.children = new Map();
    for (const { task, above } of tests) {
      [...above.slice(1), task].forEach((child, depth) => {
        const siblings = this.children.get(above[depth].own) ?? [];
        if (siblings.at(-1) !== child.own) siblings.push(child.own);
        this.children.set(above[depth].own, siblings);
      });
    }
    this.titles = tests.map(({ task, above }) => [...above, task].map((it) => it.title).join(" "));
    /** @type {Map<number, object>} */
    this.parts = new Map();
    /** What hooks did between tests, which counts for all that follow. @type {Set<number>} */
    this.shared = new Set();
    this.red = 0;
    this.started = now();
    this.rest();
  }

  /** Whether the remaining tests need not run. */
  get isOver() {
    return this.red >= (this.request.most ?? Infinity);
  }

  rest() {
    probes.reset();
    probes.refuel(this.request.fuel ? Math.max(this.request.fuel, 1e7) : Infinity);
  }

  /** Before its hooks. @param {unknown} test */
  begin(test) {
    for (const probe of probes.hits) this.shared.add(probe);
    probes.reset();
    probes.refuel(this.request.fuel ?? Infinity);
    asserted[0] = 0;
    world.seed(this.titles[this.places.get(test) ?? 0]);
    this.started = now();
  }

  /** @param {unknown} test @param {"Passed" | "ExpectedFailure" | {Skipped: string} | {Failed: unknown}} end */
  finish(test, end) {
    const at = this.places.get(test);
    if (at === undefined || this.isOver) return;
    const [isDry, fuel, seconds] = [probes.dry(), probes.used(), (now() - this.started) / 1000];
    const isFailed = typeof end === "object" && "Failed" in end;
    const error = isFailed && this.request.full ? describe(end.Failed) : "";
    const part = { at, end: isDry ? "Hung" : isFailed ? { Failed: error } : end };
    if (this.request.full) {
      const reached = [...new Set([...this.shared, ...probes.hits])].sort((a, b) => a - b);
      Object.assign(part, { probes: reached, effects: world.takeEffects(error), asserted: asserted[0] === 1, fuel, seconds });
    }
    this.red += Number(Boolean(isDry) || isFailed);
    this.parts.set(at, part);
    send({ Part: part });
    this.rest();
  }

  /** An error outside any test falls on the tests that it kept from running, or else on all. @param {unknown} error @param {unknown[]} [tests] */
  blame(error, tests = [...this.places.keys()]) {
    const unrun = tests.filter((test) => !this.parts.has(this.places.get(test) ?? -1));
    for (const test of unrun.length ? unrun : tests) {
      const part = /** @type {any} */ (this.parts.get(this.places.get(test) ?? -1));
      if (!part) this.finish(test, { Failed: error });
      else if (!this.isOver && part.end !== "Hung" && part.end.Failed === undefined) {
        this.red++;
        send({ Part: Object.assign(part, { end: { Failed: describe(error) } }) });
      }
    }
  }

  /** The tests of this run in a group. @param {unknown} group @returns {unknown[]} */
  under(group) {
    return this.children.get(group)?.flatMap((child) => this.under(child)) ?? [group];
  }
}

/** One load of a file. */
class Opening {
  /** @param {any} request */
  constructor(request) {
    this.request = request;
    this.file = `${settings.view}/${request.path}`;
    /** @type {{task: Task, above: Task[], place: number[]}[]} */
    this.tests = [];
    this.isAnswered = false;
    /** The request that ended it. @type {any} */
    this.after = undefined;
    world.startOver(request.path);
    probes.reset();
    probes.refuel(request.fuel ?? Infinity);
    probes.hooks.mutant = request.mutant ?? 0;
    this.started = now();
  }

  /** @param {unknown} error */
  broken(error) {
    if (!this.isAnswered) send({ Done: { Err: describe(error) } });
    else if (!this.after) throw error;
    this.isAnswered = true;
  }

  /** @param {Task} root */
  loaded(root) {
    if (probes.dry()) return this.broken("it does not finish importing");
    /** @type {(task: Task, above: Task[], place: number[]) => void} */
    const visit = (task, above, place) => {
      if (!task.children) this.tests.push({ task, above, place });
      task.children?.forEach((child, at) => visit(child, [...above, task], [...place, at]));
    };
    visit(root, [], []);
    const tests = this.tests.map(({ task, above, place }) => ({
      titles: [...above.slice(1), task].map((it) => describe(it.title)),
      place,
      line: this.request.lines ? task.line?.() : undefined,
    }));
    const [reached, seconds] = [[...probes.hits].sort((a, b) => a - b), (now() - this.started) / 1000];
    this.isAnswered = true;
    if (memory() > settings.memory * 0.6) send("Full");
    send({ Done: { Ok: { tests, probes: reached, fuel: probes.used(), seconds } } });
  }

  /** The next run of this file's tests. Nothing, once another file is wanted. */
  next() {
    const request = this.after ?? receive();
    probes.hooks.mutant = request.step === "run" ? (request.mutant ?? 0) : 0;
    if (request.step === "run") return new Run(request, request.order.map((/** @type {number} */ at) => this.tests[at]));
    probes.refuel(Infinity);
    this.after = request;
  }

  ran() {
    send({ Done: null });
  }

  /** The request that follows. */
  close() {
    this.next();
    return this.after;
  }
}

/** Tells the host which process holds the tests, and that they may begin. */
const announce = () => send({ Tester: process.pid });
/** Lets what is due happen, such as the report of a rejection that nobody handles. */
const turn = () => new Promise((resolve) => setImmediate(resolve));

module.exports = { Opening, Run, announce, asserted, lineIn, turn };
