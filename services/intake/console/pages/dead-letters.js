import { operator } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { card, empty, heading, link, table, when } from "../parts/basics.js";
import { deadLetters, decide } from "../parts/decide.js";
import { filters, input, select, STAGES, timeInput } from "../parts/forms.js";
import { findJobs, jobTable } from "../parts/job-table.js";
import { advice, loadReasons } from "../parts/reasons.js";

const MOST_REFUSED = 100;
const EXAMPLES = 5;

const withReasons = async (answer) => (await Promise.all([answer, loadReasons()]))[0];

export const deadLettersPage = (query) => [
  heading("Dead letters", "Jobs that ended badly, and wait for you. Every action shows its dry run first."),
  filters("dead-letters", query,
    input("Reason", "reason", query),
    input("Merchant", "merchant", query),
    select("Stage", "stage", query, ["", ...STAGES]),
    timeInput("Failed since", "since", query),
    timeInput("Until", "until", query)),
  Object.keys(query).length
    ? live(() => withReasons(findJobs({ ...query, queue: "dead-letter" })), (page) => matching(page, query))
    : live(() => withReasons(operator.json("operator/stages")), byReason),
  // Reading these costs a pass over the dead-letter topic.
  !query.stage && live(() => withReasons(operator.json("operator/refused-events", { query: { ...query, limit: MOST_REFUSED } })), refused, 60),
];

const buttons = (filter, which) =>
  h("div.row", null,
    h("button.primary", { "aria-label": `Redrive ${which}`, onclick: () => decide("redrive", () => deadLetters(filter)) }, "Redrive…"),
    h("button", { "aria-label": `Dismiss ${which}`, onclick: () => decide("dismiss", () => deadLetters(filter)) }, "Dismiss…"));

function byReason({ dead_letters }) {
  const groups = Object.entries(dead_letters).sort((a, b) => b[1] - a[1]);
  if (!groups.length) return empty("No job waits for an operator.", "Jobs that fail or are rejected appear here, grouped by reason.");
  return h("div.stack", { "data-steady": true }, groups.map(([reason, jobs]) =>
    h("section.card.group", { "aria-label": reason },
      h("div", null, h("h2", null, h("code", null, reason)), h("span.figure", null, link(count(jobs, "job"), "dead-letters", { reason }))),
      advice(reason),
      buttons({ reason }, reason))));
}

function matching(page, query) {
  if (!page.jobs.length) return empty("No dead letter matches these filters.");
  const reasons = [...new Set(page.jobs.map((job) => job.failure.reason))];
  return [
    h("section.card", { "aria-label": "What to do" },
      reasons.map((reason) => h("div", null, h("h2", null, h("code", null, reason)), advice(reason))),
      buttons({ ...query, after: null }, "all that match")),
    jobTable(page, "dead-letters", query),
  ];
}

const refused = (events) =>
  events.length > 0 && card("Refused intake events",
    h("p.muted", null, "These made no job, so only upstream can send them again.",
      events.length === MOST_REFUSED && ` These are the newest ${MOST_REFUSED}.`,
      " For events that were never answered, ", link("replay the intake topic", "replay"), "."),
    Object.entries(Object.groupBy(events, (one) => one.reason)).map(([reason, some]) => [
      h("h3", null, h("code", null, reason), ` · ${count(some.length, "event")}`),
      advice(reason, { atIntake: true }),
      table(`The newest refused as ${reason}`, some.slice(0, EXAMPLES), {
        "At (UTC)": (one) => when(one.at),
        Merchant: (one) => one.merchant,
        "Correlation id": (one) => h("code", null, one.correlation_id),
      }),
    ]));
