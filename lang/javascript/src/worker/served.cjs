// Runs first in a service's Node: loads the project's files with probes, and notes each probe's first hit.
"use strict";

const { errorMonitor } = require("node:events");
const { appendFileSync, readFileSync, writeSync } = require("node:fs");
/** @type {any} */
const Module = require("node:module");
const { Socket } = require("node:net");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { isMainThread } = require("node:worker_threads");
const probes = require("./probes.cjs");

/** The same text, unless it is the file as ecg saw it. @param {string} file @param {string} text */
function probed(file, text) {
  try {
    const [original, instrumented] = readFileSync(`${__dirname}/texts${file}`, "utf8").split("\0");
    return original === text ? instrumented : text;
  } catch {
    return text;
  }
}

/** @param {string} url @param {any} loaded */
function swap(url, loaded) {
  if (!url.startsWith("file:") || url.includes("/node_modules/") || !loaded.source) return loaded;
  const text = Buffer.from(loaded.source).toString();
  const source = probed(fileURLToPath(url), text);
  return source === text ? loaded : { ...loaded, source };
}

/** @param {string} url @param {unknown} context @param {Function} next */
exports.load = async (url, context, next) => swap(url, await next(url, context));

probes.listen((probe) => {
  try {
    appendFileSync(`${__dirname}/hits`, new Uint8Array(Uint32Array.of(probe).buffer));
  } catch {
    // A full disk costs only the feedback.
  }
});

/** The service may swallow the error, so the log is told. @param {any} error */
function tell(error) {
  if (!["ENOTFOUND", "EAI_AGAIN", "ENETUNREACH"].includes(error?.code)) return;
  try {
    writeSync(2, `[the sandbox has no way to ${error.hostname ?? error.address}]\n`);
  } catch {
    // The service has closed its log.
  }
}

/** @type {any} */
const sockets = Socket.prototype;
const connect = sockets.connect;
/** @param {unknown[]} given */
sockets.connect = function (...given) {
  return connect.apply(this.off(errorMonitor, tell).on(errorMonitor, tell), given);
};

const compile = Module.prototype._compile;
/** @param {string} text @param {string} file @param {unknown[]} rest */
Module.prototype._compile = function (text, file, ...rest) {
  return compile.call(this, file.includes("/node_modules/") ? text : probed(file, text), file, ...rest);
};
if (Module.registerHooks) {
  /** @type {(url: string, context: unknown, next: Function) => unknown} */
  const load = (url, context, next) => swap(url, next(url, context));
  Module.registerHooks({ load });
} else if (isMainThread) {
  Module.register?.(pathToFileURL(__filename));
}
