// The card of one run.

import { h } from "./dom.js";
import { fact, facts } from "./facts.js";
import { jobMap, throughput } from "./figures.js";
import { capitalised, digits, duration, expectedEnd, number, percent, plural, prose } from "./text.js";

/** @type {Record<string, string>} */
const MARKS = { passed: "✓", failed: "✕", differs: "≠", pending: "…" };

/**
 * What the run counts, in enough detail to tell it from other runs.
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
 * What the run is doing or waiting for.
 * @param {Run} run
 */
export function activity(run) {
  return capitalised(run.activity ?? run.state);
}

/**
 * @param {Run} run
 * @param {Status} status
 * @param {boolean} isLive Whether the coordinator is there to serve the ledger.
 */
export function runCard(run, status, isLive) {
  const about = [`run ${run.id}`, `method ${run.method}`, run.priority && `priority ${run.priority}`];
  const isCounted = run.state === "done" || run.state === "failed";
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
      ledgerButton(run, isLive),
    ),
    isCounted ? result(run) : underWay(run, status),
    run.waits_for.length > 0 && waitsFor(run),
    run.checks.length > 0 && checks(run),
    !wasInstant && h("div.figures", { "data-key": "figures" }, throughput(run, status.taken_at), jobMap(run)),
    h("dl.facts", { "data-key": "facts" }, facts(run, status.taken_at)),
  );
}

/**
 * @param {Run} run
 * @param {boolean} isLive
 */
function ledgerButton(run, isLive) {
  if (!isLive) return h("span.note.ledger", {}, "No ledger download without the coordinator");
  const link = { href: `runs/${encodeURIComponent(run.id)}/ledger.csv`, download: "", title: "Every count and who made it" };
  return h("a.button.ledger", link, run.ended_at === null || run.state === "cancelled" ? "Partial ledger" : "Ledger");
}

/**
 * @param {Run} run
 * @param {Status} status
 */
function underWay(run, status) {
  const { done, total } = run.jobs;
  const isInQuestion = done === total && run.state !== "cancelled";
  return [
    h(
      "dl.pair.hero",
      {},
      fact("Progress", percent(run), isInQuestion ? "Every job has a first count" : `${number(done)} of ${plural(total, "job")}`),
      timeLeft(run, status),
    ),
    h("progress", { value: done, max: total, "aria-label": "Jobs done" }),
    h(
      "dl.pair.counts",
      {},
      fact(run.shard ? "Sum of this shard so far" : "Sum so far", digits(run.solutions), isInQuestion && "It may still change"),
      !isInQuestion && projected(run),
    ),
  ];
}

/**
 * @param {Run} run
 * @param {Status} status
 */
function timeLeft(run, status) {
  if (run.eta_seconds === null) return fact("Time left", h("span.none", {}, "–"), activity(run));
  const left = duration(run.eta_seconds);
  if (run.jobs.done === run.jobs.total) return fact("Time left", left, activity(run));
  if (run.eta_is_rough) return fact("Time left", left, `A rough guess, from only ${plural(run.jobs.done, "job")}`);
  return fact("Time left", left, `Ends about ${expectedEnd(status.taken_at, run.eta_seconds)}`);
}

/** @param {Run} run */
function projected({ projected, shard }) {
  if (!projected) return fact("Projected total", h("span.none", {}, "–"), "Too few jobs are done to tell");
  const { total, low, high } = projected;
  const margin = (50 * (Number(high) - Number(low))) / (Number(total) || 1);
  const label = `Projected total${shard ? " of all shards" : ""}, ± ${margin.toLocaleString("en", { maximumSignificantDigits: 2 })}%`;
  return fact(label, digits(total), ["95% interval: ", digits(low), " to ", digits(high)]);
}

/** @param {Run} run */
function result({ id, total, solutions, shard }) {
  if (total !== null) {
    const copy = h("button.button", { "data-copy": "", "aria-label": "Copy the total" }, "Copy");
    return h("dl.total", {}, fact("Total", [digits(total), copy]));
  }
  if (!shard) return h("dl.total", {}, fact("Sum, which failed a check and is no total", digits(solutions)));
  const advice =
    `A shard has no total. Its ledger is the file \`ledger-${id}.csv\` in the coordinator's state directory. ` +
    "Gather the ledgers of all shards, and run `nqueens merge` on them.";
  return h("dl.counts", {}, fact("Result", "This shard is counted", prose(advice)));
}

/** @param {Run} run */
function waitsFor({ waits_for, shard }) {
  return h(
    "section.waits",
    { "data-key": "waits" },
    h("h3.label", {}, shard ? "The shard waits for" : "The total waits for"),
    h("ul", {}, waits_for.map((count) => h("li", {}, `${capitalised(count)}.`))),
  );
}

/** @param {Run} run */
function checks(run) {
  return h("section.checks", { "data-key": "checks" }, h("h3.label", {}, "What has been checked"), run.checks.map(check));
}

/**
 * A plain sentence, which opens to give the figures and what they prove.
 * @param {Run["checks"][number]} check
 */
function check({ name, outcome, summary, detail, proves }) {
  const mark = h("span.mark", { "aria-hidden": "true" }, MARKS[outcome] ?? "i");
  return h(
    `details.${outcome}`,
    { "data-key": name },
    h("summary", {}, mark, h("span.sentence", {}, summary)),
    h("p.note", {}, `${capitalised(name)}: ${detail}. `, prose(proves)),
  );
}
