// Real Jest, in band. This file is its `runner` and its `runtime`, so the project's environment and transforms stay.
"use strict";
const { createRequire } = require("node:module");
const path = require("node:path");
const vm = require("node:vm");

const fromProject = createRequire(`${process.cwd()}/`);
const fromCli = createRequire(createRequire(fromProject.resolve("jest")).resolve("jest-cli"));
const fromCore = createRequire(fromCli.resolve("@jest/core"));
// It gives tests the globals that there are when it is loaded, and ours are given in a faster way.
createRequire(fromCore.resolve("jest-config"))("jest-environment-node");

const { hooks } = require("./probes.cjs");
const { send, receive } = require("./suite_channel.cjs");
const { Opening, announce, asserted, lineIn } = require("./suite_tester.cjs");
const world = require("./suite_world.cjs");

const { settings } = world;
/** Ends a pass before Jest words its failures, which takes longer than the tests. */
const ENOUGH = new Error("enough");

/** @type {InstanceType<typeof Opening>} */
let opening;

/** @param {any} own @returns {import("./suite_tester.cjs").Task} */
function taskOf(own) {
  return { own, title: own.name, children: own.children?.map(taskOf), line: () => lineIn(own.asyncError?.stack, opening.file) };
}

/** @param {any} error */
const thrown = (error) => (Array.isArray(error) ? (error[0] ?? error[1]) : error);

/** Holds one file's tests in jest-circus, and runs them as often as is asked. */
class Holder {
  /** @param {any} environment */
  constructor(environment) {
    this.global = environment.global;
    /** @type {any} */
    this.state = undefined;
    /** @type {InstanceType<typeof import("./suite_tester.cjs").Run> | undefined} */
    this.run = undefined;
    /** As each test was defined. @type {Map<any, object>} */
    this.defined = new Map();
    const theirs = environment.handleTestEvent?.bind(environment);
    environment.handleTestEvent = (/** @type {any} */ event, /** @type {any} */ state) => {
      this.state = state;
      this.hear(event);
      return theirs?.(event, state);
    };
  }

  /** @param {any} event */
  hear({ name, test }) {
    const { run } = this;
    if (!run) return;
    if (name === "run_finish") throw ENOUGH;
    if (name === "test_start" && run.isOver) test.mode = "skip";
    else if (name === "test_start") run.begin(test);
    else if (name === "test_skip" || name === "test_todo") run.finish(test, { Skipped: "it is marked to be skipped" });
    else if (name === "test_done") {
      const errors = [...test.errors, ...(test.unhandledRejectionErrorByPromise?.values() ?? [])];
      run.finish(test, errors.length ? { Failed: thrown(errors[0]) } : test.failing ? "ExpectedFailure" : "Passed");
      // A retry would hide a flaky test.
      test.errors = [];
      test.unhandledRejectionErrorByPromise?.clear();
    }
  }

  /** @param {() => Promise<unknown>} runAll */
  async hold(runAll) {
    const { state } = this;
    const root = state.rootDescribeBlock;
    if (state.unhandledErrors.length) opening.broken(thrown(state.unhandledErrors[0]));
    else opening.loaded(taskOf(root));
    state.randomize = false;
    while ((this.run = opening.next())) {
      const { run } = this;
      for (const [group, children] of run.children) group.children = children;
      for (const test of run.places.keys()) {
        if (!this.defined.has(test)) this.defined.set(test, { mode: test.mode, timeout: test.timeout, concurrent: false });
        Object.assign(test, this.defined.get(test), { errors: [], status: null }, run.time && { timeout: run.time });
      }
      this.global[Symbol.for("$$jest-matchers-object")]?.state.snapshotState?.clear();
      if (run.places.size) await runAll().catch((error) => error === ENOUGH || run.blame(error));
      for (const error of state.unhandledErrors.splice(0)) run.blame(thrown(error));
      opening.ran();
    }
    Object.assign(root, { children: [], hooks: [] });
    return runAll();
  }
}

const { default: JestRuntime } = fromCore("jest-runtime");

class Runtime extends JestRuntime {
  /** @param {any} config @param {any} environment @param {unknown[]} rest */
  constructor(config, environment, ...rest) {
    super(config, environment, ...rest);
    const context = environment.getVmContext();
    const realm = vm.runInContext("globalThis", context);
    if (!("__ecg" in realm)) {
      Object.defineProperties(realm, { __ecg_asserted: { value: asserted }, __ecg_hooks: { value: hooks } });
      // A constant of the script is much faster than a property of this global object.
      vm.runInContext("const __ecg = __ecg_hooks", context);
    }
    world.share(realm);
    this.holder = new Holder(environment);
  }

  /** @param {unknown[]} wanted */
  requireInternalModule(...wanted) {
    const module = super.requireInternalModule(...wanted);
    if (wanted[1] || !String(wanted[0]).endsWith("jestAdapterInit.js")) return module;
    const hold = (/** @type {unknown} */ given) => this.holder.hold(() => module.runAndTransformResultsToJestFormat(given));
    return { ...module, runAndTransformResultsToJestFormat: hold };
  }
}

/** @param {any} config */
function adapted(config) {
  // Probes are not typed, and ts-jest takes seconds to read a whole program.
  const quick = { diagnostics: false, ...(settings.isolated && { isolatedModules: true }) };
  const untyped = (/** @type {any[]} */ [files, name, options]) =>
    [files, name, name.includes("ts-jest") && !settings.typed ? { ...options, ...quick } : options];
  return { ...config, runtime: `${__dirname}/suite_jest_runtime.cjs`, transform: config.transform?.map(untyped), detectLeaks: false };
}

class Runner {
  supportsEventEmitters = true;

  /** @param {unknown[]} given */
  constructor(...given) {
    this.runner = new (fromCore("jest-runner").default)(...given);
    this.runner.on("test-file-failure", (/** @type {unknown[]} */ [, error]) => opening.broken(error));
  }

  /** Jest's reporters hear nothing. */
  on() {
    return () => {};
  }

  /** @param {any[]} tests @param {unknown} watcher */
  async runTests(tests, watcher) {
    for (const context of new Set(tests.map((test) => test.context))) context.config = adapted(context.config);
    world.install();
    announce();
    let request = receive();
    for (;;) {
      if (request.step === "list") {
        send({ Done: tests.map((test) => ({ path: path.relative(settings.view, test.path) })) });
        request = receive();
        continue;
      }
      opening = new Opening(request);
      await this.runner.runTests(tests.filter((test) => test.path === opening.file).slice(0, 1), watcher, { serial: true });
      if (!opening.isAnswered) opening.broken("only jest-circus, which is Jest's default `testRunner`, is supported");
      request = opening.close();
    }
  }
}

module.exports = Object.assign(Runner, { Runtime });

if (require.main === module) {
  process.env.NODE_ENV ??= "test";
  const flags = ["--runInBand", "--ci", "--silent", "--no-watchman", "--coverage=false", "--watch=false", "--watchAll=false"];
  flags.push("--bail=0", "--passWithNoTests", `--runner=${__filename}`, `--cacheDirectory=${settings.scratch}/.ecg/jest`);
  if (settings.script.config) flags.push(`--config=${settings.script.config}`);
  // Jest runs no runner where it finds no tests.
  fromProject("jest").run(flags).then(() => {
    while (!process.exitCode && receive().step === "list") send({ Done: [] });
  });
}
