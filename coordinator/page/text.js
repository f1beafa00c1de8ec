// Formats numbers, times and names for display.

import { h } from "./dom.js";

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A count with every digit. The gaps between thousands are only style, so a copy is plain digits.
 * @param {string} count
 */
export function digits(count) {
  const groups = count.split(/(?=(?:\d{3})+$)/);
  const selector = groups.length > 4 ? "span.digits.long" : "span.digits";
  return h(selector, { "data-key": count }, groups.map((group) => h("span", {}, group)));
}

/**
 * A length of time in its two largest units.
 * @param {number} seconds
 */
export function duration(seconds) {
  const all = Math.round(seconds);
  const [days, hours, minutes] = [all / 86400, (all / 3600) % 24, (all / 60) % 60].map(Math.floor);
  if (days >= 730) return plural(Math.round(days / 365), "year");
  if (days) return `${number(days)} d ${hours} h`;
  if (hours) return `${hours} h ${minutes} min`;
  return minutes ? `${minutes} min ${all % 60} s` : `${all} s`;
}

/** @param {number} seconds */
export function ago(seconds) {
  return seconds < 2 ? "just now" : `${duration(seconds)} ago`;
}

/**
 * A time in the reader's time zone, with only as much of the date as is needed.
 * @param {number} at Seconds since the Unix epoch.
 * @param {{ seconds?: boolean, day?: boolean }} [detail] What to show in any case.
 */
export function moment(at, { seconds = false, day = false } = {}) {
  const [date, today] = [new Date(at * 1000), new Date()];
  if (Number.isNaN(date.getTime())) return "beyond the calendar";
  const isToday = date.toDateString() === today.toDateString();
  return date.toLocaleString(undefined, {
    year: date.getFullYear() === today.getFullYear() ? undefined : "numeric",
    ...(isToday && !day ? {} : { month: "short", day: "numeric" }),
    hour: "numeric",
    minute: "2-digit",
    second: seconds ? "2-digit" : undefined,
  });
}

/**
 * When something that takes this long will end, with no more detail than a forecast has.
 * @param {number} now
 * @param {number} seconds
 */
export function expectedEnd(now, seconds) {
  const days = seconds / 86400;
  const date = new Date((now + seconds) * 1000);
  if (days < 2 || Number.isNaN(date.getTime())) return moment(now + seconds, { day: true });
  return date.toLocaleDateString(undefined, { year: "numeric", month: "long", day: days < 60 ? "numeric" : undefined });
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The unit of time that keeps this pace at 1 or more, and its length in seconds.
 * @param {number} jobsPerSecond
 * @returns {[string, number]}
 */
export function paceUnit(jobsPerSecond) {
  if (jobsPerSecond >= 1) return ["jobs/s", 1];
  return jobsPerSecond * 60 >= 1 ? ["jobs/min", 60] : ["jobs/h", 3600];
}

/**
 * @param {number} jobsPerSecond
 * @param {[string, number]} [unit]
 */
export function pace(jobsPerSecond, [name, seconds] = paceUnit(jobsPerSecond)) {
  return `${number(jobsPerSecond * seconds)} ${name}`;
}

/**
 * The share of jobs that are done, rounded down so that 100% means all.
 * @param {Run} run
 */
export function percent({ jobs }) {
  return jobs.done === jobs.total ? "100%" : `${(Math.floor((jobs.done * 1000) / jobs.total) / 10).toFixed(1)}%`;
}

/**
 * A share from 0 to 1, which is 0% only if it is 0.
 * @param {number} value
 */
export function share(value) {
  return value.toLocaleString("en", { style: "percent", maximumSignificantDigits: 4 });
}

/**
 * A name that a worker supplied. A name longer than a Kubernetes pod's (63 characters) is cut in the middle.
 * @param {string} name
 */
export function given(name) {
  const letters = [...name];
  const shown = letters.length > 63 ? [...letters.slice(0, 40), "…", ...letters.slice(-22)].join("") : name;
  // `bdi` keeps a name's writing direction from affecting the text around it.
  return h("bdi", { title: name }, shown);
}

/**
 * Our own prose, in which `backticks` mark commands.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));
}
