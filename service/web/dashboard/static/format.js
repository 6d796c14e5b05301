export const words = (name) => name.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());

export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);

/** Minutes and seconds, as on a stopwatch. */
export function stopwatch(seconds, decimals = 0) {
  const rounded = Number(Math.max(seconds, 0).toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals);
  return `${Math.floor(rounded / 60)}:${rest.padStart(decimals ? decimals + 3 : 2, "0")}`;
}

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
