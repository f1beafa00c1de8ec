// The two pictures of a run: its throughput over time, and the map of its jobs.

import { h } from "./dom.js";
import { duration, moment, number, pace, paceUnit } from "./text.js";

const MOST_BARS = 80;
/** Periods are merged until a bar stands for about this many jobs. With fewer, the bars would be mostly noise. */
const JOBS_A_BAR = 8;
const MAP_COLUMNS = 40;

/**
 * @param {Run} run
 * @param {number} now
 */
export function throughput(run, now) {
  const { start_at: start, jobs } = run.history;
  if (!jobs.length) return figure("Throughput", "", h("p.blank", {}, run.ended_at ? "No results" : "No results yet"));
  // Second counts may have arrived after the run ended.
  const last = Math.max(run.ended_at ?? now, run.last_result_at ?? 0, start);
  const end = last + 1;
  const { bars, step } = toBars(run.history, end);
  const peak = Math.max(...bars);
  const [unit, unitSeconds] = paceUnit(peak);
  const top = roundUp(peak * unitSeconds);
  const when = (/** @type {number} */ at) => moment(at, { seconds: end - start < 600 });
  const width = Math.min(0.8, bars.length / 16);
  const rects = bars.map((rate, i) => {
    const height = (rate * unitSeconds) / top;
    const tip = `${when(start + i * step)}: ${pace(rate, [unit, unitSeconds])}`;
    return h("rect", { x: i + (1 - width) / 2, y: 1 - height, width, height }, h("title", {}, tip));
  });
  const label = `Throughput over time, at most ${pace(peak)}`;
  const view = { viewBox: `0 0 ${bars.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return figure(
    "Throughput",
    `${unit}, a bar for ${duration(step)}`,
    h(
      "div.chart",
      {},
      h("div.y-axis", {}, [top, top / 2, 0].map((tick) => h("span", {}, number(tick)))),
      h("svg", view, rects),
      h("div.x-axis", {}, h("span", {}, when(start)), h("span", {}, run.ended_at ? when(last) : "now")),
    ),
  );
}

/**
 * Jobs a second in each bar up to `end`. The time since the last result shows as empty bars.
 * @param {Run["history"]} history
 * @param {number} end
 */
function toBars({ start_at: start, step_seconds: period, jobs }, end) {
  const span = Math.max(end - start, (jobs.length - 1) * period + 1);
  const all = jobs.reduce((sum, more) => sum + more, 0);
  const wanted = Math.min(MOST_BARS, Math.max(12, all / JOBS_A_BAR));
  const merged = Math.ceil(span / period / wanted);
  const step = period * merged;
  // A very short last period would give a noisy bar, so it joins the bar before it.
  const last = Math.max(Math.round(span / step), 1) - 1;
  /** @type {number[]} */
  const sums = new Array(last + 1).fill(0);
  jobs.forEach((done, i) => (sums[Math.min(Math.floor(i / merged), last)] += done));
  return { step, bars: sums.map((sum, i) => sum / (i === last ? span - last * step : step)) };
}

/**
 * The next round number, for the top of an axis.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((round) => round * power >= value) ?? 10);
}

/** @param {Run} run */
export function jobMap({ map, jobs, shard, state }) {
  const pending = state === "cancelled" ? "not counted" : "waiting";
  const cells = map.done.map((done, i) => {
    const first = (shard?.first_job ?? 0) + i * map.cell_jobs;
    const size = Math.min(map.cell_jobs, jobs.total - i * map.cell_jobs);
    const leased = map.leased[i];
    const kind = leased ? "leased" : done === size ? "done" : done ? "partly" : "waiting";
    const ids = size === 1 ? `Job ${first}` : `Jobs ${first} to ${first + size - 1}`;
    const tip = `${ids}: ${number(done)} done, ${number(leased)} being counted, ${number(size - done - leased)} ${pending}`;
    const place = { x: i % MAP_COLUMNS, y: Math.floor(i / MAP_COLUMNS), width: 0.82, height: 0.82, rx: 0.16 };
    return h(`rect.${kind}`, place, h("title", {}, tip));
  });
  const viewBox = `0 0 ${MAP_COLUMNS - 0.18} ${Math.ceil(cells.length / MAP_COLUMNS)}`;
  const key = (/** @type {string} */ kind, /** @type {number} */ count, label = kind) =>
    h(`li.${kind}`, {}, h("b", {}, number(count)), ` ${label}`);
  return figure(
    "Jobs",
    map.cell_jobs > 1 ? `${number(map.cell_jobs)} to a square` : "one to a square",
    h("svg.map", { viewBox, role: "img", "aria-label": "Map of the jobs" }, cells),
    h("ul.key", {}, key("done", jobs.done), key("leased", jobs.leased, "being counted"), key("waiting", jobs.pending, pending)),
  );
}

/**
 * @param {string} title
 * @param {string} note
 * @param {Child[]} content
 */
function figure(title, note, ...content) {
  return h("figure", {}, h("figcaption", {}, h("span.label", {}, title), h("span.note", {}, note)), content);
}
