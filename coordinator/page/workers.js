// The table of workers. All of them are sorted and filtered, but only the first rows are drawn.

import { h } from "./dom.js";
import { ago, given, number, pace, paceUnit, plural } from "./text.js";

/** @typedef {{ sort: string, descending: boolean, filter: string, rows: number }} View */

const TROUBLES = { stuck: "stuck", silent: "silent", shut_out: "shut out" };

/** Labels for a silent worker, where the state of its connection explains the silence. */
const SILENCES = { dropped: "disconnected", none: "awaited", open: "silent" };

/** @type {Record<string, { title: string, key: (worker: WorkerStatus) => string | number, numeric?: true }>} */
const COLUMNS = {
  name: { title: "Name", key: (worker) => worker.name },
  trouble: { title: "Condition", key: (worker) => -Object.keys(TROUBLES).indexOf(worker.trouble ?? "") },
  host: { title: "Host", key: (worker) => worker.host },
  kernel: { title: "Kernel", key: (worker) => worker.kernel },
  version: { title: "Version", key: (worker) => worker.version },
  threads: { title: "Threads", key: (worker) => worker.threads, numeric: true },
  speed: { title: "Speed", key: (worker) => worker.jobs_per_second ?? -1, numeric: true },
  jobs: { title: "Jobs done", key: (worker) => worker.jobs_done, numeric: true },
  contact: { title: "Last contact", key: (worker) => worker.last_contact_seconds, numeric: true },
};

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Sorts by this column, or reverses the order if it already does. Numbers start from the largest.
 * @param {View} view
 * @param {string} column
 */
export function sortBy(view, column) {
  view.descending = view.sort === column ? !view.descending : Boolean(COLUMNS[column].numeric);
  view.sort = column;
}

/**
 * What these workers count on, such as "16 threads and 2 GPUs".
 * @param {WorkerStatus[]} workers
 */
export function hardware(workers) {
  const gpus = workers.filter(isGpu).length;
  const threads = workers.reduce((sum, worker) => sum + (isGpu(worker) ? 0 : worker.threads), 0);
  return [(threads || !gpus) && plural(threads, "thread"), gpus && plural(gpus, "GPU")].filter(Boolean).join(" and ");
}

/** @param {WorkerStatus} worker */
function isGpu(worker) {
  return worker.kernel === "opencl";
}

/**
 * @param {WorkerStatus[]} workers
 * @param {View} view
 */
export function workerTable(workers, view) {
  const found = chosen(workers, view);
  // One unit for the whole column, chosen to suit the median worker.
  const paces = workers.flatMap((worker) => worker.jobs_per_second ?? []).sort((a, b) => a - b);
  const unit = paceUnit(paces[paces.length >> 1] ?? 1);
  const heads = Object.entries(COLUMNS).map(([id, { title, numeric }]) => {
    const order = view.sort !== id ? "none" : view.descending ? "descending" : "ascending";
    const button = h("button", { "data-sort": id }, title);
    return h(numeric ? "th.right" : "th", { scope: "col", "aria-sort": order }, button);
  });
  /** @type {Map<string, number>} */
  const namesakes = new Map();
  for (const { name } of workers) namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
  const rows = found.slice(0, view.rows).map((worker) => row(worker, unit, namesakes.get(worker.name) !== 1));
  return [
    h("div.scroll", { "data-key": "table" }, h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, rows))),
    found.length === 0 && h("p.more", {}, "No worker matches the filter."),
    found.length > rows.length &&
      h(
        "p.more",
        {},
        `${number(rows.length)} of ${number(found.length)} shown`,
        h("button.button", { "data-more": "workers" }, "Show more"),
      ),
  ];
}

/**
 * @param {WorkerStatus[]} workers
 * @param {View} view
 */
function chosen(workers, { sort, descending, filter }) {
  const wanted = filter.trim().toLowerCase();
  const matches = (/** @type {WorkerStatus} */ worker) =>
    [worker.name, worker.host, worker.kernel, worker.version, worker.id, condition(worker)].some(
      (text) => text.toLowerCase().includes(wanted),
    );
  const { key } = COLUMNS[sort];
  return workers.filter(matches).sort((a, b) => {
    const [x, y] = [key(a), key(b)];
    const order = typeof x === "number" ? x - Number(y) : collator.compare(x, String(y));
    return (descending ? -order : order) || collator.compare(a.name, b.name);
  });
}

/** @param {WorkerStatus} worker */
function condition({ trouble, connection, jobs_leased }) {
  if (trouble) return trouble === "silent" ? SILENCES[connection] : TROUBLES[trouble];
  return jobs_leased ? "counting" : "idle";
}

/**
 * @param {WorkerStatus} worker
 * @param {[string, number]} unit
 * @param {boolean} sharesName
 */
function row(worker, unit, sharesName) {
  const lapses = worker.lapses > 0 && h("span.note", {}, ` ${plural(worker.lapses, "lapse")}`);
  const state = h(worker.trouble ? `span.badge.${worker.trouble}` : "span.note", {}, condition(worker));
  return h(
    "tr",
    { "data-key": worker.id, tabindex: -1 },
    h("th.given", { scope: "row" }, given(worker.name), sharesName && h("span.note", {}, ` #${worker.id.slice(0, 6)}`)),
    h("td.condition", {}, state, lapses),
    [worker.host, worker.kernel, worker.version].map((text) => h("td.given", {}, given(text))),
    isGpu(worker)
      ? h("td.right", {}, "GPU")
      : h("td.right", { "data-unit": worker.threads === 1 ? "thread" : "threads" }, number(worker.threads)),
    h("td.right", {}, worker.jobs_per_second === null ? "–" : pace(worker.jobs_per_second, unit)),
    h("td.right", { "data-unit": "done" }, number(worker.jobs_done)),
    h("td.right", {}, worker.connection === "none" ? "before the restart" : ago(worker.last_contact_seconds)),
  );
}
