// Frames between the host and whichever of the runner's processes holds the tests. Reading blocks, so nothing that a
// test left behind runs in between.
"use strict";
const { readSync, writeSync } = require("node:fs");

/** After the standard three, and the one that a runner uses to talk to its own children. */
const CHANNEL = 4;
const { parse, stringify } = JSON;
const exit = process.exit.bind(process);

/** @param {unknown} message */
function frame(message) {
  const bytes = Buffer.from(`    ${stringify(message)}`);
  bytes.writeUInt32LE(bytes.length - 4);
  return bytes;
}

/** @param {unknown} message */
function send(message) {
  const bytes = frame(message);
  for (let at = 0; at < bytes.length; ) at += writeSync(CHANNEL, bytes, at);
}

/** @param {number} size */
function read(size) {
  const bytes = Buffer.allocUnsafe(size);
  for (let at = 0, got; at < size; at += got) if (!(got = readSync(CHANNEL, bytes, at, size - at, null))) exit(0);
  return bytes;
}

/** @returns {any} */
const receive = () => parse(read(read(4).readUInt32LE()).toString());

/** Calls `take` with each whole frame of a stream. @param {NodeJS.ReadableStream} stream @param {(frame: Buffer) => void} take */
function onFrames(stream, take) {
  let rest = Buffer.alloc(0);
  stream.on("data", (bytes) => {
    rest = Buffer.concat([rest, bytes]);
    for (let end; rest.length >= 4 && rest.length >= (end = 4 + rest.readUInt32LE()); rest = rest.subarray(end)) {
      take(rest.subarray(0, end));
    }
  });
}

module.exports = { CHANNEL, frame, send, receive, onFrames };
