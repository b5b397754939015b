// The small pieces that every page is made of.

import { address } from "../address.js";
import { h, put } from "../dom.js";
import { duration, secondsSince, stamp } from "../format.js";

const TONES = {
  good: ["ready", "closed", "archived"],
  bad: ["failed", "quarantined"],
  warn: ["rejected", "paused", "draining", "retry_scheduled"],
  busy: ["queued", "preparing", "ocr", "validating", "stored", "open"],
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";

export const badge = (word, tone = toneOf(word)) => h(`span.badge.${tone}`, null, word);

export const heading = (title, about) =>
  h("div.heading", null, h("h1", { tabindex: -1 }, title), about && h("p.muted", null, about));

export const card = (title, ...children) =>
  h("section.card", { "aria-label": title }, h("h2", null, title), children);

export const empty = (title, hint) => h("div.empty", null, h("strong", null, title), hint && h("p", null, hint));

export const problem = (error, ...more) => h("p.notice.bad", { role: "alert" }, error.message, more);

export const link = (text, path, query) => h("a", { href: address(path, query) }, text);

export const idLink = (kind, id) => id && link(h("code", { title: id }, id.slice(0, 12)), `${kind}/${id}`);

export const when = (time) =>
  time && h("time", { datetime: time, title: `${duration(secondsSince(time))} ago` }, stamp(time));

/** Pairs of a name and a value. Those with no value are left out. */
export const facts = (pairs) =>
  h("dl.facts", null, Object.entries(pairs).map(([name, value]) =>
    (value || value === 0) && h("div", null, h("dt", null, name), h("dd", null, value))));

/** `columns` maps each title to a function of the row. A title that starts with # is a number's. */
export function table(label, rows, columns, { steady = false } = {}) {
  const cells = Object.entries(columns).map(([title, draw]) =>
    ({ title: title.replace("#", ""), draw, class: title.startsWith("#") && "number" }));
  return h("div.scroll", { role: "group", "aria-label": label, tabindex: 0 },
    h("table", { "aria-label": label },
      h("thead", null, h("tr", null, cells.map((cell) => h("th", { scope: "col", class: cell.class }, cell.title)))),
      h("tbody", { "data-steady": steady }, rows.map((row) =>
        h("tr", null, cells.map((cell) => h("td", { class: cell.class }, cell.draw(row))))))));
}

/** A bar of [tone, value] parts. Its figures stand beside it, so a screen reader skips it. */
export const bar = (total, ...parts) =>
  h("div.bar", { "aria-hidden": "true" }, parts.map(([tone, value]) =>
    h(`span.${tone}`, { style: `width: ${Math.min(100, (100 * value) / (total || 1))}%` })));

export function saveButton(text, role, path, name) {
  const onclick = ({ currentTarget: { nextSibling: notice } }) =>
    role.save(path, name).then(() => put(notice), (error) => put(notice, problem(error)));
  return h("div", null, h("button", { onclick }, text), h("div"));
}
