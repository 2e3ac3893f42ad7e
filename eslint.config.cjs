// scripts/test installs what this needs, and names its folder in NODE_PATH.
"use strict";

const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", "**/examples/", "**/fixtures/", "lang/javascript/tests/"] },
  configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }] },
  },
  { files: ["lang/javascript/**/*.js"], languageOptions: { sourceType: "script" } },
  { files: ["src/page/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
