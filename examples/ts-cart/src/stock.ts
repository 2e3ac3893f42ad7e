/** Reserves items at the warehouse, which answers after a moment. */
export function reserve(quantity: number, inStock: number): Promise<number> {
  return new Promise((resolve, reject) => {
    setTimeout(() => {
      if (quantity < inStock) resolve(inStock - quantity);
      else if (quantity > inStock) reject(new RangeError("not enough in stock"));
    }, 50);
  });
}
