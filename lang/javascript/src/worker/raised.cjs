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
    "^Cannot (read|set|destructure|convert|use|assign|add|delete|define|redefine|create|mix|access|perform|write)",
    "is not (a function|a constructor|(async )?iterable|defined|an object|extensible|a symbol|callable|valid JSON)",
    "^Invalid (array|string|typed array|count|code point|time|regular expression|flags|value used|property descr)",
    "^(Reduce of empty|Assignment to constant|Division by zero|URI malformed|Maximum BigInt|Exponent must)",
    "^(Converting circular|Right-hand side of|Class (constructor|extends)|Must call super|Iterator (value|result))",
    "^(Found non-callable|Spread syntax|Array buffer allocation|Constructor \\w+ requires|Receiver must)",
    "^(Cyclic __proto__|Immutable prototype|Generator is already|Chaining cycle|'caller', 'callee'|BigInts have no)",
    "called on (null|non-object|incompatible)|cannot be converted to a BigInt|maximum size exceeded",
  ].join("|"),
);
/** All that it throws at a `new`. */
const AT_NEW = /is not (a constructor|defined)$|^Invalid (typed )?array length|^Array buffer|before initialization$/;
/** A built-in function that only calls back is innermost if the callback cut its own frame from the stack. */
const CALLS_BACK = /Error|Reflect\.|\.(forEach|map|filter|every|some|find|reduce|from)$/;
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
    if (whole && !file.startsWith("ecg:"))
      found.push({ file, line: Number(line ?? 0), column: Number(column ?? 0), name });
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
  if (error.message === "Maximum call stack size exceeded") return false;
  return effects.unwatched(() => {
    const [top] = stack ?? calls(error);
    if (top && !top.file && !CALLS_BACK.test(top.name)) return false;
    if (!WORDING.test(error.message)) return true;
    const code = top ? codeAt(top) : "";
    return MAKES_AN_ERROR.test(code) || (/^new\s/.test(code) && !AT_NEW.test(error.message));
  });
}

/** Whether a `throw` of the project's own turned the case away. @param {any} error */
function isRefusal(error) {
  const stack = effects.unwatched(() => calls(error));
  return isDeliberate(error, stack) && (stack.length === 0 || loader.compiled(stack[0].file) !== null);
}

/** As (file, line of the user's source, function), outermost first. @param {Call[]} stack */
function placed(stack) {
  return stack
    .map(({ file, line, name }) => [file, loader.compiled(file)?.lines?.[line - 1] ?? line, wellFormed(name)])
    .reverse();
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
