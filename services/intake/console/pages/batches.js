import { operator } from "../api.js";
import { number } from "../format.js";
import { live } from "../live.js";
import { badge, empty, heading, idLink, table, when } from "../parts/basics.js";
import { filters, input } from "../parts/forms.js";
import { progress } from "./batch.js";

export const batchesPage = (query) => [
  heading("Batches", "The open ones first, then the newest, up to 50."),
  filters("batches", query, input("Merchant", "merchant", query)),
  live(() => operator.json("operator/batches", { query }), (batches) => batches.length
    ? table("Batches", batches, {
      Batch: (one) => idLink("batches", one.batch_id),
      State: (one) => badge(one.state),
      Progress: progress,
      Merchant: (one) => one.merchant,
      Period: (one) => one.period,
      "#Ended": (one) => `${number(one.expected - one.pending)} of ${number(one.expected)}`,
      "#Rejected or failed": (one) => number(one.rejected + one.failed),
      "Sealed (UTC)": (one) => when(one.sealed_at),
    }, { steady: true })
    : empty("No batches.", "A merchant starts one with pageline batch submit."), 5),
];
