// Describes a value in the serde form of `Value`, through its public interface only.
"use strict";

const { types } = require("node:util");
const effects = require("./effects.cjs");
const loader = require("./loader.cjs");
const { OutOfFuel } = require("./probes.cjs");
const { state } = require("./state.cjs");
const { MOST_ITEMS, Drained } = require("./steps.cjs");

const [MOST_VALUES, MOST_TEXT, DEEPEST, DEEPEST_OBJECT] = [600, 20_000, 10, 6];
const BIGGEST = 2n ** 4000n;
/** Everything; blurred where an assertion cannot tell values apart, for digests; or objects by their class alone. */
const [FULL, ROUNDED, OUTLINE] = [0, 1, 2];
/** Stands among an object's ancestors if it also is, or passes for, a built-in value. See `Object::is_data`. */
const DATA = ":data";
const UNDEFINED = { Named: "globalThis:undefined" };
// Half a surrogate pair, or the text of an instrumented function.
const UNSTEADY = /\p{Surrogate}|__ecg/u;
const PUBLIC = /^[A-Za-z][\w$]*(?<!_)$/;
const { getPrototypeOf, keys } = Object;

/** @param {string} path @param {unknown[]} values */
function make(path, ...values) {
  return { Make: { action: { Call: `globalThis:${path}` }, arguments: values.map((value) => ({ value })) } };
}

/** A class that no module exports passes for one of the loaded module's. @param {Function} maker */
function symbolOf(maker) {
  return loader.symbolOf(maker) ?? `${state.module}:${/^[\w$]+$/.test(maker.name) ? maker.name : "Object"}`;
}

/** Another file's exports may be private to its package. @param {Function} maker */
function isImportable(maker) {
  const symbol = loader.symbolOf(maker) ?? "";
  return symbol.startsWith(`${state.module}:`) || symbol.startsWith("globalThis:");
}

/** @typedef {{ class: string, public: boolean, ancestors: string[] }} Header */
/** @typedef {{ header: Header, getters: string[], hidden: Set<string>, hasText: boolean }} Kind */
/** @type {WeakMap<object, Kind>} */
const kinds = new WeakMap();
/** @type {Kind} */
const BARE = {
  header: { class: "globalThis:Object", public: false, ancestors: [DATA] },
  getters: [],
  hidden: new Set(),
  hasText: false,
};

/** What all instances share: their header, and the members that their class gives them. @param {object} value */
function kindOf(value) {
  const first = getPrototypeOf(value);
  let kind = first ? kinds.get(first) : BARE;
  if (kind) return kind;
  /** @type {Function[]} */
  const classes = [];
  const getters = new Set();
  let hasText = first === URL.prototype || first === URLSearchParams.prototype;
  for (let parent = first; parent && classes.length < 20; parent = getPrototypeOf(parent)) {
    const members = Object.getOwnPropertyDescriptors(parent);
    const maker = Object.hasOwn(members, "constructor") ? members["constructor"].value : undefined;
    if (typeof maker === "function") classes.push(maker);
    if (typeof maker === "function" && symbolOf(maker).startsWith("globalThis:")) continue;
    hasText ||= Object.hasOwn(members, "toString");
    for (const name of keys(members)) if (members[name].get && PUBLIC.test(name)) getters.add(name);
  }
  const [own = Object, ...rest] = classes;
  const ancestors = rest.filter((maker) => maker !== Object).map((maker) => symbolOf(maker));
  const isData = own === Object || Array.isArray(value) || ArrayBuffer.isView(value) || types.isBoxedPrimitive(value);
  if (isData || types.isMap(value) || types.isSet(value)) ancestors.push(DATA);
  const header = { class: symbolOf(own), public: own !== Object && isImportable(own), ancestors };
  kinds.set(first, (kind = { header, getters: [...getters], hidden: loader.privateMembers(classes), hasText }));
  return kind;
}

/** An object of which nothing is asserted. @param {any} value */
function opaque(value) {
  const isObject = typeof value === "object" || typeof value === "function";
  const name = isObject ? kindOf(value).header.class : `globalThis:${value.constructor.name}`;
  return { Object: { class: name, ancestors: [DATA] } };
}

/** @param {Iterable<unknown>} source */
function bounded(source) {
  const items = [];
  for (const item of source) if (items.push(item) > MOST_ITEMS) throw new RangeError("too many items");
  return items;
}

/** @param {any} value @param {Kind} kind @returns {Generator<[unknown, () => unknown]>} */
function* readers(value, { getters, hidden, hasText }) {
  // An error's wording is not behaviour to pin.
  if (value instanceof Error || value instanceof Promise) return;
  if (Symbol.iterator in value && typeof value.next !== "function") yield ["Items", () => bounded(value)];
  if (hasText) yield ["Text", () => String(value)];
  if (ArrayBuffer.isView(value)) return;
  for (const name of new Set([...keys(value), ...getters])) {
    if (hidden.has(name)) continue;
    if (PUBLIC.test(name)) yield [{ Attribute: name }, () => value[name]];
    else if (!getPrototypeOf(value) && !UNSTEADY.test(name)) yield [{ Key: { Text: name } }, () => value[name]];
  }
}

class Describer {
  left = MOST_VALUES;
  /** @type {object[]} */
  open = [];

  /** @param {number} detail */
  constructor(detail) {
    this.detail = detail;
  }

  /** @param {any} value @returns {any} */
  value(value) {
    this.left--;
    switch (typeof value) {
      case "string":
        if (value.length > MOST_TEXT || UNSTEADY.test(value)) break;
        if (value.includes("/") && effects.privatePaths.some((path) => value.includes(path))) break;
        return { Text: value };
      case "number":
        if (Number.isSafeInteger(value) && (this.detail === ROUNDED || !Object.is(value, -0))) return { Int: value };
        return { Float: this.detail === ROUNDED ? value.toPrecision(5) : value === 0 ? "-0" : String(value) };
      case "boolean":
        return { Bool: value };
      case "undefined":
        return UNDEFINED;
      case "bigint":
        if (value > BIGGEST || value < -BIGGEST) break;
        return make("BigInt", { Text: String(value) });
      case "function":
        if (isImportable(value)) return { Named: symbolOf(value) };
        return { Object: { class: "globalThis:Function", callable: true } };
      case "object": {
        if (value === null) return "Null";
        if (this.left <= 0 || this.open.length >= DEEPEST || this.open.includes(value)) break;
        const depth = this.open.push(value);
        try {
          return this.compound(value) ?? opaque(value);
        } catch (error) {
          if (error instanceof OutOfFuel) throw error;
          return { Object: BARE.header };
        } finally {
          this.open.length = depth - 1;
        }
      }
    }
    return opaque(value);
  }

  /** @param {Iterable<unknown>} items */
  all(items) {
    return Array.from(items, (item) => this.value(item));
  }

  /** What a literal or a call of a built-in could equal, or nothing. @param {any} value */
  spelled(value) {
    const parent = getPrototypeOf(value);
    if (parent === Object.prototype || parent === Array.prototype) {
      const own = keys(value);
      if (Object.getOwnPropertySymbols(value).some((key) => ({}).propertyIsEnumerable.call(value, key))) return;
      if (parent === Object.prototype) {
        if (Symbol.toStringTag in value || types.isArgumentsObject(value)) return;
        return { Map: own.map((key) => [this.value(key), this.value(value[key])]) };
      }
      const isDense = own.length === value.length && (!own.length || own[own.length - 1] === `${own.length - 1}`);
      return isDense && Array.isArray(value) ? { List: this.all(value) } : undefined;
    }
    if (parent === Buffer.prototype || parent === Uint8Array.prototype) return { Bytes: Array.from(value) };
    if (parent === RegExp.prototype) return make("RegExp.new", this.value(value.source), this.value(value.flags));
    if (parent === Date.prototype) return make("Date.new", this.value(value.toJSON() ?? NaN));
    if (parent === Map.prototype) return make("Map.new", { List: this.all(value) });
    if (parent === Set.prototype) return { Set: this.all(value) };
    const name = types.isTypedArray(value) && value[Symbol.toStringTag];
    const isExact = name && parent === /** @type {any} */ (globalThis)[name].prototype;
    return isExact ? make(`${name}.new`, { List: this.all(/** @type {any} */ (value)) }) : undefined;
  }

  /** @param {any} value */
  compound(value) {
    if (value instanceof Drained) {
      const goesOn = value.items.length > MOST_ITEMS;
      const view = [goesOn ? { First: 5 } : "Drain", this.value(goesOn ? value.items.slice(0, 5) : value.items)];
      return { Object: { ...kindOf(value.source).header, public: false, views: [view] } };
    }
    const isList = Array.isArray(value) || types.isTypedArray(value);
    const size = isList ? value.length : types.isMap(value) || types.isSet(value) ? value.size : keys(value).length;
    if (size > (value instanceof Uint8Array ? MOST_TEXT : this.left)) return undefined;
    const spelled = this.spelled(value);
    if (spelled) return spelled;
    const kind = kindOf(value);
    const isShown = this.detail !== OUTLINE && this.open.length <= DEEPEST_OBJECT;
    return { Object: { ...kind.header, views: isShown ? this.views(value, kind) : [] } };
  }

  /** @param {object} value @param {Kind} kind */
  views(value, kind) {
    const views = [];
    for (const [access, read] of readers(value, kind)) {
      if (this.left <= 0) break;
      const noted = effects.seen.length;
      let view;
      try {
        view = read();
      } catch (error) {
        if (error instanceof OutOfFuel) throw error;
        view = value;
      }
      // A view that reads the clock or does anything else is no safe thing to assert.
      if (effects.seen.length > noted) effects.seen.length = noted;
      else if (view !== value && typeof view !== "function") views.push([access, this.value(view)]);
    }
    return views;
  }
}

/** @param {unknown} value */
function describe(value, detail = FULL) {
  return new Describer(detail).value(value);
}

/** @param {unknown} value */
const isScalar = (value) => value === null || (typeof value !== "object" && typeof value !== "function");

/** A description, if it is cheap and runs none of the project's code. @param {any} value */
function small(value) {
  if (typeof value === "function" || types.isProxy(value) || (typeof value === "string" && value.length > 2000)) return;
  if (!isScalar(value) && !types.isDate(value)) {
    const isData = Array.isArray(value) ? value.length <= 8 : getPrototypeOf(value) === Object.prototype;
    const members = isData ? Object.values(Object.getOwnPropertyDescriptors(value)) : undefined;
    if (!members || members.length > 9 || members.some((it) => it.get || !isScalar(it.value))) return;
  }
  const described = describe(value);
  return described.Object ? undefined : described;
}

module.exports = { FULL, OUTLINE, ROUNDED, describe, isScalar, opaque, small, symbolOf };
