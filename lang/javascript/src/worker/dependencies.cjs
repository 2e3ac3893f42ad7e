// What is not the project's code: installed packages, built-in modules, JSON and assets.
"use strict";

const fs = require("node:fs");
/** @type {any} */
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const effects = require("./effects.cjs");

const STYLES = ["css", "scss", "sass", "less", "styl"];
const MEDIA = "svg png jpg jpeg gif webp avif ico bmp woff woff2 ttf otf eot mp3 mp4 webm wav ogg".split(" ");
const ASSET = new RegExp(`/.*\\.(${[...STYLES, ...MEDIA].join("|")})(\\?.*)?$|\\?(url|raw|inline|worker)$`);

/** @type {NodeJS.Require} */
const native = Module.createRequire(process.execPath);
/** @type {Map<string, unknown>} */
const imported = new Map();
/** Those that this Node can only load by waiting. @type {Set<string>} */
const behind = new Set();

/** @param {string} specifier */
const isAsset = (specifier) => ASSET.test(specifier);

/**
 * As test runners have it: a class of a stylesheet is its own name, and an image is its file's.
 * @param {string} file
 */
function stub(file) {
  if (!STYLES.includes(path.extname(file).slice(1))) return path.basename(file);
  return new Proxy(
    {},
    { get: (_, key) => (typeof key === "string" && !["__esModule", "then"].includes(key) ? key : undefined) },
  );
}

function install() {
  // A dependency may load another only when it is first called.
  const load = Module._load;
  Module._load = (/** @type {unknown[]} */ ...given) => effects.unwatched(() => load.apply(Module, given));
  for (const ending of [...STYLES, ...MEDIA]) {
    native.extensions[`.${ending}`] = (module, file) => (module.exports = stub(file));
  }
}

/** @param {string} file @returns {any} */
function load(file) {
  if (isAsset(file)) return stub(file);
  return effects.unwatched(() => {
    // Parsed each time, since a module can change what it imported.
    if (file.endsWith(".json")) return JSON.parse(fs.readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
    try {
      return imported.get(file) ?? native(file);
    } catch (error) {
      const code = /** @type {any} */ (error)?.code;
      if (code === "ERR_REQUIRE_ESM" || code === "ERR_REQUIRE_ASYNC_MODULE") behind.add(file);
      throw error;
    }
  });
}

/** Imports those that `load` could not. Whether there were any. */
async function catchUp() {
  const files = [...behind];
  behind.clear();
  for (const file of files) {
    imported.set(file, await effects.unwatchedUntil(() => import(pathToFileURL(file).href)));
  }
  return files.length > 0;
}

/** Makes sure that `load` need not wait. @param {string} file */
async function prepare(file) {
  try {
    load(file);
  } catch (error) {
    if (!(await catchUp())) throw error;
  }
}

module.exports = { install, isAsset, load, catchUp, prepare };
