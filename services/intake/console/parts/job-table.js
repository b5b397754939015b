import { operator } from "../api.js";
import { h } from "../dom.js";
import { count, duration, secondsSince } from "../format.js";
import { badge, idLink, link, table, when } from "./basics.js";

export const findJobs = (query) => operator.json("operator/jobs", { query: { ...query, limit: 50 } });

export const isUnderWay = (job) => !["ready", "rejected", "failed", "withdrawn", "expired"].includes(job.state);

export const pagesOf = (job) =>
  job.page_count && (isUnderWay(job) ? `${job.pages_done} of ${job.page_count}` : job.page_count);

export function elapsed(job) {
  const end = isUnderWay(job) ? null : (job.failure?.at ?? job.published_at);
  if (end) return duration((Date.parse(end) - Date.parse(job.accepted_at)) / 1000);
  return isUnderWay(job) && `${duration(secondsSince(job.accepted_at))} so far`;
}

export const jobTable = ({ jobs, next }, path, query) => [
  table("Jobs", jobs, {
    Job: (job) => idLink("jobs", job.job_id),
    State: (job) => badge(job.state),
    Merchant: (job) => job.merchant,
    Reason: (job) => job.failure && h("code", null, job.failure.reason),
    Lane: (job) => job.lane,
    "#Pages": pagesOf,
    "Accepted (UTC)": (job) => when(job.accepted_at),
    "#Time taken": elapsed,
  }, { steady: true }),
  h("nav.row", { "aria-label": "More jobs" },
    h("span.muted", null, `${count(jobs.length, "job")}, newest first`),
    query.after && link("Newest", path, { ...query, after: null }),
    next && link("Older", path, { ...query, after: next })),
];
