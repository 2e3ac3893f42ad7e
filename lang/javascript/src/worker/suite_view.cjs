// A throw-away, writable copy of the package, in its place in the workspace, with a writable layer over node_modules.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

// Larger files are linked, and so are those that come after this much in all. Runners do not follow links to code.
const [LARGEST_COPY, ALL_COPIES, CODE] = [1 << 20, 64 << 20, /\.([cm]?[jt]sx?|snap)$/];
/** What tools keep in node_modules. */
const CACHES = /^\.(cache|vite|vitest|vite-temp|tmp)$/;

/** @param {string} file */
function real(file) {
  try {
    return fs.realpathSync.native(file);
  } catch {
    return file;
  }
}

class View {
  /** @param {string} holder @param {{snapshot: string, workspace: string, name: string, overlay: Record<string, string>}} settings */
  constructor(holder, { snapshot, workspace, name, overlay }) {
    this.snapshot = snapshot;
    this.overlay = overlay;
    this.room = ALL_COPIES;
    /** Each path that is to stay, and the time of a file. @type {Map<string, number>} */
    this.kept = new Map();
    const steps = path.relative(workspace, snapshot).split("/").filter(Boolean);
    let [from, to] = [workspace, `${holder}/${steps.length ? "workspace" : name}`];
    this.root = path.join(to, ...steps);
    /** The installed packages in which a file is replaced. */
    this.changed = new Map(Object.keys(overlay).flatMap((file) => /^\/.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []).map((it) => [it, ""]));
    for (const step of steps) {
      fs.mkdirSync(to, { recursive: true });
      for (const entry of fs.readdirSync(from, { withFileTypes: true })) {
        const [source, copy] = [`${from}/${entry.name}`, `${to}/${entry.name}`];
        if (entry.name === "node_modules") this.layer(source, copy);
        // A shared config names its files by its own real place.
        else if (entry.isFile()) this.copyFile(source, copy);
        else if (entry.name !== step) fs.symlinkSync(source, copy);
      }
      [from, to] = [`${from}/${step}`, `${to}/${step}`];
    }
    this.copy(snapshot, this.root);
    for (const [file, text] of Object.entries(overlay)) {
      const [folder, copy] = [...this.changed].find(([folder]) => file.startsWith(`${folder}/`)) ?? [];
      const target = folder && copy ? copy + file.slice(folder.length) : path.join(this.root, file);
      fs.mkdirSync(path.dirname(target), { recursive: true });
      fs.rmSync(target, { force: true });
      fs.writeFileSync(target, text);
    }
  }

  /** @param {string} source @param {string} copy */
  copyFile(source, copy) {
    const { size, mode } = fs.statSync(source);
    if (size > Math.min(LARGEST_COPY, this.room) && !CODE.test(source)) return fs.symlinkSync(source, copy);
    this.room -= size;
    fs.writeFileSync(copy, fs.readFileSync(source), { mode: mode | 0o600 });
  }

  /** @param {string} from @param {string} to */
  copy(from, to) {
    fs.mkdirSync(to, { recursive: true });
    for (const entry of fs.readdirSync(from, { withFileTypes: true })) {
      const [source, copy] = [`${from}/${entry.name}`, `${to}/${entry.name}`];
      if (entry.name === "node_modules") this.layer(source, copy);
      else if (entry.isSymbolicLink()) fs.symlinkSync(this.inView(fs.readlinkSync(source)), copy);
      else if (entry.isDirectory()) this.copy(source, copy);
      else this.copyFile(source, copy);
    }
  }

  /** @param {string} file */
  inView(file) {
    const rest = `${file}/`.startsWith(`${this.snapshot}/`) ? file.slice(this.snapshot.length) : undefined;
    return rest === undefined || rest.includes("/node_modules") ? file : this.root + rest;
  }

  /** A real folder of links, so that tools can write beside the packages. @param {string} from @param {string} to */
  layer(from, to) {
    fs.mkdirSync(to, { recursive: true });
    for (const name of fs.existsSync(from) ? fs.readdirSync(from) : []) {
      const [source, copy] = [real(`${from}/${name}`), `${to}/${name}`];
      if (name.startsWith("@")) this.layer(source, copy);
      else if (this.changed.get(source) === "") this.copyPackage(source, copy);
      else if (!CACHES.test(name)) fs.symlinkSync(this.changed.get(source) ?? this.inView(source), copy);
    }
  }

  /** @param {string} source @param {string} copy */
  copyPackage(source, copy) {
    this.changed.set(source, copy);
    this.copy(source, copy);
    // In a store, a package's dependencies lie beside it.
    const beside = source.slice(0, source.lastIndexOf("/node_modules/"));
    if (!fs.existsSync(`${copy}/node_modules`)) fs.symlinkSync(`${beside}/node_modules`, `${copy}/node_modules`);
  }

  listing() {
    /** @type {Map<string, number>} */
    const found = new Map();
    const folders = [this.root];
    for (const folder of folders) {
      for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
        const file = `${folder}/${entry.name}`;
        if (entry.name === "node_modules") continue;
        if (entry.isDirectory()) folders.push(file);
        found.set(file, entry.isFile() ? fs.lstatSync(file).mtimeMs : 0);
      }
    }
    return found;
  }

  /** What the folder holds now is what `putBack` returns to. */
  keep() {
    this.kept = this.listing();
  }

  /** Removes the files that tests left, and restores the project's own. */
  putBack() {
    const now = this.listing();
    for (const file of now.keys()) if (!this.kept.has(file)) fs.rmSync(file, { recursive: true, force: true });
    for (const [file, time] of this.kept) {
      const name = path.relative(this.root, file);
      const source = `${this.snapshot}/${name}`;
      if (now.get(file) === time || !time || !(name in this.overlay || fs.existsSync(source))) continue;
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.rmSync(file, { force: true });
      fs.writeFileSync(file, this.overlay[name] ?? fs.readFileSync(source));
      this.kept.set(file, fs.lstatSync(file).mtimeMs);
    }
  }
}

module.exports = { View };
