// Frames to and from ecg, on descriptors that the target's stdin and stdout do not reach. link.rs is the other end.
"use strict";

const { readSync, writeSync } = require("node:fs");
const { workerData } = require("node:worker_threads");

const { parse, stringify } = JSON;
const { incoming, outgoing, settings } = workerData;
const exit = process.exit.bind(process);

/**
 * Shared with the main thread, which watches for a stuck case and names it after a death.
 * @type {Int32Array}
 */
const progress = workerData.progress;
const [CASE, BEAT, DEADLINE] = [0, 1, 2];
// Half a surrogate pair is no text to ecg.
const ESCAPES = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;
let inbox = Buffer.allocUnsafeSlow(1 << 16);

/** @param {number} size */
function fill(size) {
  if (size > inbox.length) inbox = Buffer.allocUnsafeSlow(2 * size);
  for (let at = 0; at < size; ) {
    const count = readSync(incoming, inbox, at, size - at, null);
    if (!count) {
      progress[BEAT] = 0;
      exit(0);
    }
    at += count;
  }
}

/** @returns {any} */
function receive() {
  fill(4);
  const size = inbox.readUInt32LE();
  fill(size);
  return parse(inbox.toString("utf8", 0, size));
}

/**
 * @param {string} kind
 * @param {unknown} body
 */
function send(kind, body) {
  let text = stringify(body ?? null);
  if (text.includes("\\ud")) text = text.replace(ESCAPES, (found) => (found.length > 2 ? "\\ufffd" : found));
  const frame = Buffer.from(`size{"${kind}":${text}}`);
  frame.writeUInt32LE(frame.length - 4);
  const deadline = progress[DEADLINE];
  progress[DEADLINE] = 0;
  for (let at = 0; at < frame.length; ) at += writeSync(outgoing, frame, at);
  progress[DEADLINE] = deadline;
}

/** Ends this thread, so that ecg sends the request again to the next. */
function retire() {
  progress[CASE] = -1;
  exit(0);
}

/** Starts the deadline again. */
function beat() {
  progress[BEAT] = (progress[BEAT] % 0x3fffffff) + 1;
}

/**
 * Asks ecg, in the middle of a request, and waits for the answer. No deadline runs meanwhile.
 * @param {unknown} question
 * @returns {any}
 */
function ask(question) {
  const deadline = progress[DEADLINE];
  progress[DEADLINE] = 0;
  send("Asks", question);
  const answer = receive();
  beat();
  progress[DEADLINE] = deadline;
  return answer;
}

module.exports = { CASE, DEADLINE, ask, beat, progress, receive, retire, send, settings };
