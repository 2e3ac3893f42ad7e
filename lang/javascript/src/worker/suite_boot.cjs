// The first program of a suite's worker. It writes the others where no runner transforms or collects them.
"use strict";
const fs = require("node:fs");

/** @param {number} size */
function read(size) {
  const bytes = Buffer.alloc(size);
  for (let at = 0, got; at < size; at += got) if (!(got = fs.readSync(0, bytes, at, size - at, null))) process.exit(1);
  return bytes;
}

const { files, settings } = JSON.parse(read(read(4).readUInt32LE()).toString());
const folder = `${fs.realpathSync(String(process.env.HOME))}/.ecg/node_modules/ecg-worker`;
fs.mkdirSync(folder, { recursive: true });
for (const name in files) fs.writeFileSync(`${folder}/${name}`, files[name]);
require(`${folder}/suite.cjs`).host(settings);
