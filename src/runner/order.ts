/**
 * The order of the variants in one round. Every second round reverses the one before, so that over each pair all
 * variants have the same mean position and a steady drift cancels; each pair starts one variant further on.
 */
export function orderOf(variants: number, round: number): number[] {
  const order = Array.from({ length: variants }, (_, place) => (place + Math.floor(round / 2)) % variants);
  return round % 2 === 0 ? order : order.reverse();
}
