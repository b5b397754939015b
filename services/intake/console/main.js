// Shows the page that the address names.

import { currentAddress } from "./address.js";
import { merchant, operator } from "./api.js";
import { put } from "./dom.js";
import { auditPage } from "./pages/audit.js";
import { batchPage } from "./pages/batch.js";
import { batchesPage } from "./pages/batches.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { overviewPage } from "./pages/overview.js";
import { replayPage } from "./pages/replay.js";
import { signInPage, tokensPage } from "./pages/tokens.js";
import { tryPage } from "./pages/try.js";
import { empty, heading } from "./parts/basics.js";

// The path, the page, and the roles that may see it.
const ROUTES = [
  [/^$/, overviewPage, operator],
  [/^jobs$/, jobsPage, operator],
  [/^jobs\/([\w-]+)$/, jobPage, operator, merchant],
  [/^dead-letters$/, deadLettersPage, operator],
  [/^batches$/, batchesPage, operator],
  [/^batches\/([\w-]+)$/, batchPage, operator],
  [/^replay$/, replayPage, operator],
  [/^audit$/, auditPage, operator],
  [/^try$/, tryPage, merchant],
  [/^tokens$/, tokensPage],
];

const main = document.querySelector("main");

function draw(path, query) {
  const route = ROUTES.find(([pattern]) => pattern.test(path));
  if (!route) return [heading("No such page"), empty("The console has no page at this address.")];
  const [pattern, page, ...roles] = route;
  if (roles.length && !roles.some((role) => role.token)) return signInPage(roles[0]);
  return page(query, path.match(pattern)[1]);
}

function show(event) {
  const { path, query } = currentAddress();
  const focused = document.activeElement.id;
  document.querySelector("dialog")?.close();
  put(main, draw(path, query));
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash === `#/${path.split("/")[0]}` ? "page" : null;
  }
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · Pageline`;
  if (!event) return;
  scrollTo(0, 0);
  (document.getElementById(focused) ?? title).focus();
}

document.querySelector("#skip").onclick = () => main.querySelector("h1").focus();
addEventListener("hashchange", show);
addEventListener("tokenchange", show);
// Or a file that misses the drop zone would replace the console.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
show();
