// Jest takes its `runtime` from a file of its own.
"use strict";
module.exports = require("./suite_jest.cjs").Runtime;
