// One line for each run.

import { h } from "./dom.js";
import { runName, stateOf, whyNoTimeLeft } from "./runs.js";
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
 * Every open run, the first of the ended ones, and the chosen one wherever it stands.
 * @param {Run[]} runs In order.
 * @param {Run} chosen
 * @param {number} endedShown
 */
export function overview(runs, chosen, endedShown) {
  const limit = runs.filter((run) => !hasEnded(run)).length + endedShown;
  const shown = runs.filter((run, place) => place < limit || run === chosen);
  const hidden = runs.length - shown.length;
  const more = h("button.button", { "data-more": "runs" }, "Show more");
  return h(
    "section.card.overview",
    { "data-key": "overview", "aria-label": "Runs" },
    h("ul", {}, shown.map((run) => line(run, run === chosen))),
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
 */
function line(run, isChosen) {
  const bar = h("progress", { value: run.jobs.done, max: run.jobs.total, "aria-label": "Jobs done" });
  const total = run.state === "done" && run.total;
  return h(
    `li.is-${stateOf(run)}`,
    { "data-key": run.id, "data-run": run.id },
    h("button", { "aria-current": String(isChosen), title: `Show run ${run.id}` }, runName(run)),
    h("span.badge", {}, stateOf(run)),
    h("div.amount", {}, total ? digits(total) : [bar, h("span", {}, percent(run))]),
    h("span.note", {}, outlook(run)),
  );
}

/** @param {Run} run */
function outlook(run) {
  if (run.ended_at !== null) return `Ended ${moment(run.ended_at)}`;
  return run.eta_seconds === null ? whyNoTimeLeft(run) : `${duration(run.eta_seconds)} left`;
}
