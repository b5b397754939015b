import { operator } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { live } from "../live.js";
import { badge, empty, heading, idLink, table, when } from "../parts/basics.js";
import { filters, input, timeInput } from "../parts/forms.js";

const SHOWN = 200;

async function newest(query) {
  const records = [];
  let total = 0;
  for await (const record of operator.lines("audit", { query })) {
    if (!record.action) continue; // the signed head
    total += 1;
    if (records.push(record) > SHOWN) records.shift();
  }
  return { records: records.reverse(), total };
}

const draw = ({ records, total }) => total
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
    h("p.muted", null, total > SHOWN ? `The newest ${SHOWN} of ${count(total, "record")}.` : `${count(total, "record")}, newest first.`),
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
  // Not refreshed: each reading is a pass over the whole chain.
  live(() => newest(query), draw, 0),
];
