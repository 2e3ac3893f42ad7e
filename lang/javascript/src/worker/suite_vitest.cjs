// Real Vitest. This process reads the config and transforms files, and a fork holds the tests (suite_vitest_runner.cjs).
"use strict";
const children = require("node:child_process");
const fs = require("node:fs");
const { createRequire, syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { CHANNEL, send, receive } = require("./suite_channel.cjs");

const settings = JSON.parse(fs.readFileSync(`${__dirname}/settings.json`, "utf8"));
/** The request that a fork starts with, and the one that it leaves for the next. */
const HANDED = `${__dirname}/handed.json`;
const manifest = createRequire(`${settings.view}/`).resolve("vitest/package.json");
const fromVitest = createRequire(manifest);

/** @param {string} entry */
function urlOf(entry) {
  let target = fromVitest(manifest).exports[entry];
  while (target && typeof target !== "string") target = target.import ?? target.default;
  return target && pathToFileURL(path.join(manifest, "..", target)).href;
}

function passTheChannelOn() {
  const { fork } = children;
  /** @type {any} */ (children).fork = (/** @type {string} */ file, /** @type {string[]} */ args, /** @type {any} */ options) => {
    const output = options?.stdio === "pipe" || options?.silent ? "pipe" : "inherit";
    const execArgv = [...process.execArgv, ...(options?.execArgv ?? [])];
    const child = fork(file, args, { ...options, execArgv, stdio: [output, output, output, "ipc", CHANNEL] });
    // A fork that ends with its request still handed to it has died.
    child.on("exit", (status, signal) => {
      if (JSON.parse(fs.readFileSync(HANDED, "utf8")).holder !== child.pid) return;
      if (signal) process.kill(process.pid, signal);
      process.exit(status);
    });
    return child;
  };
  syncBuiltinESMExports();
}

/** Makes a project's tests run in one fork, under a subclass of its runner. @param {any} config @param {number} index */
function adapt(config, index) {
  const runner = `${__dirname}/vitest-runner-${index}.mjs`;
  const [base, helper] = [config.runner ?? urlOf("./runners") ?? urlOf("."), `${__dirname}/suite_vitest_runner.cjs`];
  const lines = [
    `import * as base from ${JSON.stringify(base)};`,
    `import { vi } from ${JSON.stringify(urlOf("."))};`,
    `import * as core from ${JSON.stringify(pathToFileURL(fromVitest.resolve("@vitest/runner")).href)};`,
    `import helper from ${JSON.stringify(helper)};`,
    "export default helper.holding(base.VitestTestRunner ?? base.TestRunner ?? base.default, core, vi);",
  ];
  fs.writeFileSync(runner, lines.join("\n"));
  Object.assign(config, { runner, pool: "forks", poolMatchGlobs: config.poolMatchGlobs && [], isolate: true, bail: 0, retry: 0 });
  Object.assign(config, { includeTaskLocation: true, disableConsoleIntercept: true, passWithNoTests: true });
  config.poolOptions = { ...config.poolOptions, forks: { ...config.poolOptions?.forks, singleFork: false, isolate: true, minForks: 0, maxForks: 1 } };
  config.sequence.shuffle = false;
}

async function main() {
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  passTheChannelOn();
  const { createVitest } = await import(urlOf("./node"));
  const options = { watch: false, run: true, coverage: { enabled: false }, cache: false, api: false, ui: false, reporters: [{}] };
  const config = settings.script.config ?? undefined;
  const vitest = await createVitest("test", { ...options, config, pool: "forks", typecheck: { enabled: false } });
  [...new Set([vitest.config, ...vitest.projects.map((/** @type {any} */ it) => it.config)])].forEach(adapt);
  await vitest.init();
  /** @type {any[]} */
  const found = await (vitest.globTestSpecifications ?? vitest.globTestFiles).call(vitest);
  const files = found.map((spec) => {
    const [project, file] = [spec.project ?? spec[0], spec.moduleId ?? spec[1]];
    const pragmas = fs.readFileSync(file, "utf8").match(/@(vitest|jest)-environment.*/g);
    // Files of one group can follow one another in one fork.
    const group = project.config.environmentMatchGlobs?.length ? file : `${vitest.projects.indexOf(project)} ${pragmas}`;
    return { spec, path: path.relative(settings.view, file), group };
  });
  const groups = Object.fromEntries(files.toReversed().map((file) => [file.path, file.group]));
  let request = receive();
  for (; request.step === "list"; request = receive()) send({ Done: files.map((file) => ({ path: file.path })) });
  for (;;) {
    send("Starting");
    fs.writeFileSync(HANDED, JSON.stringify({ request, groups }));
    const { spec } = files.filter((file) => file.path === request.path)[0];
    await (vitest.runTestSpecifications ?? vitest.runFiles).call(vitest, [spec], false);
    const { next } = JSON.parse(fs.readFileSync(HANDED, "utf8"));
    if (!next) throw vitest.state.getUnhandledErrors()[0] ?? new Error("Vitest did not run the file in a fork");
    request = next;
  }
}

main().catch((error) => {
  console.error(error?.message ?? error);
  process.exit(1);
});
