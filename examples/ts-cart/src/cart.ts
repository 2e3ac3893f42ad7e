export interface Line {
  sku: string;
  cents: number;
  quantity: number;
}

export type Shipping = "standard" | "express" | "pickup";

export function subtotal(lines: Line[]): number {
  return lines.reduce((sum, line) => sum + line.cents * line.quantity, 0);
}

export function shippingCents(lines: Line[], shipping: Shipping): number {
  if (shipping === "pickup") return 0;
  if (shipping === "express") return 1200;
  return subtotal(lines) >= 5000 ? 0 : 450;
}

export function dearest(lines: Line[]): string {
  return lines.reduce((best, line) => (line.cents > best.cents ? line : best)).sku;
}

export function greeting(name: string): string {
  const [first, last] = name.split(" ");
  if (name.includes(",")) return `Dear ${last} ${first.replace(",", "")}`;
  return `Dear ${first}`;
}
