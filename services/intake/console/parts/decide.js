// Redrive, approve, dismiss and reprocess: always the dry run first, then exactly those jobs.

import { operator } from "../api.js";
import { h, patch, put } from "../dom.js";
import { capital, count, number } from "../format.js";
import { idLink, link, problem, table } from "./basics.js";
import { openDialog } from "./dialog.js";

const PAGE = 500;
const SHOWN = 50;
// The command line's pace: 20 jobs a second.
const [STEP, STEP_MS] = [5, 250];
const EFFECTS = {
  redrive: "Each job runs again from its source, in the batch lane, with its merchant's present settings.",
  approve: "The pages are published as they were read, although validation stopped them.",
  dismiss: "Each job keeps its state, and leaves the dead letters.",
  reprocess: "The job is read again into a new revision, with a new ready event.",
};

export async function deadLetters(filter) {
  const jobs = [];
  let after;
  do {
    const page = await operator.json("operator/jobs", { query: { ...filter, queue: "dead-letter", limit: PAGE, after } });
    jobs.push(...page.jobs);
    after = page.next;
  } while (after);
  return jobs.reverse();
}

const ask = (request, jobs) =>
  operator.json("operator/decisions", {
    json: { ...request, jobs: jobs.map(({ merchant, job_id, epoch }) => ({ merchant, job_id, epoch })) },
  });

const skips = (decisions) =>
  Object.entries(Object.groupBy(decisions.filter((one) => one.skipped), (one) => one.skipped))
    .map(([why, some]) => h("p.notice.warn", null, `${count(some.length, "job")} skipped: ${why}.`));

const listing = (decisions, verb) =>
  decisions.length > 0 && [
    table("Jobs", decisions.slice(0, SHOWN), {
      Job: (one) => idLink("jobs", one.job_id),
      Merchant: (one) => one.merchant,
      Action: (one) => (one.skipped ? "skip" : verb),
    }),
    decisions.length > SHOWN && h("p.muted", null, `And ${number(decisions.length - SHOWN)} more.`),
  ];

export function decide(action, findJobs) {
  const { dialog, body, closer } = openDialog(capital(action));
  const status = h("p.lead", { role: "status", tabindex: -1 });
  const rest = h("div.stack");
  put(body, h("p.muted", null, EFFECTS[action]), status, rest);

  function show(text, content, ...buttons) {
    put(status, text);
    put(rest, content, h("div.row.end", null, buttons));
    status.focus();
  }

  async function dryRun(force) {
    show("Making the dry run…", null, closer("Cancel"));
    try {
      const [jobs, plan] = [await findJobs(), []];
      for (let first = 0; first < jobs.length && dialog.open; first += PAGE) {
        plan.push(...(await ask({ action, force, dry_run: true }, jobs.slice(first, first + PAGE))));
      }
      const chosen = plan.filter((one) => !one.skipped);
      const guarded = plan.some((one) => one.skipped?.startsWith("loop guard"));
      show(`Dry run: would ${action} ${count(chosen.length, "job")}. Nothing has changed yet.`,
        [skips(plan), listing(plan, `would ${action}`)],
        guarded && h("button", { onclick: () => dryRun(true) }, "Dry run without the loop guard"),
        closer("Cancel"),
        chosen.length > 0 &&
          h("button.primary", { onclick: () => run(chosen, force) }, `${capital(action)} ${count(chosen.length, "job")}`));
    } catch (error) {
      show("The dry run failed. Nothing has changed.", problem(error), closer("Close"));
    }
  }

  async function run(jobs, force) {
    const [done, progress] = [[], h("progress", { max: jobs.length, value: 0, "aria-label": "Progress" })];
    const figure = h("p.muted");
    let failure;
    show("Working. It is safe to stop.", [progress, figure], closer("Stop"));
    try {
      while (done.length < jobs.length && dialog.open) {
        const pace = new Promise((resolve) => setTimeout(resolve, STEP_MS));
        done.push(...(await ask({ action, force }, jobs.slice(done.length, done.length + STEP))));
        progress.value = done.length;
        patch(figure, `${number(done.length)} of ${number(jobs.length)}`);
        await pace;
      }
    } catch (error) {
      failure = problem(error, " It is safe to run it again.");
    }
    const merchants = new Set(jobs.map((job) => job.merchant));
    show(`${failure ? "Stopped" : "Done"}: ${count(done.filter((one) => !one.skipped).length, "job")}.`,
      [failure, skips(done), listing(done, action)],
      merchants.size === 1 && link("Audit trail", "audit", { merchant: jobs[0].merchant }),
      closer("Close"));
  }

  dryRun(false);
}
