// A reporter for node:test that hands its events to suite_node.cjs, in the same process.
"use strict";
const { Transform } = require("node:stream");

const reporter = Object.assign(
  new Transform({
    writableObjectMode: true,
    transform(event, _, done) {
      reporter.listener(event);
      done();
    },
  }),
  { /** @type {(event: any) => void} */ listener: () => {} },
);

module.exports = reporter;
