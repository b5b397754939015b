// Stacked columns, one for each minute.

import { h } from "../dom.js";
import { number, stamp } from "../format.js";

const clock = (minute) => stamp(minute.start).slice(11, 16);

/** Each series is [name, tone, function of a minute]. */
export function chart(title, minutes, series, format = number) {
  const totals = minutes.map((minute) => series.reduce((sum, [, , value]) => sum + value(minute), 0));
  const peak = Math.max(...totals);
  const describe = (minute) =>
    `${clock(minute)} UTC: ${series.map(([name, , value]) => `${name} ${format(value(minute))}`).join(", ")}`;
  const summary = peak ? `${title}. The peak was at ${describe(minutes[totals.indexOf(peak)])}` : `${title}: none`;
  return h("figure.card.chart", null,
    h("figcaption", null, h("h3", null, title), h("span.muted", null, peak ? `peak ${format(peak)}` : "none")),
    h("div.columns", { role: "img", "aria-label": summary }, minutes.map((minute) =>
      h("div", { title: describe(minute) }, series.map(([, tone, value]) =>
        value(minute) > 0 && h(`span.${tone}`, { style: `height: ${(100 * value(minute)) / peak}%` }))))),
    h("div.axis", null, [0, minutes.length >> 1, -1].map((index) => h("span", null, clock(minutes.at(index))))),
    legend(series));
}

export const legend = (series) =>
  h("ul.legend", null, series.map(([name, tone]) => h(`li.${tone}`, null, name)));
