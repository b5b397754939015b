import { operator } from "../api.js";
import { h } from "../dom.js";
import { count, duration, stageName } from "../format.js";
import { live } from "../live.js";
import { badge, bar, heading, link } from "../parts/basics.js";
import { monitor } from "../parts/monitor.js";
import { heatMap, stages, strain, strainTone } from "../parts/pipeline.js";

const VERDICTS = { good: "within its threshold", warn: "over half its threshold", bad: "over its threshold" };

export function overviewPage() {
  // Loaded apart, so that a slow monitor never holds up the ages.
  let figures;
  const loadFigures = async () => (figures = await operator.json("operator/figures"));
  return [
    heading("Overview"),
    live(() => operator.json("operator/stages"), (overview) => [
      h("div.lanes", null, overview.lanes.map((lane) => laneCard(lane, overview)), deadLetterCard(overview)),
      warnings(overview),
      h("h2.unseen", null, "Stages"),
      stages(overview, figures),
      heatMap(overview),
    ], 2),
    live(loadFigures, monitor, 10),
  ];
}

function laneCard(lane, { queues, lanes }) {
  const tone = strainTone(strain(lane, lanes));
  const [oldest] = queues.filter((one) => one.lane === lane.lane).sort((a, b) => b.oldest_seconds - a.oldest_seconds);
  const title = `Oldest ${lane.lane} job`;
  return h(`section.card.${tone}`, { "aria-label": title },
    h("div.row.apart", null, h("h2", null, title), badge(VERDICTS[tone], tone)),
    h("p.row.apart.baseline", null,
      h("data.figure.large", { value: lane.oldest_seconds, class: tone !== "good" && "ink" }, duration(lane.oldest_seconds)),
      h("span.muted", null, ` threshold ${duration(lane.threshold_seconds)}`)),
    bar(lane.threshold_seconds, [tone, lane.oldest_seconds]),
    h("p.muted", null, oldest
      ? ["It waits for ", link(stageName(oldest.stage), "jobs", { stage: oldest.stage, lane: lane.lane }),
        ` on partition ${oldest.partition}. The lane has ${count(lane.jobs, "job")}, ${count(lane.pages, "page")}.`]
      : "Nothing is waiting."));
}

function deadLetterCard({ dead_letters }) {
  const reasons = Object.entries(dead_letters).sort((a, b) => b[1] - a[1]);
  const total = reasons.reduce((sum, [, jobs]) => sum + jobs, 0);
  return h("section.card", { "aria-label": "Dead letters" },
    h("h2", null, "Dead letters"),
    h("p.figure.large", null, total ? link(count(total, "job"), "dead-letters") : "None"),
    h("p.muted", null, total ? ["Most often ", h("code", null, reasons[0][0])] : "No job waits for an operator."));
}

function warnings({ stages, partitions, batch_admission_open }) {
  const sentences = [
    !batch_admission_open && "Batch admission is closed: new batch uploads are put off until the queue is younger.",
    ...stages.map(({ stage, mode, alert }) => mode !== "running" &&
      `${stageName(stage)} is ${mode}${alert ? ` after a ${alert}: look at the dead letters before you resume it` : ""}.`),
    ...partitions.map(({ partition, mode }) => mode !== "running" && `Partition ${partition} is ${mode}.`),
  ].filter(Boolean);
  return h("div.warnings", { role: "status" }, sentences.length > 0 && h("p.notice.warn", null, sentences.join(" ")));
}
