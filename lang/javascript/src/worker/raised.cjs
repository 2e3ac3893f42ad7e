// What was thrown, from where, and whether on purpose. failure.rs reads this against the source.
"use strict";

const fs = require("node:fs");
const { fileURLToPath } = require("node:url");
const { isNativeError } = require("node:util").types;
const effects = require("./effects.cjs");
const loader = require("./loader.cjs");

/** The only classes that the engine throws. */
const ENGINES = new Set([TypeError, RangeError, ReferenceError, SyntaxError, URIError].map((kind) => kind.prototype));
/** How it words them. */
const WORDING = new RegExp(
  [
    "^Cannot (read|set|destructure|convert|use|assign|add|delete|define|redefine|create|mix|access|perform|write|freeze)",
    "is not (a function|a constructor|(async )?iterable|defined|an object|extensible|a symbol|a valid|callable|a typed array|a Date object)",
    "^Invalid (array|string|typed array|count|code point|time|regular expression|flags|value used|property descriptor|language tag|DataView|currency)",
    "^(Maximum call stack|Reduce of empty|Assignment to constant|Division by zero|URI malformed|Maximum BigInt|Exponent must|Do not know how)",
    "^(Converting circular|Right-hand side of|Class (constructor|extends)|Must call super|Iterator (value|result)|Spread syntax|Object prototype may)",
    "^(Found non-callable|Unexpected (token|end|number|string|non-white)|Array buffer allocation|Incorrect locale|Method |Constructor \\w+ requires|Receiver must)",
    "called on (null|non-object|incompatible)|argument must be between|cannot be converted to a BigInt|in JSON|is not valid JSON|maximum size exceeded",
    "outside the bounds|^Cyclic __proto__|^Immutable prototype|^Generator is already|^Chaining cycle|^'caller', 'callee'|^BigInts have no",
  ].join("|"),
);
const MAKES_AN_ERROR = /^(new\s+)?[\w$.]*(Error|Exception)[\w$]*\s*\(/;
const FRAME = /^ {4}at (?:async )?(?:(.*?) \()?(?:(.+?):(\d+):(\d+)|<anonymous>|native|index \d+)\)?$/;

/** @typedef {{ file: string, line: number, column: number, name: string }} Call */

/** Innermost first, down to the worker's own. A built-in function has no file. @param {unknown} error */
function calls(error) {
  const stack = Object(error) === error ? Reflect.get(Object(error), "stack") : undefined;
  /** @type {Call[]} */
  const found = [];
  for (const text of typeof stack === "string" ? stack.split("\n") : []) {
    const [whole, name = "", place = "", line, column] = FRAME.exec(text) ?? [];
    const file = place.startsWith("file:") ? fileURLToPath(place) : place;
    if (whole && !file.startsWith("ecg:")) found.push({ file, line: Number(line ?? 0), column: Number(column ?? 0), name });
  }
  return found;
}

/** @type {Map<string | object, string[]>} */
const texts = new Map();

/** The code from where a call stood to the end of its line, in short. @param {Call} call */
function codeAt({ file, line, column }) {
  /** @type {any} */
  const compiled = loader.compiled(file);
  const key = compiled ?? file;
  if (!texts.has(key)) {
    const isThere = !compiled && file.startsWith("/") && fs.existsSync(file);
    const text = compiled?.text ?? compiled?.code ?? (isThere ? fs.readFileSync(file, "utf8") : "");
    texts.set(key, text.split(/\r\n|[\n\r\u2028\u2029]/));
  }
  return texts.get(key)?.[line - 1]?.slice(column - 1, column + 80) ?? "";
}

/** Whether code made this error, and not the engine. @param {any} error @param {Call[]} [stack] */
function isDeliberate(error, stack) {
  if (!isNativeError(error) || !ENGINES.has(Object.getPrototypeOf(error)) || "code" in error) return true;
  return effects.unwatched(() => {
    const [top] = stack ?? calls(error);
    if (top && !top.file && !/Error|Reflect\.construct/.test(top.name)) return false;
    return !WORDING.test(error.message) || (top !== undefined && MAKES_AN_ERROR.test(codeAt(top)));
  });
}

/** Whether a `throw` of the project's own turned the case away. @param {any} error */
function isRefusal(error) {
  const stack = effects.unwatched(() => calls(error));
  return isDeliberate(error, stack) && (stack.length === 0 || loader.compiled(stack[0].file) !== null);
}

/** As (file, line of the user's source, function), outermost first. @param {Call[]} stack */
function placed(stack) {
  return stack.map(({ file, line, name }) => [file, loader.compiled(file)?.lines?.[line - 1] ?? line, wellFormed(name)]).reverse();
}

/** @param {string} text */
const wellFormed = (text) => text.replace(/\p{Surrogate}/gu, "\uFFFD");

/** The frames of an error, for `failure::frames`. @param {unknown} error */
const frames = (error) => placed(effects.unwatched(() => calls(error)));

/** @param {any} error @returns {Function[]} */
function classes(error) {
  const found = [];
  for (let at = Object.getPrototypeOf(Object(error)); at; at = Object.getPrototypeOf(at)) {
    const kind = Object.getOwnPropertyDescriptor(at, "constructor")?.value;
    if (typeof kind === "function" && (kind !== Object || found.length === 0)) found.push(kind);
  }
  return found;
}

/** The nearest class of an error that a test can import. @param {unknown} error */
const classOf = (error) => classes(error).map(loader.symbolOf).find(Boolean) ?? "globalThis:Object";

/** In the serde form of `failure::Raised`. @param {any} error */
function describe(error) {
  return effects.unwatched(() => {
    const stack = calls(error);
    const message = Object(error) === error ? error.message : String(error);
    return {
      class: classOf(error),
      lineage: classes(error).map((kind) => wellFormed(String(kind.name))),
      message: typeof message === "string" ? wellFormed(effects.relative(message).slice(0, 500)) : "",
      code: typeof error?.code === "string" ? wellFormed(error.code) : null,
      frames: placed(stack),
      on_purpose: isDeliberate(error, stack),
    };
  });
}

module.exports = { describe, frames, classOf, isDeliberate, isRefusal };
