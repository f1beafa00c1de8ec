// One line for each run.

import { h } from "./dom.js";
import { wasOnlyImported } from "./facts.js";
import { activity, runName, stateOf } from "./runs.js";
import { digits, duration, moment, percent, plural } from "./text.js";

/**
 * Open runs in the order that they get workers, then ended ones from the latest.
 * @param {Run[]} runs
 */
export function inOrder(runs) {
  const open = (/** @type {string} */ state) =>
    runs.filter((run) => run.state === state).sort((a, b) => b.priority - a.priority);
  const ended = runs.filter(hasEnded).reverse().sort((a, b) => (b.ended_at ?? 0) - (a.ended_at ?? 0));
  return [...open("running"), ...open("paused"), ...ended];
}

/**
 * Lists every open run, the first `endedShown` ended runs, and always the chosen run.
 * @param {Run[]} runs In order.
 * @param {Run} chosen
 * @param {number} endedShown
 */
export function overview(runs, chosen, endedShown) {
  const limit = runs.filter((run) => !hasEnded(run)).length + endedShown;
  const shown = runs.filter((run, place) => place < limit || run === chosen);
  const hidden = runs.length - shown.length;
  const names = shown.map(runName).map((name) => h("p", {}, name).textContent);
  const sharesName = names.map((name) => names.indexOf(name) !== names.lastIndexOf(name));
  const more = h("button.button", { "data-more": "runs" }, "Show more");
  return h(
    "section.card.overview",
    { "data-key": "overview", "aria-label": "Runs" },
    h("ul", {}, shown.map((run, place) => line(run, run === chosen, sharesName[place]))),
    hidden > 0 && h("p.more", {}, plural(hidden, "more ended run"), more),
  );
}

/** @param {Run} run */
function hasEnded(run) {
  return run.state !== "running" && run.state !== "paused";
}

/**
 * @param {Run} run
 * @param {boolean} isChosen
 * @param {boolean} sharesName
 */
function line(run, isChosen, sharesName) {
  const identity = sharesName && h("span.note", {}, ` ${run.method}, ${run.id}`);
  const bar = h("progress", { value: run.jobs.done, max: run.jobs.total, "aria-label": "Jobs done" });
  const total = run.state === "done" && run.total;
  return h(
    `li.is-${stateOf(run)}`,
    { "data-key": run.id, "data-run": run.id },
    h("button", { "aria-current": String(isChosen), title: `Show run ${run.id}` }, runName(run), identity),
    h("span.badge", {}, stateOf(run)),
    h("div.amount", {}, total ? digits(total) : [bar, h("span", {}, percent(run))]),
    h("span.note", {}, outlook(run)),
  );
}

/** @param {Run} run */
function outlook(run) {
  if (run.ended_at !== null) return `${wasOnlyImported(run) ? "Imported" : "Ended"} ${moment(run.ended_at)}`;
  if (run.eta_seconds === null || run.jobs.done === run.jobs.total) return activity(run);
  return `${run.eta_is_rough ? "Roughly " : ""}${duration(run.eta_seconds)} left`;
}
