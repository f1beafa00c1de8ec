// The row of figures at the foot of a run's card.

import { h } from "./dom.js";
import { ago, duration, moment, number, pace, plural, share } from "./text.js";

/**
 * @param {Run} run
 * @param {number} now
 */
export function facts(run, now) {
  return [
    run.ended_at === null ? speed(run, now) : took(run, run.ended_at),
    fact("Core-hours", hours(run.core_seconds), !run.gpu_seconds && run.counts > 0 && timeOfJob(run)),
    run.gpu_seconds > 0 && fact("GPU-hours", hours(run.gpu_seconds)),
    countedTwice(run),
    conflicts(run),
  ];
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [note]
 */
export function fact(label, value, note = null) {
  return h("div", {}, h("dt.label", {}, label), h("dd.value", {}, value), note && h("dd.note", {}, note));
}

/** @param {Run} run */
export function wasOnlyImported(run) {
  return run.state !== "cancelled" && run.jobs.done > 0 && run.last_result_at === null;
}

/**
 * @param {Run} run
 * @param {number} now
 */
function speed(run, now) {
  const age = run.last_result_at !== null && `Last result ${ago(now - run.last_result_at)}`;
  return fact("Speed", run.jobs_per_second ? pace(run.jobs_per_second) : "–", age);
}

/**
 * @param {Run} run
 * @param {number} endedAt
 */
function took(run, endedAt) {
  if (wasOnlyImported(run)) return fact("Imported", moment(endedAt), "It was counted elsewhere");
  const resultsHere = run.history.jobs.reduce((sum, jobs) => sum + jobs, 0);
  const seconds = endedAt - run.submitted_at;
  const time = seconds < 1 ? "Under 1 s" : duration(seconds);
  return fact(resultsHere < run.jobs.done ? "Took after its import" : "Took", time, `Ended ${moment(endedAt)}`);
}

/** @param {Run} run */
function timeOfJob({ core_seconds, counts }) {
  const seconds = core_seconds / counts;
  return `${seconds < 1 ? `${number(seconds * 1000)} ms` : duration(seconds)} a job`;
}

/** @param {Run} run */
function countedTwice({ audits, confirmed_by_other_host: byTwo }) {
  const aim = audits.share ? `Audits take ${share(audits.share)} of jobs` : "Audits are off";
  const who = byTwo === audits.confirmed ? "by two machines" : byTwo ? `(${number(byTwo)} by two machines)` : "by one machine";
  return fact("Counted twice", audits.confirmed ? [plural(audits.confirmed, "job"), h("span.note", {}, ` ${who}`)] : "None", aim);
}

/** @param {Run} run */
function conflicts({ conflicts: { open, settled } }) {
  const value = open ? h("span.bad", {}, `${number(open)} open`) : settled ? "None open" : "None";
  return fact("Conflicts", value, settled ? `${number(settled)} settled` : "Jobs whose counts differ");
}

/** @param {number} seconds */
function hours(seconds) {
  const all = seconds / 3600;
  return all < 1 ? all.toLocaleString("en", { maximumSignificantDigits: 2 }) : number(all);
}
