export const words = (name) =>
  name === "tools_equipment" ? "Tools and equipment" : name.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());

export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);

/** As on a stopwatch: 1:04, or 2:01:04 past an hour. */
export function stopwatch(seconds, decimals = 0) {
  const rounded = Number(Math.max(seconds, 0).toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  return hours ? `${hours}:${`${minutes}`.padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
