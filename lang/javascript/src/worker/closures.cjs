// Looks into closures, which only the inspector can.
"use strict";

const HOLDER = "__ecgClosures";

/** The functions in the scopes around these. None where Node has no inspector. @param {Function[]} functions */
function captured(functions) {
  if (!process.features.inspector) return [];
  const session = new (require("node:inspector").Session)();
  /** A session in its own thread answers at once. @param {string} method @param {object} request @returns {any} */
  const post = (method, request) => {
    let answer;
    session.post(method, request, (_error, result) => (answer = result));
    return answer;
  };
  /** @type {{ functions: Function[], scopes: { description: string, object: object }[] }} */
  const holder = { functions, scopes: [] };
  Reflect.set(globalThis, HOLDER, holder);
  session.connect();
  try {
    for (const at of functions.keys()) {
      const objectId = post("Runtime.evaluate", { expression: `${HOLDER}.functions[${at}]` })?.result.objectId;
      /** @type {any[]} */
      const inner = post("Runtime.getProperties", { objectId, ownProperties: true })?.internalProperties ?? [];
      const scopes = inner.find((it) => it.name === "[[Scopes]]")?.value.objectId;
      const functionDeclaration = `function () { ${HOLDER}.scopes.push(...Object.values(this)); }`;
      if (scopes) post("Runtime.callFunctionOn", { objectId: scopes, functionDeclaration });
    }
  } finally {
    session.disconnect();
    Reflect.deleteProperty(globalThis, HOLDER);
  }
  const local = holder.scopes.filter((scope) => scope.description !== "Global");
  const variables = local.flatMap((scope) => Object.values(Object.getOwnPropertyDescriptors(scope.object)));
  return [...new Set(variables.map((it) => it.value).filter((it) => typeof it === "function"))];
}

module.exports = { captured };
