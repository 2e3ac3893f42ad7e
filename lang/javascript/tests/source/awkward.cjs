// Code that is easy to break by splicing. It prints what it computes.
const out = []
function strict() { 'use strict'
  return this === undefined }
function sloppy() { return this === undefined }
out.push(strict(), sloppy())

function asi(a, b) {
  let c = a
  a < b ? c++ : c--
  c = a || b++
  ;[c] = [c + 1]
  const f = () => {}
  !a && f()
  if (a) c += 2
  else c -= 2
  do c *= 2; while (c > 0 && c < 50) return c
}
out.push(asi(1, 2), asi(0, 3))

function labels(rows) {
  let sum = 0
  outer: for (const row of rows) inner: for (const at in row) {
    if (row[at] === 0) continue outer
    if (row[at] < 0) break outer
    if (row[at] === 7) continue
    if (row[at] === 9) break
    block: { if (at > 1) break block; sum += row[at] }
  }
  for (;;) if (sum++ > 3) break
  for (var i = ('a' in rows) && 1; i < 2; i++);
  return sum + i
}
out.push(labels([[1, 7, 2, 9, 3], [4, 0, 5], [-1], [6]]))

const arrow = (a = 1, { b = 'x', ...rest } = {}, f = () => {}) => ({ a, b, rest, name: f.name })
let later; later ||= function () {}
out.push(arrow(), arrow(2, { b: 3, c: 4 }), arrow.name, arrow.length, later.name)

class Base { constructor(n) { this.n = n ?? 5 } size() { return this.n } }
class Box extends Base {
  static limit = 3
  static { Box.made = Box.limit * 2 }
  #secret = this.n > 2 ? 'big' : 'small'
  method = () => this.#secret
  0 = 1
  'quoted' = 2;
  [1 + 1] = 3
  constructor(n) { super(n); this.n += 1 }
  get reads() { out.push('read'); return this }
  size() { return super.size?.() + (#secret in this ? 1 : 0) }
  *items() { for (let i = 0; i < this.n; i++) yield i % 2 && (yield -i) }
}
function receivers(box, none) {
  box.reads.n += 1
  return [box.reads.size(), box?.size(), (box?.size)(), box.size?.(), none?.a.b.includes('x'), none?.[1]?.(), none?.(),
    delete none?.a, box.method.name, box.method(), [...box.items()], new box.constructor(1).n, typeof missing,
    typeof missing === 'undefined', typeof none?.a, Box.made, box[0], box[2], box.size`tag`]
}
out.push(receivers(new Box(3)))

function minified(a,b){switch(typeof a){case"string":case"number":a=a+-b}switch(a){case 1:return!0;case-1:b=b- -a;case 2:}return!b?void 0:a&b|a^b<<1>>>1||1..toFixed(1)}
out.push(minified(2, 1), minified(0, 1), minified(3, 1), minified(5, 0), minified(true, 3))

function operands(a, b) {
  const order = []
  const seen = (n) => ({ valueOf() { order.push(n); return n } })
  const c = (a) /* ) + */ + // -
    (b)
  return [seen(1) > seen(2), seen(3) - seen(4), order, c, (a, b) * 2, a && b || c && !a, (a ?? b) || c, `${a < b}\
`, 2n * 3n + '', /a/y.test('ab'), 'a,b'.split(',').indexOf('b'), Math.min(a, b), eval('a'), [a] instanceof Array]
}
out.push(operands(1, 2), operands(0, null))

function errors(n) {
  try {
    if (n > 1) throw new RangeError('too big: ' + n)
    else if (n) throw n
    return new Error().stack.split('\n')[1].split(':').at(-2)
  } catch (error) { return error.name } finally { out.push('done') }
}
out.push(errors(2), errors(1), errors(0))

;(function (root, factory) { typeof exports === 'object' ? factory(root) : 0 })(out, function (into) {
  var RATE = 2
  function Old(n) { this.n = n }
  Old.prototype.scale = function () { return [1].map(function (it) { return it * RATE }) }
  into.push(new Old(1).scale(), Old.prototype.scale.name)
})
;(async () => { const wait = async (n) => await n + 1; out.push(await wait(1)); console.log(JSON.stringify(out)) })()
