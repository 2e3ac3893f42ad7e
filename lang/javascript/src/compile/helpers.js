/* exported __ecgHelpers */
// What compiled decorators call, as TypeScript has it. A function, so that it can follow the code that uses it.
function __ecgHelpers() {
  return {
    /** @param {Function[]} decorators @param {object} target @param {PropertyKey} key @param {PropertyDescriptor | null} descriptor */
    decorate(decorators, target, key, descriptor) {
      const count = arguments.length;
      /** @type {any} */
      let result = count < 3 ? target : descriptor === null ? Object.getOwnPropertyDescriptor(target, key) : descriptor;
      for (const decorator of decorators.filter(Boolean).reverse()) {
        const given = count < 3 ? [result] : count > 3 ? [target, key, result] : [target, key];
        result = decorator(...given) || result;
      }
      if (count > 3 && result) Object.defineProperty(target, key, result);
      return result;
    },
    /** @type {(index: number, decorator: Function) => (target: object, key: PropertyKey) => void} */
    decorateParam: (index, decorator) => (target, key) => void decorator(target, key, index),
    /** @type {(key: string, value: unknown) => unknown} */
    decorateMetadata: (key, value) => /** @type {{ metadata?: Function }} */ (Reflect).metadata?.(key, value),
    /** @type {(target: object, key: PropertyKey, value: unknown) => object} */
    defineProperty: (target, key, value) =>
      Object.defineProperty(target, key, { value, enumerable: true, configurable: true, writable: true }),
  };
}
