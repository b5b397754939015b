import { address } from "../address.js";
import { operator } from "../api.js";
import { h, patch, put } from "../dom.js";
import { count, number } from "../format.js";
import { card, empty, heading, link, problem, table } from "../parts/basics.js";
import { input, LANES, select, STAGES, valuesOf } from "../parts/forms.js";

const TOPICS = ["intake", "facts", ...STAGES.flatMap((stage) => LANES.map((lane) => `${stage}.${lane}`))]
  .map((name) => `pageline.${name}`);
const BOUND = {
  pattern: String.raw`\s*(\d+|\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?)\s*`,
  title: "An offset, or a time in UTC such as 2030-01-31 14:00",
};

const bound = (text) => (/^\d+$/.test(text) ? Number(text) : text || null);

export function replayPage(query) {
  const result = h("div.stack");
  let running = new AbortController();

  function reset() {
    running.abort();
    running = new AbortController();
    put(result, empty("Start with a dry run.", "It reads the range, says what would be redone, and changes nothing."));
  }

  /** Runs the requests in turn, and shows each partition's progress. */
  async function follow(title, requests, conclude) {
    const [{ signal }, rows] = [running, new Map()];
    const [status, ranges, footer] = [h("p.lead", { role: "status", tabindex: -1 }, "Reading…"), h("div"), h("div.row")];
    const stop = h("button", { onclick: () => running.abort() }, "Stop");
    footer.append(stop);
    put(result, card(title, status, ranges, footer));
    status.focus();
    addEventListener("hashchange", () => running.abort(), { signal });
    try {
      for (const json of requests) {
        for await (const progress of operator.lines("operator/replay", { json, signal })) {
          if (progress.end > progress.start) rows.set(progress.partition, progress);
          patch(ranges, rows.size > 0 && rangeTable([...rows.values()]));
        }
      }
      const all = [...rows.values()];
      const [sentence, next] = conclude(all, all.reduce((sum, one) => sum + one.redone, 0));
      put(status, sentence);
      put(footer, next);
    } catch (error) {
      put(status, "Stopped. It is safe to run it again.");
      put(footer, !signal.aborted && problem(error));
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    reset();
    const values = valuesOf(event.target);
    history.replaceState(null, "", address("replay", values));
    const common = { topic: values.topic, merchant: values.merchant || null };
    const wanted = { partition: bound(values.partition), start: bound(values.from), end: bound(values.to) };
    follow("Dry run", [{ ...common, ...wanted, dry_run: true }], (plan, redone) => {
      if (!plan.length) return ["This range holds no records."];
      // The offsets that the dry run showed, and none that have come since.
      const requests = plan.map(({ partition, start, end }) => ({ ...common, partition, start, end }));
      const onclick = () => follow("Replay", requests, (_, done) =>
        [`Replayed: ${count(done, "record")} redone.`, link("Audit trail", "audit", { action: "replay" })]);
      return [`Would redo ${count(redone, "record")}. Nothing has changed yet.`, h("button.primary", { onclick }, "Replay these ranges")];
    });
  }

  reset();
  return [
    heading("Replay", "Copies a range of a topic back into it. That recovers lost work, and never repeats work that has ended."),
    h("form.fields", { onsubmit, oninput: reset },
      select("Topic", "topic", query, TOPICS),
      input("Partition", "partition", query, { type: "number", min: 0, placeholder: "all" }),
      input("From (offset or UTC)", "from", query, { ...BOUND, placeholder: "earliest" }),
      input("To (not included)", "to", query, { ...BOUND, placeholder: "now" }),
      input("Merchant", "merchant", query, { placeholder: "all" }),
      h("button", null, "Dry run")),
    result,
  ];
}

const rangeTable = (rows) =>
  table("Ranges", rows, {
    Partition: (one) => one.partition,
    Offsets: (one) => `${one.start} to ${one.end}`,
    "#Read": (one) => `${number((100 * (one.next - one.start)) / (one.end - one.start))}%`,
    "#Redo": (one) => number(one.redone),
    "No work": (one) => Object.entries(one.skipped).map(([why, records]) => `${number(records)} ${why}`).join(", "),
  });
