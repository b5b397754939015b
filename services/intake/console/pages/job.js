import { merchant, operator } from "../api.js";
import { h, put } from "../dom.js";
import { capital, duration, stageName } from "../format.js";
import { live } from "../live.js";
import { badge, bar, card, empty, facts, heading, idLink, link, problem, saveButton, table, toneOf, when } from "../parts/basics.js";
import { legend } from "../parts/chart.js";
import { decide } from "../parts/decide.js";
import { documentView } from "../parts/document.js";
import { elapsed, isUnderWay, pagesOf } from "../parts/job-table.js";
import { advice, loadReasons } from "../parts/reasons.js";
import { tokenForm } from "./tokens.js";

export function jobPage(query, id) {
  const content = h("div.stack");
  const pages = card("Pages", content);
  pages.hidden = true;
  let shown;

  async function load() {
    const [role, path] = operator.token ? [operator, "operator/jobs"] : [merchant, "jobs"];
    const [job] = await Promise.all([role.json(`${path}/${id}`), loadReasons()]);
    // Each download is audited, so the pages are fetched again only when they have changed.
    const version = `${job.revision} ${job.artifacts.length} ${isUnderWay(job) || job.state}`;
    if (version !== shown) {
      shown = version;
      pages.hidden = false;
      pagesFor(job, query).then((view) => version === shown && put(content, view));
    }
    return job;
  }

  return [heading("Job", h("code", null, id)), live(load, draw, 2), pages];
}

async function pagesFor(job, query) {
  if (!job.artifacts.length && isUnderWay(job)) return empty("The pages appear when the job is ready.");
  if (["withdrawn", "expired"].includes(job.state)) return empty("This job's documents have been deleted.");
  const ask = (why) => [h("p.muted", null, `${why} To see the document, give a read token of ${job.merchant}. Each view is audited.`), tokenForm()];
  if (!merchant.token) return ask("Operators see no content.");
  try {
    const own = await merchant.json(`jobs/${job.job_id}`);
    if (own.artifacts.length) return documentView(own, query.page);
    return [
      h("p.muted", null, "This job has no result. You can look at the file that was sent."),
      saveButton("Download the source", merchant, `jobs/${job.job_id}/source`, job.job_id),
    ];
  } catch (error) {
    return [403, 404].includes(error.status) ? ask("The merchant token in this tab cannot read this job.") : problem(error);
  }
}

const draw = (job) => [
  h("section.card", { "aria-label": "Summary" },
    h("div.row.apart", null, h("span", { role: "status" }, badge(job.state)), operator.token && actions(job)),
    facts({
      Merchant: operator.token ? link(job.merchant, "jobs", { merchant: job.merchant }) : job.merchant,
      Lane: job.lane,
      Partition: job.partition,
      Pages: pagesOf(job),
      "Accepted (UTC)": when(job.accepted_at),
      "Time taken": elapsed(job),
      Epoch: job.epoch,
      Redrives: job.redrives,
      Revision: job.revision,
      Recipe: job.recipe_version,
      Referral: job.referral_id,
      Period: job.period,
      "Correlation id": h("code", null, job.correlation_id),
    })),
  h("div.warnings", null, job.failure && failure(job.failure)),
  job.timeline && h("div.pair", null, timeline(job), timings(job)),
];

function actions(job) {
  const stopped = job.failure && ["failed", "rejected", "ready"].includes(job.state);
  const offered = [
    stopped && "redrive",
    stopped && job.state === "failed" && job.failure.stage === "validation" && "approve",
    stopped && "dismiss",
    job.state === "ready" && "reprocess",
  ];
  return h("div.row", null,
    link("Audit trail", "audit", { merchant: job.merchant, job_id: job.job_id }),
    offered.map((action) => action && h("button", { onclick: () => decide(action, () => [job]) }, `${capital(action)}…`)));
}

const failure = (one) =>
  h("section.card.edged.bad", { "aria-label": "Failure" },
    h("h2", null, h("code", null, one.reason)),
    advice(one.reason),
    facts({
      Stage: stageName(one.stage),
      Class: one.failure_class,
      Attempts: one.attempts,
      "At (UTC)": when(one.at),
      "Next attempt (UTC)": when(one.next_run_at),
      Original: idLink("jobs", one.original),
      Detail: one.detail,
    }));

const timeline = (job) =>
  card("Timeline", h("ol.timeline", null, job.timeline.map((step, index) => {
    const before = job.timeline[index - 1];
    return h(`li.${toneOf(step.event)}`, null,
      h("span", null, h("strong", null, step.event),
        step.stage && ` in ${step.stage}`, step.reason && [" ", h("code", null, step.reason)],
        before && before.epoch !== step.epoch && [" ", badge(`epoch ${step.epoch}`)]),
      h("span.muted", null, before && `+${duration((Date.parse(step.at) - Date.parse(before.at)) / 1000)} · `, when(step.at)));
  })));

function timings({ timings }) {
  const title = "Where the time went";
  if (!timings.length) return card(title, empty("No stage has finished a task yet."));
  const longest = Math.max(...timings.map((one) => one.wait_ms + one.work_ms));
  const sum = (field, some = timings) => duration(some.reduce((total, one) => total + one[field], 0) / 1000);
  return card(title,
    facts({
      "Queue wait": sum("wait_ms"),
      Compute: sum("work_ms", timings.filter(({ stage }) => stage !== "publisher")),
      Publish: sum("work_ms", timings.filter(({ stage }) => stage === "publisher")),
    }),
    table("Stage times", timings, {
      Stage: (one) => stageName(one.stage),
      "#Wait": (one) => duration(one.wait_ms / 1000),
      "#Work": (one) => duration(one.work_ms / 1000),
      Share: (one) => bar(longest, ["plain", one.wait_ms], ["busy", one.work_ms]),
    }),
    legend([["wait", "plain"], ["work, summed over tasks", "busy"]]));
}
