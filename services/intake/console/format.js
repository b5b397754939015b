// Numbers and times as the console writes them. Times are UTC, like the logs.

let clockOffset = 0;

/** Ages go by the server's clock, since a laptop's may be minutes off. */
export function setClock(date) {
  const offset = Date.parse(date) - Date.now();
  if (!Number.isNaN(offset)) clockOffset = Math.abs(offset) > 5000 ? offset : 0;
}

export const secondsSince = (time) => Math.max(0, (Date.now() + clockOffset - Date.parse(time)) / 1000);

export const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${number(seconds, 1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [large, small, ...units] =
    whole < 3600 ? [60, 1, "min", "s"] : whole < 86400 ? [3600, 60, "h", "min"] : [86400, 3600, "d", "h"];
  const rest = Math.floor((whole % large) / small);
  return `${Math.floor(whole / large)} ${units[0]}${rest ? ` ${rest} ${units[1]}` : ""}`;
}

export const stamp = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

export const stageName = (stage) => (stage === "ocr" ? "OCR" : capital(stage));

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
