// In Vitest's fork: a runner that loads files and runs their tests as often as is asked.
"use strict";
const { readFileSync, writeFileSync } = require("node:fs");
const { setTimeout, clearTimeout } = require("node:timers");
const { Opening, announce, turn } = require("./suite_tester.cjs");
const world = require("./suite_world.cjs");

const HANDED = `${__dirname}/handed.json`;

/** @param {any} own @returns {import("./suite_tester.cjs").Task} */
const taskOf = (own) => ({ own, title: own.name, children: own.tasks?.map(taskOf), line: () => own.location?.line });

/** @param {any} task @returns {any} */
const errorIn = (task) => task.result?.errors?.[0] ?? task.tasks?.map(errorIn).find(Boolean);

/** @param {any} Base @param {any} core @param {any} vi */
function holding(Base, core, vi) {
  /** @type {InstanceType<typeof Opening> | undefined} */
  let opening;
  /** @type {InstanceType<typeof import("./suite_tester.cjs").Run> | undefined} */
  let run;
  /** Vitest walks this list, so a file that is added again runs again. @type {unknown[]} */
  let queue = [];
  /** @type {WeakMap<object, string>} */
  const modes = new WeakMap();
  /** @type {unknown[]} */
  const unhandled = [];
  let isDone = false;

  /** @param {any} file */
  function plan(file) {
    while ((run = opening?.next()) && !run.places.size) opening?.ran();
    if (!run) return;
    unhandled.length = 0;
    for (const [group, children] of run.children) group.tasks = children;
    for (const task of [...run.children.keys(), ...run.places.keys()]) {
      if (!modes.has(task)) modes.set(task, task.mode);
      Object.assign(task, { mode: modes.get(task), result: undefined, concurrent: false, shuffle: false, retry: 0 });
    }
    queue.push(file);
  }

  return class extends Base {
    /** The first call is Vitest's own. All the work is done inside it. @param {string[]} paths */
    async onBeforeCollect(paths) {
      if (opening) return super.onBeforeCollect?.(paths);
      const handed = JSON.parse(readFileSync(HANDED, "utf8"));
      writeFileSync(HANDED, JSON.stringify({ holder: process.pid }));
      // Nothing is reported to Vitest's other process, which would cost more than the tests do.
      for (const name of ["onTaskUpdate", "onCollectStart", "onCollected", "onAfterRunFiles", "onAfterRunTask"]) delete this[name];
      for (const name of ["uncaughtException", "unhandledRejection"]) {
        process.removeAllListeners(name).on(name, (error) => unhandled.push(error));
      }
      this.config.snapshotOptions.updateSnapshot = "none";
      world.install();
      announce();
      let { request } = handed;
      do {
        opening = new Opening(request);
        await core.startTests([opening.file], this).catch((/** @type {unknown} */ error) => opening?.broken(error));
        request = opening.close();
        this.forget();
      } while (!request.clean && handed.groups[request.path] === handed.groups[handed.request.path]);
      isDone = true;
      writeFileSync(HANDED, JSON.stringify({ next: request }));
    }

    /** What Vitest does between the files of one fork. */
    forget() {
      for (const step of ["useRealTimers", "resetConfig", "restoreAllMocks", "unstubAllGlobals", "unstubAllEnvs"]) vi[step]();
      (this.moduleRunner ?? this.__vitest_executor)?.mocker?.reset?.();
      vi.resetModules();
      const cache = this.workerState?.moduleCache;
      for (const id of cache?.keys() ?? []) if (id.startsWith("mock:")) cache.delete(id);
    }

    /** @param {unknown[]} given */
    importFile(...given) {
      return isDone ? undefined : super.importFile(...given);
    }

    /** @param {any[]} files */
    async onBeforeRunFiles(files) {
      await super.onBeforeRunFiles?.(files);
      const [file] = (queue = files).splice(0);
      if (isDone || !opening) return;
      if (file.result?.state === "fail") opening.broken(errorIn(file));
      else opening.loaded(taskOf(file));
      plan(file);
    }

    /** @param {any} suite */
    async onBeforeRunSuite(suite) {
      if (run?.isOver) suite.mode = "skip";
      await super.onBeforeRunSuite?.(suite);
      if (suite.mode === "run" && suite.result?.state !== "fail") return;
      // Vitest has no hook for the end of a group that is skipped.
      for (const test of run?.under(suite) ?? []) run?.finish(test, { Skipped: "it is marked to be skipped" });
      if (suite.file === suite) this.end(suite);
    }

    /** @param {any} test */
    async onBeforeRunTask(test) {
      this.settle();
      if (run?.isOver) test.mode = "skip";
      else run?.begin(test);
      this.current = test;
      await super.onBeforeRunTask?.(test);
    }

    /** @param {any} test */
    async runTask(test) {
      const done = super.runTask ? super.runTask(test) : core.getFn(test)();
      if (!run?.time) return done;
      /** @type {NodeJS.Timeout | undefined} */
      let timer;
      const late = new Promise((_, reject) => (timer = setTimeout(reject, run?.time, new Error("it timed out"))));
      await Promise.race([done, late]).finally(() => clearTimeout(timer));
    }

    /** @param {any} test */
    async onAfterRunTask(test) {
      await super.onAfterRunTask?.(test);
      await turn();
      this.settle();
    }

    settle() {
      const test = this.current;
      this.current = undefined;
      if (!test) return;
      const errors = [...(test.result?.errors ?? []), ...unhandled.splice(0)];
      if (errors.length) run?.finish(test, { Failed: errors[0] });
      else if (test.result?.state === "pass") run?.finish(test, test.fails ? "ExpectedFailure" : "Passed");
      else run?.finish(test, { Skipped: test.result?.note ?? "it is marked to be skipped" });
    }

    /** @param {any} suite */
    async onAfterRunSuite(suite) {
      this.settle();
      if (suite.result?.errors?.length) run?.blame(suite.result.errors[0], run.under(suite));
      // For a file, Vitest would save its snapshots.
      if (suite.file === suite) this.end(suite);
      else await super.onAfterRunSuite?.(suite);
    }

    /** @param {unknown} file */
    end(file) {
      opening?.ran();
      plan(file);
    }
  };
}

module.exports = { holding };
