// Where work waits: by stage, and by partition and stage.

import { address } from "../address.js";
import { h } from "../dom.js";
import { count, duration, number, secondsSince, stageName } from "../format.js";
import { badge, card, facts, link, table } from "./basics.js";
import { legend } from "./chart.js";
import { changeMode } from "./modes.js";

// The monitor times no tasks of these, and the list of jobs shows none as waiting for them.
const AROUND_THE_WORK = ["intake", "cleanup"];

/** A queue's age as a share of its lane's threshold. */
export const strain = (queue, lanes) =>
  queue.oldest_seconds / lanes.find(({ lane }) => lane === queue.lane).threshold_seconds;

export const strainTone = (share) => (share > 1 ? "bad" : share > 0.5 ? "warn" : "good");

const toneOfQueues = (queues, lanes) =>
  queues.length ? strainTone(Math.max(...queues.map((queue) => strain(queue, lanes)))) : "plain";

const modeButton = (target, name, mode) =>
  h("button.small", {
    class: mode !== "running" && "warn tinted",
    "aria-label": `${name} is ${mode}: change`,
    onclick: () => changeMode(target, name, mode),
  }, mode);

function pace(figures, stage) {
  const none = { "Tasks/min": "–", Wait: "–", Compute: "–" };
  if (!figures || figures.stale) return none;
  const seen = figures.stages.find((one) => one.stage === stage);
  if (!seen) return { ...none, "Tasks/min": AROUND_THE_WORK.includes(stage) ? "–" : 0 };
  const minutes = secondsSince(figures.minutes.at(-5).start) / 60;
  return { "Tasks/min": number(seen.tasks / minutes, 1), Wait: duration(seen.wait_seconds), Compute: duration(seen.compute_seconds) };
}

export const stages = ({ stages, queues, lanes }, figures) =>
  h("ol.pipeline", { "aria-label": "Stages" }, stages.map(({ stage, mode, alert, jobs, pages, oldest_seconds }) => {
    const [name, tone] = [stageName(stage), toneOfQueues(queues.filter((one) => one.stage === stage), lanes)];
    return h(`li.card.${tone}`, { "aria-label": name },
      h("div.row.apart", null,
        h("h3", null, AROUND_THE_WORK.includes(stage) ? name : link(name, "jobs", { stage })),
        modeButton(stage, name, mode)),
      alert && badge(alert, "bad"),
      h("p", null, h("span.figure", null, number(jobs)), h("span.muted", null, jobs === 1 ? " job" : " jobs")),
      facts({
        Oldest: jobs ? h("strong.ink", null, duration(oldest_seconds)) : "–",
        Pages: number(pages),
        ...pace(figures, stage),
      }));
  }));

export function heatMap({ stages, partitions, queues, lanes }) {
  const cell = (stage) => (partition) => {
    const here = queues.filter((one) => one.stage === stage && one.partition === partition.partition);
    if (!here.length) return h("span.heat", null, h("span.unseen", null, "idle"));
    const jobs = here.reduce((sum, one) => sum + one.jobs, 0);
    return h(`a.heat.tinted.${toneOfQueues(here, lanes)}`, { href: !AROUND_THE_WORK.includes(stage) && address("jobs", { stage }), title: count(jobs, "job") },
      h("strong", null, duration(Math.max(...here.map((one) => one.oldest_seconds)))), ` · ${number(jobs)}`);
  };
  return card("Partitions",
    h("div.heat-map", null, table("Oldest age and jobs, by partition and stage", partitions, {
      "No.": (one) => one.partition,
      ...Object.fromEntries(stages.map(({ stage }) => [stageName(stage), cell(stage)])),
      "Busiest merchant": ({ busiest_merchant: merchant }) => merchant && link(merchant, "jobs", { merchant }),
      Mode: ({ partition, mode }) => modeButton(partition, `Partition ${partition}`, mode),
    })),
    h("div.row.apart", null, h("span.muted", null, "Oldest age · jobs"),
      legend([["under half the threshold", "good"], ["over half", "warn"], ["over the threshold", "bad"]])));
}
