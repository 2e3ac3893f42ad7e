// Records which files a case touches, and keeps its scratch folders empty.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const effects = require("./effects.cjs");

const { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_APPEND } = fs.constants;
const DEVICES = ["/dev/null/", "/dev/zero/", "/dev/urandom/", "/dev/random/"];
const READS =
  "access exists lstat opendir readdir readFile readlink realpath stat statfs watch watchFile createReadStream";
const WRITES =
  "appendFile chmod chown lchown lutimes mkdir rm rmdir truncate unlink utimes writeFile createWriteStream";

let [work, temporary, home, snapshot] = ["", "", "", ""];
/** @type {string[]} */
let visible = [];
/** @type {string[]} */
let hidden = [];
let isDirty = false;
/** Whether an import asked for the working folder. A guard's import gets the project's, and may keep paths in it. */
let isAnchored = false;
/** How the names of the temporary folders that the case made begin. @type {string[]} */
let made = [];

/** @param {unknown} file @param {boolean} writes */
function touch(file, writes) {
  if (file === 0 || file === "/dev/stdin") throw effects.refusal("Stdin");
  if (file instanceof URL && file.protocol === "file:") file = fileURLToPath(file);
  if (typeof file !== "string" && !Buffer.isBuffer(file)) return;
  const given = String(file);
  const full = `${path.resolve(work, given)}/`;
  const shown = effects.shown(given.replace(snapshot, "."));
  /** @param {string[]} folders @param {string} it */
  const isIn = (folders, it = full) => folders.some((folder) => it.startsWith(folder));
  isDirty ||= writes;
  if (DEVICES.includes(full) || made.some((start) => full.startsWith(start) && full.length > start.length + 6)) return;
  const { importing } = effects.state;
  const isKept = isAnchored && !importing && path.isAbsolute(given) && isIn([`${work}/`]);
  if (isKept || isIn([`${temporary}/`, `${home}/`])) {
    // Outside the sandbox these hold the user's own files, which a guard would read, replace or remove.
    const place = full.slice(0, -1).replace(temporary, "$TMPDIR").replace(home, "~").replace(work, ".");
    if (writes && !(importing && isIn([`${temporary}/`]))) effects.note({ Write: effects.shown(place) });
    else if (!importing) effects.note({ Hidden: effects.shown(place) });
  } else if (full.startsWith(`${work}/`)) {
    // A guard can move a case to a temporary folder, but not an import.
    if (importing && writes) effects.note({ Write: shown });
    else if (importing && isIn(hidden, snapshot + full.slice(work.length))) effects.note({ Hidden: shown });
    else effects.note("Scratch");
  } else if (writes) {
    throw effects.refusal({ Write: shown });
  } else if (isIn(hidden) || !isIn(visible)) {
    effects.note({ Hidden: shown });
  }
}

/** @param {unknown} flags */
const isWriting = (flags) =>
  typeof flags === "number"
    ? (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC | O_APPEND)) !== 0
    : typeof flags === "string" && /[wa+]/.test(flags);

/** @param {string} names @param {(...given: any[]) => unknown} record */
function watch(names, record) {
  for (const name of names.split(" ")) {
    effects.before(fs, name, record);
    effects.before(fs, `${name}Sync`, record);
    effects.before(fs.promises, name, record, true);
  }
}

/** @param {import("./effects.cjs").Settings} settings */
function install(settings) {
  snapshot = settings.snapshot;
  work = process.cwd();
  [temporary, home] = [`${work}-temporary`, `${work}-home`];
  if (path.basename(work) !== `work${settings.conditions.folder}`) throw new Error(`${work} is no working folder`);
  visible = [settings.workspace, ...settings.readable].map((folder) => `${folder}/`);
  hidden = settings.hidden.map((file) => `${path.resolve(snapshot, file)}/`);
  effects.privatePaths.push(`${path.dirname(work)}/`, settings.workspace);
  Object.assign(effects.variables, { HOME: home, TMPDIR: temporary });
  isDirty = true;
  wipe();
  watch(READS, (file) => touch(file, false));
  watch(WRITES, (file) => touch(file, true));
  watch("mkdtemp", (prefix) => {
    const full = path.resolve(work, `${prefix}XXXXXX`);
    if (full.startsWith(`${temporary}/`)) made.push(full.slice(0, -6));
    touch(`${prefix}XXXXXX`, true);
  });
  watch("open", (file, flags) => touch(file, isWriting(flags)));
  watch("copyFile cp", (from, to) => (touch(from, false), touch(to, true)));
  watch("rename link symlink", (from, to) => (touch(from, true), touch(to, true)));
  watch("read", (descriptor) => descriptor === 0 && touch(0, false));
  effects.before(process, "cwd", () => (effects.state.importing ? (isAnchored = true) : effects.note("Scratch")));
  const { writeSync } = fs;
  /** @param {number} descriptor @param {any} data @param {any[]} rest */
  const quiet = (descriptor, data, ...rest) =>
    effects.state.watching && (descriptor === 1 || descriptor === 2)
      ? Buffer.byteLength(data)
      : writeSync(descriptor, data, ...rest);
  fs.writeSync = quiet;
}

/** Empties the working folder, so that no case sees another's files. It is free if none wrote. */
function wipe() {
  if (!isDirty) return;
  [isDirty, made] = [false, []];
  effects.unwatched(() => {
    for (const folder of [work, temporary, home]) {
      fs.mkdirSync(folder, { recursive: true });
      for (const name of fs.readdirSync(folder)) fs.rmSync(`${folder}/${name}`, { recursive: true, force: true });
    }
  });
}

module.exports = { install, wipe };
