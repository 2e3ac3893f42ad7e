// Why a module cannot be imported, and what to try.
"use strict";

const effects = require("./effects.cjs");

const PAGE = "window|document|navigator|self|location|\\w+Storage|customElements|matchMedia|requestAnimationFrame";
const BROWSER = new RegExp(`^(${PAGE}|XMLHttpRequest|\\w*Element|\\w+Observer|Image) is not defined`);
const MISSING = ["MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND"];

/** A failure of loading itself, and not of the code that was loaded. */
class Obstacle extends Error {
  /** @param {"missing" | "syntax" | "name" | "waits"} kind @param {string} about @param {string} message */
  constructor(kind, about, message) {
    super(message);
    this.kind = kind;
    this.about = about;
    // Code that tries for an optional package looks at this.
    if (kind === "missing") this.code = MISSING[0];
  }
}

/** @param {any} error @returns {[string, string]} */
function explain(error) {
  const whole = effects.relative(String(error?.message ?? error));
  const message = whole.split("\n")[0].slice(0, 300);
  const browser = error instanceof ReferenceError && BROWSER.exec(message);
  if (browser) {
    return [
      `it needs a browser: it uses \`${browser[1]}\` on import`,
      "move the logic to a module that does not use the page on import",
    ];
  }
  if (error instanceof effects.ProcessExit) {
    return [
      "it ends the process on import",
      "run that code only when the file is the program, as in `if (require.main === module)`",
    ];
  }
  if (
    error?.code === "ERR_DLOPEN_FAILED" ||
    error?.code === "ERR_DLOPEN_DISABLED" ||
    /\.node\b|native build|bindings file/.test(whole)
  ) {
    return [
      `it needs a native add-on that does not load: ${message}`,
      "build it for this Node on Linux with `npm rebuild`",
    ];
  }
  if (MISSING.includes(error?.code)) {
    const name = error.about ?? /'([^']+)'/.exec(message)?.[1] ?? "";
    const [, reason, advice] = /^(.* not installed): (.*)$/.exec(message) ?? [];
    if (advice) return [reason, advice];
    const hint = /^[./]/.test(name)
      ? "check the path, or build the project if that file is generated"
      : "install it, as with `npm install`, or name the folder that holds node_modules with `--env`";
    return [message.includes(name) ? message : `cannot find ${name}: ${message}`, hint];
  }
  if (error?.kind === "syntax") return [`it does not compile: ${message}`, "mend that file"];
  if (error?.kind === "waits") return [message, "move the wait into a function"];
  const refused = effects.seen.find(
    (it) => typeof it === "object" && ("Network" in it || "Program" in it || "Write" in it),
  );
  if (refused) {
    const [[kind, detail]] = Object.entries(refused);
    const deed = { Network: "uses the network", Program: "starts a program", Write: "writes a file" }[kind];
    return [`it ${deed} on import (${detail}), which the sandbox refuses`, "move that into a function"];
  }
  const unset = effects.seen.flatMap((it) =>
    typeof it === "object" && it.Variable?.[1] === null ? [it.Variable[0]] : [],
  );
  const variable = unset.find((name) => whole.includes(name));
  if (variable)
    return [
      `it needs the variable ${variable} on import`,
      "give it a stand-in value in .env.example, or under `variables` in ecg.ron",
    ];
  const place = /^(\/.*:\d+)\n|\(?(\/[^\s()]+:\d+):\d+/.exec(String(error?.stack))?.slice(1).find(Boolean);
  const where = place ? ` (${effects.relative(place).replace(/:\d+$/, "")})` : "";
  const what = error instanceof Error ? `${error.name}: ${message}` : message;
  return [
    `importing it fails with ${what}${where}`,
    "check that it can be imported by itself, without a test's set-up",
  ];
}

/** @param {unknown} cause */
function blocked(cause) {
  const [reason, hint] = effects.unwatched(() => explain(cause));
  return Object.assign(new Error(reason, { cause }), { reason, hint });
}

module.exports = { Obstacle, blocked };
