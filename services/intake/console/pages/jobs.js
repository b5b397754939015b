import { live } from "../live.js";
import { empty, heading } from "../parts/basics.js";
import { filters, input, LANES, select, STAGES, timeInput } from "../parts/forms.js";
import { findJobs, jobTable } from "../parts/job-table.js";

const STATES = ["queued", "preparing", "ocr", "validating", "stored", "ready", "rejected", "failed", "withdrawn", "expired"];

export function jobsPage(query) {
  const nothing = () => Object.keys(query).length
    ? empty("No job matches these filters.", "An id, a merchant and a reason must match in full.")
    : empty("No jobs yet.", "Send one with pageline submit, or on the page Try a file.");
  return [
    heading("Jobs"),
    filters("jobs", query,
      input("Job id", "job_id", query),
      input("Merchant", "merchant", query),
      select("State", "state", query, ["", ...STATES]),
      select("Stage", "stage", query, ["", ...STAGES]),
      select("Lane", "lane", query, ["", ...LANES]),
      input("Reason", "reason", query),
      timeInput("Since", "since", query),
      timeInput("Until", "until", query)),
    live(() => findJobs(query), (page) => (page.jobs.length ? jobTable(page, "jobs", query) : nothing())),
  ];
}
