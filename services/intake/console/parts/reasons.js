// What each reason means and what to do, from reasons.md. A test holds it to the manual's page.

import { h } from "../dom.js";

const cellsOf = (line) => line.split("|").slice(1, -1).map((cell) => cell.trim());
let rows;

function parse(page) {
  return page.split("\n\n").filter((block) => block.startsWith("|")).flatMap((block) => {
    const [titles, , ...lines] = block.trim().split("\n").map(cellsOf);
    return lines.map((cells) => Object.fromEntries(titles.map((title, index) => [title, cells[index]])));
  });
}

/** A failure here costs only the advice, and the next call tries again. */
export async function loadReasons() {
  if (rows) return;
  const response = await fetch("reasons.md").catch(() => null);
  if (response?.ok) rows = parse(await response.text());
}

const prose = (text) =>
  text.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").split("`").map((part, index) => (index % 2 ? h("code", null, part) : part));

/** Some codes mean one thing at intake, whose table has an HTTP column, and another for a job. */
export function advice(reason, { atIntake = false } = {}) {
  const found = (rows ?? []).filter((row) => row.Code === `\`${reason}\``);
  const row = found.find((one) => "HTTP" in one === atIntake) ?? found[0];
  if (!row) return h("p.muted", null, "See the service's log for this reason.");
  return h("div.advice", null,
    h("p.muted", null, prose(row.Cause)),
    h("p", null, h("strong", null, "What to do: "), prose(row["What to do"])));
}
