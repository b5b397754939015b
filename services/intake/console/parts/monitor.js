// The monitor's last hour.

import { h } from "../dom.js";
import { duration, number, stamp } from "../format.js";
import { card, empty, facts, table } from "./basics.js";
import { chart } from "./chart.js";

function meanOf(field) {
  return ({ stages }) =>
    stages.reduce((sum, one) => sum + one[field] * one.tasks, 0) / (stages.reduce((sum, one) => sum + one.tasks, 0) || 1);
}

export function monitor(figures) {
  if (!figures.updated_at) {
    return card("The last hour", empty("The monitor has no figures yet.", "Jobs do not depend on it. If this lasts, start it with pageline serve monitor."));
  }
  const { minutes } = figures;
  const burn = figures.burn.map(({ window, rate }) =>
    [`Budget burn, ${window}`, rate === null ? "no jobs" : h("span", { class: rate > 1 && "bad ink" }, `${number(rate, 1)}×`)]);
  return [
    figures.stale && h("p.notice.warn", null, `The monitor has been silent since ${stamp(figures.updated_at)} UTC.`),
    card("The last hour",
      facts({
        "Pages a minute, 5m": number(figures.pages_per_minute, 1),
        "Freshness promise": `${number(100 * figures.freshness_target, 2)}% within ${duration(figures.freshness_seconds)}`,
        ...Object.fromEntries(burn),
      }),
      h("div.charts", null,
        chart("Pages a minute", minutes, [["pages", "busy", (one) => one.pages]]),
        chart("Jobs ended", minutes, [
          ["ready", "good", (one) => one.ready], ["rejected", "warn", (one) => one.rejected], ["failed", "bad", (one) => one.failed]]),
        chart("Mean task", minutes, [["compute", "busy", meanOf("compute_seconds")], ["wait", "plain", meanOf("wait_seconds")]], duration),
        chart("Freshness", minutes, [["kept", "good", (one) => one.freshness_kept], ["missed", "bad", (one) => one.freshness_missed]])),
      figures.recipes.length > 0 && table("Recipes", figures.recipes, {
        Recipe: (one) => one.recipe,
        "#Ready": (one) => number(one.ready),
        "#Failed": (one) => number(one.failed),
        "#Rejected": (one) => `${number(one.rejected)} (${number(100 * one.rejection_ratio)}%)`,
      })),
  ];
}
