import { operator } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { live } from "../live.js";
import { badge, bar, card, facts, heading, idLink, link, saveButton, table, when } from "../parts/basics.js";
import { legend } from "../parts/chart.js";

const ENDINGS = [["archived", "good"], ["duplicate", "busy"], ["rejected", "warn"], ["failed", "bad"]];
const SHOWN = 100;

export const progress = (batch) => bar(batch.expected, ...ENDINGS.map(([ending, tone]) => [tone, batch[ending]]));

export function batchPage(_, id) {
  const path = `operator/batches/${id}`;
  let proof;
  async function load() {
    const batch = await operator.json(path);
    if (batch.state === "closed") proof ??= await operator.json(`${path}/proof`);
    return batch;
  }
  return [
    heading("Batch", h("code", null, id)),
    live(load, (batch) => [summary(batch), proof ? proofCards(proof, path) : stragglers(batch)]),
  ];
}

const summary = (batch) =>
  h("section.card", { "aria-label": "Summary" },
    h("div.row.apart", null, h("span", { role: "status" }, badge(batch.state)),
      link("Audit trail", "audit", { merchant: batch.merchant, batch_id: batch.batch_id })),
    h("p", null, h("span.figure.large", null, number(batch.expected - batch.pending)),
      h("span.muted", null, ` of ${number(batch.expected)} have ended`)),
    progress(batch),
    legend(ENDINGS.map(([ending, tone]) => [`${number(batch[ending])} ${ending}`, tone])),
    facts({ Merchant: batch.merchant, Period: batch.period, "Sealed (UTC)": when(batch.sealed_at), "Closed (UTC)": when(batch.closed_at) }));

const MEMBER = { Row: (one) => one.row, Referral: (one) => one.referral_id };

const stragglers = (batch) =>
  card("Why it is still open",
    h("ul", null, batch.waiting_for.map((why) => h("li", null, why))),
    batch.stragglers.length > 0 && table("Stragglers", batch.stragglers, {
      ...MEMBER,
      "Waits for": (one) => one.waiting_for,
      Job: (one) => one.waiting_for !== "upload" && idLink("jobs", one.job_id),
    }, { steady: true }),
    batch.pending > batch.stragglers.length && h("p.muted", null, `These are the first ${batch.stragglers.length}.`));

function proofCards({ batch, outcomes }, path) {
  const others = outcomes.filter((one) => one.outcome !== "archived");
  const code = (text) => h("code", null, text);
  return [
    card("Proof",
      h("p.muted", null, "The ledger signed this closing. To check it against the audit trail and the archives, run ",
        code(`pageline batch proof ${batch.batch_id} --out DIR`), " and ", code("pageline batch verify DIR"), "."),
      h("div.listed", null, facts({
        "Members' SHA-256": code(batch.members_sha256),
        "Outcomes' SHA-256": code(batch.outcomes_sha256),
        [`Audit record ${batch.audit_sequence}`]: code(batch.audit_hash),
        Signature: code(batch.signature),
      })),
      saveButton("Download the proof", operator, `${path}/proof`, `${batch.batch_id}.proof.json`)),
    others.length > 0 && card("Not archived",
      table("Not archived", others.slice(0, SHOWN), {
        ...MEMBER,
        Outcome: (one) => badge(one.outcome),
        Reason: (one) => code(one.reason),
        Job: (one) => idLink("jobs", one.job_id),
      }),
      others.length > SHOWN && h("p.muted", null, `The proof lists ${number(others.length - SHOWN)} more.`)),
  ];
}
