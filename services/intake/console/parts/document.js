// A job's pages, with each word's box coloured by its confidence. Only its merchant's token gets them.

import { address } from "../address.js";
import { merchant } from "../api.js";
import { h, put, svg } from "../dom.js";
import { number } from "../format.js";
import { empty, problem, saveButton, table } from "./basics.js";
import { legend } from "./chart.js";

const MOST_WORDS_BYTES = 50 * 2 ** 20;
const FILES = { pdf: ["Searchable PDF", "pdf"], report: ["Report", "report.pdf"], text: ["Text", "txt"], words: ["Words", "words.json"] };
const BANDS = [["95% and up", "good", 0.95], ["80% to 95%", "warn", 0.8], ["under 80%", "bad", 0]];

const percent = (confidence) => `${number(100 * confidence, 1)}%`;
const toneOf = (word) => BANDS.find(([, , least]) => word.confidence >= least)[1];

export function documentView(job, firstPage) {
  const base = `jobs/${job.job_id}/revisions/${job.revision}`;
  const artifact = (wanted) => job.artifacts.find(({ name }) => name === wanted);
  const downloads = h("div.row", null, h("span.muted", null, "Download"), job.artifacts.map(({ name }) =>
    saveButton(FILES[name][0], merchant, `${base}/${name}`, `${job.job_id}.${FILES[name][1]}`)));
  if (!artifact("pdf") || !artifact("words")) return [downloads, empty("This job has no scanned pages to show.")];
  if (artifact("words").size > MOST_WORDS_BYTES) return [downloads, empty("This document is too long to show here.")];
  const viewer = h("div.stack", null, h("p.loading", { role: "status" }, "Loading…"));
  merchant.json(`${base}/words`).then(
    ({ pages }) => put(viewer, pager(job, base, pages, firstPage)),
    (error) => put(viewer, problem(error)));
  return [downloads, viewer];
}

function pager(job, base, pages, firstPage) {
  const view = h("div.document");
  const field = h("input", { type: "number", min: 1, max: pages.length, "aria-label": "Page", onchange: () => turnTo(field.value) });
  let current;

  function turnTo(wanted) {
    const page = pages[Math.min(pages.length, Math.max(1, Number.parseInt(wanted) || 1)) - 1];
    field.value = page.number;
    if (page.number === current) return;
    if (current) history.replaceState(null, "", address(`jobs/${job.job_id}`, { page: page.number }));
    current = page.number;
    put(view, sheet(base, page), reading(page));
  }

  turnTo(firstPage);
  const onchange = (event) => view.classList.toggle("bare", !event.target.checked);
  return [
    h("div.row", null,
      h("button", { onclick: () => turnTo(current - 1) }, "Previous"), field, `of ${number(pages.length)}`,
      h("button", { onclick: () => turnTo(current + 1) }, "Next"),
      h("label", null, h("input", { type: "checkbox", checked: true, onchange }), " Word boxes"),
      legend(BANDS)),
    view,
  ];
}

function sheet(base, page) {
  const canvas = h("canvas", { role: "img", "aria-label": `Page ${page.number}`, "aria-busy": "true" });
  const boxes = svg("svg", { viewBox: `0 0 ${page.width} ${page.height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    page.lines.map((line) => line.words.map((word) =>
      svg("polygon", { points: word.quad.join(" "), class: toneOf(word) },
        svg("title", null, `${word.text} (${percent(word.confidence)})`)))));
  const element = h("div.sheet", { style: `aspect-ratio: ${page.width / page.height}` }, canvas, boxes);

  async function paint() {
    const image = await createImageBitmap(await (await merchant.send(`${base}/pages/${page.number}`)).blob());
    Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
    canvas.removeAttribute("aria-busy");
  }

  // A page that is only leafed past is not drawn.
  setTimeout(() => element.isConnected && paint().catch((error) => element.replaceWith(problem(error))), 200);
  return element;
}

function reading(page) {
  const doubtful = page.lines.flatMap((line) => line.words).filter((word) => toneOf(word) !== "good");
  doubtful.sort((one, other) => one.confidence - other.confidence);
  return h("div.stack", null,
    h("h3", null, `Page ${page.number}: ${page.origin}`, page.confidence !== null && `, mean confidence ${percent(page.confidence)}`),
    page.lines.length > 0 && h("div.text", { tabindex: 0, role: "group", "aria-label": "Text" }, page.lines.map((line) =>
      h("p", { dir: "auto" }, line.words.map((word) =>
        [toneOf(word) === "good" ? word.text : h(`mark.tinted.${toneOf(word)}`, null, word.text), " "])))),
    doubtful.length > 0 && table("Least certain words", doubtful.slice(0, 8), {
      "Least certain": (word) => h("bdi", null, word.text),
      "#Confidence": (word) => percent(word.confidence),
    }));
}
