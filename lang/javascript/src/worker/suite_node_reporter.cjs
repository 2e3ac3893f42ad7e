// A reporter for node:test that hands its events to suite_node.cjs, in the same process.
"use strict";
const { Transform } = require("node:stream");

/** @type {Transform & {listener: (event: any) => void}} */
const reporter = Object.assign(
  new Transform({
    writableObjectMode: true,
    transform(event, _, done) {
      reporter.listener(event);
      done();
    },
  }),
  { listener: /** @type {(event: any) => void} */ (() => {}) },
);

module.exports = reporter;
