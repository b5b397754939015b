import { operator } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { live } from "../live.js";
import { badge, empty, heading, idLink, table, when } from "../parts/basics.js";
import { filters, input, timeInput } from "../parts/forms.js";

const SHOWN = 200;

async function newest(query) {
  const records = [];
  for await (const record of operator.lines("audit", { query: { ...query, newest: SHOWN } })) records.push(record);
  return records.reverse();
}

const draw = (records) => records.length
  ? [
    table("Audit records", records, {
      "#No.": (one) => number(one.sequence),
      "At (UTC)": (one) => when(one.at),
      Action: (one) => badge(one.action),
      Actor: (one) => h("code", null, one.actor),
      About: (one) => idLink("jobs", one.job_id) ?? idLink("batches", one.batch_id),
      Detail: (one) => one.reason,
      "#Count": (one) => one.count != null && number(one.count),
    }),
    h("p.muted", null, records.length < SHOWN ? `${count(records.length, "record")}, newest first.` : `The newest ${SHOWN} records.`),
  ]
  : empty("No record matches.", "What was done to a job is in its merchant's trail.");

export const auditPage = (query) => [
  heading("Audit trail", "Each merchant has its own trail. With no merchant, this is the operators': pauses, replays and their tokens."),
  filters("audit", query,
    input("Merchant", "merchant", query),
    input("Job id", "job_id", query),
    input("Batch id", "batch_id", query),
    input("Action", "action", query),
    input("Actor", "actor", query),
    timeInput("Since", "since", query)),
  // Not refreshed: a filter that matches little reads the whole chain.
  live(() => newest(query), draw, 0),
];
