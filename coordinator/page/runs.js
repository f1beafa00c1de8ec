// The card of one run.

import { h } from "./dom.js";
import { jobMap, throughput } from "./figures.js";
import { ago, digits, duration, moment, number, pace, percent, plural, prose, share } from "./text.js";

/** @type {Record<string, string>} */
const MARKS = { passed: "✓", failed: "✕", differs: "≠", pending: "…" };

/**
 * What the run counts, in as many words as tell it from the others.
 * @param {Run} run
 */
export function runName({ n, board, shard }) {
  const narrowing = [shard && `shard ${shard.name.replace("/", " of ")}`, board].filter(Boolean).join(", ");
  return [plural(n, "queen"), narrowing && h("span.note", {}, ` ${narrowing}`)];
}

/** @param {Run} run */
export function stateOf(run) {
  return run.queued ? "queued" : run.state;
}

/**
 * Why a run that has no time left has none.
 * @param {Run} run
 */
export function whyNoTimeLeft(run) {
  if (run.state !== "running") return `The run ${run.state === "failed" ? "failed" : `is ${run.state}`}`;
  if (run.queued) return "Behind another run";
  if (run.conflicts.open && run.jobs.done === run.jobs.total) return "Settling a conflict";
  if (run.waits_for_silent) return "Waiting for a silent worker";
  if (run.jobs.done === run.jobs.total) return "Checking";
  return run.jobs.leased ? "Waiting for the first results" : "Nothing is working on it";
}

/**
 * @param {Run} run
 * @param {Status} status
 */
export function runCard(run, status) {
  const about = [`run ${run.id}`, run.method, run.priority && `priority ${run.priority}`];
  const isCounted = run.total !== null || run.state === "done";
  const wasInstant = isCounted && run.history.jobs.length < 3;
  return h(
    `article.card.run.is-${stateOf(run)}`,
    { "data-key": run.id, "data-run": run.id },
    h(
      "header.card-head",
      {},
      h("h2", {}, runName(run)),
      h("span.badge", {}, stateOf(run)),
      h("p.meta", {}, about.filter(Boolean).join(" · ")),
      h("a.button", { href: `runs/${encodeURIComponent(run.id)}/ledger.csv`, download: "" }, "Ledger"),
    ),
    isCounted ? result(run) : underWay(run, status),
    run.checks.length > 0 && h("ul.checks", { "data-key": "checks" }, run.checks.map(check)),
    !wasInstant && h("div.figures", { "data-key": "figures" }, throughput(run, status.taken_at), jobMap(run)),
    h("dl.facts", { "data-key": "facts" }, facts(run, status.taken_at)),
  );
}

/**
 * @param {Run} run
 * @param {Status} status
 */
function underWay(run, status) {
  const { done, total } = run.jobs;
  return [
    h(
      "dl.pair.hero",
      {},
      fact("Progress", percent(run), `${number(done)} of ${plural(total, "job")}`),
      timeLeft(run, status),
    ),
    h("progress", { value: done, max: total, "aria-label": "Jobs done" }),
    h("dl.pair.counts", {}, fact(run.shard ? "Sum of this shard so far" : "Sum so far", digits(run.solutions)), projected(run)),
  ];
}

/**
 * @param {Run} run
 * @param {Status} status
 */
function timeLeft(run, status) {
  if (run.eta_seconds === null) return fact("Time left", h("span.none", {}, "–"), whyNoTimeLeft(run));
  const end = moment(status.taken_at + run.eta_seconds, { day: true });
  return fact("Time left", duration(run.eta_seconds), `Ends about ${end}`);
}

/** @param {Run} run */
function projected({ projected, shard }) {
  if (!projected) return fact("Projected total", h("span.none", {}, "–"), "No fair sample to project from");
  const { total, low, high } = projected;
  const margin = (50 * (Number(high) - Number(low))) / (Number(total) || 1);
  const label = `Projected total${shard ? " of all shards" : ""}, ± ${margin.toLocaleString("en", { maximumSignificantDigits: 2 })}%`;
  return fact(label, digits(total), ["95% interval: ", digits(low), " to ", digits(high)]);
}

/** @param {Run} run */
function result({ total, state, shard }) {
  if (total !== null) return h("dl.total", {}, fact(state === "failed" ? "Total, which failed a check" : "Total", digits(total)));
  const advice = `A shard has no total. Bring the ledgers of all ${shard?.of} together, and run \`nqueens merge\` on them.`;
  return h("dl.counts", {}, fact("Result", "This shard is counted", prose(advice)));
}

/** @param {Run["checks"][number]} check */
function check({ name, outcome, detail, proves }) {
  return h(
    `li.${outcome}`,
    {},
    h("span.mark", { "aria-hidden": "true" }, MARKS[outcome] ?? "–"),
    h("p", {}, h("b", {}, `${name} ${outcome}:`), detail, h("span.note", {}, prose(proves))),
  );
}

/**
 * @param {Run} run
 * @param {number} now
 */
function facts(run, now) {
  const { audits, conflicts } = run;
  const perJob = run.core_seconds / run.jobs.done;
  const jobTime = perJob < 1 ? `${number(perJob * 1000)} ms` : duration(perJob);
  const onGpus = run.gpu_seconds > 0 && `and ${coreHours(run.gpu_seconds / 3600)} GPU-hours`;
  const age = run.last_result_at !== null && `Last result ${ago(now - run.last_result_at)}`;
  return [
    run.ended_at === null
      ? fact("Speed", run.jobs_per_second ? pace(run.jobs_per_second) : "–", age)
      : fact("Took", duration(Math.max(run.ended_at - run.submitted_at, 0)), `Ended ${moment(run.ended_at)}`),
    fact("Core-hours", coreHours(run.core_seconds / 3600), run.jobs.done > 0 && (onGpus || `${jobTime} a job`)),
    fact(
      "Audits",
      audits.share || audits.confirmed ? `${number(audits.confirmed)} confirmed` : "Off",
      `${share(audits.share)} of jobs${audits.open ? `, ${number(audits.open)} open` : ""}`,
    ),
    fact(
      "Another host",
      `${number(run.confirmed_by_other_host)} confirmed`,
      `${share(run.confirmed_by_other_host / (run.jobs.total || 1))} of jobs`,
    ),
    fact(
      "Conflicts",
      conflicts.open ? h("span.bad", {}, `${number(conflicts.open)} open`) : conflicts.settled ? "None open" : "None",
      conflicts.settled > 0 && `${number(conflicts.settled)} settled`,
    ),
  ];
}

/** @param {number} hours */
function coreHours(hours) {
  return hours < 1 ? hours.toLocaleString("en", { maximumSignificantDigits: 2 }) : number(hours);
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [note]
 */
function fact(label, value, note = null) {
  return h("div", {}, h("dt.label", {}, label), h("dd.value", {}, value), note && h("dd.note", {}, note));
}
