import { address } from "../address.js";
import { merchant } from "../api.js";
import { h, put } from "../dom.js";
import { heading, problem } from "../parts/basics.js";
import { advice, loadReasons } from "../parts/reasons.js";

export function tryPage() {
  const notice = h("div.stack");

  async function submit(files) {
    if (files.length !== 1) return put(notice, problem(new Error("Drop one file at a time.")));
    put(notice, h("p.loading", { role: "status" }, "Sending…"));
    try {
      // As the bare body, so that the file's name never leaves the browser.
      const job = await merchant.json("jobs", { body: files[0].slice(0, undefined, "application/octet-stream") });
      if (notice.isConnected) location.hash = address(`jobs/${job.job_id}`);
    } catch (error) {
      await loadReasons();
      put(notice, problem(error), error.reason && error.status < 500 && error.status !== 429 && advice(error.reason, { atIntake: true }));
    }
  }

  const picker = h("input.unseen", { type: "file" });
  picker.onchange = () => submit([...picker.files]).then(() => (picker.value = ""));
  const zone = h("label.drop", {
    ondragover: () => zone.classList.add("over"),
    ondragleave: () => zone.classList.remove("over"),
    ondrop: (event) => {
      zone.classList.remove("over");
      submit([...event.dataTransfer.files]);
    },
  }, picker, h("strong", null, "Drop a PDF or a scan here"), h("span.muted", null, "or choose a file"));
  return [heading("Try a file", "It becomes a real job of this token's merchant, in the interactive lane."), zone, notice];
}
