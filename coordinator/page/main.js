// Polls /status and draws the page from it.

import { command, fullCommand } from "./commands.js";
import { byId, h, show } from "./dom.js";
import { inOrder, overview } from "./overview.js";
import { runCard, stateOf } from "./runs.js";
import { duration, moment, number, percent, plural, prose } from "./text.js";
import { hardware, sortBy, workerTable } from "./workers.js";

const POLL_MS = 2000;
/** After this delay the page shows that it is offline, but it still accepts the reply until the timeout. */
const LATE_MS = 3000;
const TIMEOUT_MS = 30_000;
/** The page's own address, less any password in it, which `fetch` would refuse. */
const HERE = location.origin + location.pathname;
/** A browser allows six connections to a server across all tabs, so only the oldest tab polls, and it broadcasts. */
const otherTabs = new BroadcastChannel(HERE);
const OPENED_AT = Date.now() + Math.random();

/** @type {import("./workers.js").View} */
const view = { sort: "trouble", descending: false, filter: "", rows: 50 };
let endedRunsShown = 5;
/** The id of the run whose card the reader chose or is using. The URL's hash keeps a choice across a reload. */
let chosenRun = location.hash.slice(1);
/** @type {Status | null} */
let status = null;
let heardAt = 0;
/** Why the latest poll failed, if it did. */
let lost = "";
let wantsToken = false;
/** Until this time, by `performance.now()`, this tab does not poll, and waits for an older tab's broadcast. */
let followsUntil = 0;
/** The timer that ends that wait, or 0 while this tab polls. */
let followTimer = 0;

/**
 * Long-polls the status: the coordinator delays its reply by `waitMs`, or less if it is stopping. So the page
 * sees the end of a run, even from a hidden tab, whose timers the browser slows down.
 * @param {number} waitMs
 */
async function poll(waitMs) {
  const followsFor = followsUntil - performance.now();
  followTimer = followsFor > 0 ? setTimeout(poll, followsFor, 0) : 0;
  if (followTimer) return;
  const askedAt = Date.now();
  const late = setTimeout(miss, waitMs + LATE_MS, "It does not answer.");
  try {
    const signal = AbortSignal.timeout(waitMs + TIMEOUT_MS);
    // Without `no-store`, the browser's cache makes equal requests of several tabs wait for each other.
    const reply = await fetch(new URL(`status?wait=${waitMs / 1000}`, HERE), { cache: "no-store", signal });
    wantsToken = reply.status === 401 || reply.status === 403;
    if (reply.ok) {
      hear(await reply.json());
      otherTabs.postMessage({ status, openedAt: OPENED_AT });
    }
    lost = reply.ok ? "" : `It answers with HTTP ${reply.status}.`;
  } catch {
    lost = "It does not answer.";
  }
  clearTimeout(late);
  // A server that replies early does not support long polls, so wait here instead of flooding it.
  const hasWaited = Date.now() - askedAt >= waitMs / 2;
  if (!lost && !status?.stopping && hasWaited) poll(pollGap());
  else if (!wantsToken) setTimeout(poll, POLL_MS, 0);
  draw();
}

/** Polls again at once, since a run that ended before the next poll would be missed. */
function stopFollowing() {
  followsUntil = 0;
  if (!followTimer) return;
  clearTimeout(followTimer);
  poll(0);
}

/** A large fleet makes a large reply, so it is asked for less often. */
function pollGap() {
  return POLL_MS + (status?.workers.length ?? 0) / 2;
}

/** @param {Status} latest */
function hear(latest) {
  status = latest;
  heardAt = Date.now() / 1000;
}

/** @param {string} why */
function miss(why) {
  lost = why;
  draw();
}

/** The state of the connection to the coordinator, as a label. */
function link() {
  if (wantsToken) return "Signed out";
  if (!status?.stopping) return lost ? "Offline" : "Live";
  return status.runs.length && status.runs.every((run) => run.ended_at !== null) ? "Finished" : "Stopped";
}

function draw() {
  document.body.dataset.link = link();
  show("link", link());
  show("lost", linkNotice());
  document.title = title();
  if (!status) return;
  show("health", health(status));
  drawRuns(status);
  drawFleet(status);
  show("version", `nqueens ${status.version}`);
}

function title() {
  if (!status || !["Live", "Finished"].includes(link())) return `${link()} · nqueens`;
  const [run] = inOrder(status.runs);
  if (!run) return "nqueens";
  const state = stateOf(run) === "running" ? percent(run) : stateOf(run);
  const left = run.eta_seconds === null ? "" : `, ${duration(run.eta_seconds)} left`;
  const shard = run.shard ? `, shard ${run.shard.name}` : "";
  return `${status.problems.length ? "⚠ " : ""}n = ${run.n}${shard}: ${state}${left} · nqueens`;
}

function linkNotice() {
  const age = heardAt ? ` The figures below are from ${moment(heardAt, { seconds: true })}.` : "";
  switch (link()) {
    case "Signed out":
      return notice("minor", "The coordinator wants another token.", `Reload this page, and give the one in its file read-token as the password.${age}`);
    case "Offline":
      return notice("serious", "Lost the coordinator.", `${lost}${age} This page keeps trying.`);
    case "Stopped":
      return notice("minor", "The coordinator was stopped.", `This page goes on when it is started again.${age}`);
    case "Finished": {
      const tone = status?.runs.some((run) => run.state === "failed") ? "minor" : "well";
      return notice(tone, "Every run has ended, and the coordinator has stopped.", "The figures below are final.");
    }
    default:
      return null;
  }
}

/** @param {Status} status */
function health({ problems, runs, workers, needs_token }) {
  const current = problems.filter(({ serious }) => serious || link() === "Live");
  if (current.length || link() !== "Live") {
    return current.map(({ serious, what, advice }) => notice(serious ? "serious" : "minor", what, advice, fullCommand(advice, needs_token)));
  }
  const busy = workers.filter((worker) => worker.jobs_leased > 0);
  const running = runs.some((run) => run.state === "running");
  const fleet = `Counting on ${hardware(busy)} of ${plural(busy.length, "worker")}.`;
  return running && notice("well", "All is well.", busy.length ? fleet : "");
}

/**
 * @param {string} kind
 * @param {string} what
 * @param {string} advice
 * @param {Child} [more]
 */
function notice(kind, what, advice, more = null) {
  return h(`div.notice.${kind}`, {}, h("div", {}, h("p", {}, h("bdi", {}, what), " ", prose(advice)), more));
}

/**
 * A line for each run, and the card of the chosen one, or else of the first.
 * @param {Status} status
 */
function drawRuns(status) {
  const runs = inOrder(status.runs);
  const run = runs.find(({ id }) => id === chosenRun) ?? runs[0];
  const isLive = link() === "Live";
  const isIdle = isLive && runs.every((run) => run.ended_at !== null);
  const invitation = h(
    "section.card.empty",
    { "data-key": "invitation" },
    h("h2", {}, run ? "Every run has ended" : "No runs yet"),
    h("p", {}, `Submit ${run ? "another" : "a"} count with:`),
    command("submit 22", status.needs_token),
  );
  show("runs", run && [overview(runs, run, endedRunsShown), runCard(run, status, isLive)], isIdle && invitation);
}

/** @param {Status} status */
function drawFleet({ workers, needs_token }) {
  byId("fleet").hidden = link() === "Finished";
  byId("filter").hidden = workers.length < 10 && !view.filter;
  const working = workers.filter((worker) => !worker.trouble);
  const troubled = workers.length - working.length;
  const summary = `${number(working.length)} with ${hardware(working)}${troubled ? `, and ${number(troubled)} in trouble` : ""}`;
  show("fleet-summary", workers.length ? summary : "None connected");
  const invitation = h("div.empty", {}, h("p", {}, "Add one with:"), command("worker", needs_token));
  show("workers", workers.length > 0 && workerTable(workers, view), !working.length && invitation);
}

/**
 * Shows more of a list. The focus goes to the first new item, since the button may be gone.
 * @param {string} items
 * @param {() => void} lengthen
 */
function showMore(items, lengthen) {
  const before = document.querySelectorAll(items).length;
  lengthen();
  draw();
  /** @type {HTMLElement | undefined} */ (document.querySelectorAll(items)[before])?.focus();
}

/**
 * Keeps a run's card on the page while the reader uses it, even if the order of the runs changes.
 * @param {Event} event
 */
function chooseRun({ target }) {
  if (target instanceof Element) chosenRun = target.closest("[data-run]")?.getAttribute("data-run") ?? chosenRun;
}

/** Stores the chosen run in the URL, and brings its card into view if the list has pushed it out. */
function goToCard() {
  location.replace(`#${chosenRun}`);
  const card = document.querySelector(".run");
  if (card && card.getBoundingClientRect().top > innerHeight * 0.6) card.scrollIntoView();
}

/**
 * The Clipboard API is missing on plain HTTP from another machine, so this copies a selection.
 * @param {HTMLElement} button
 */
function copyTotal(button) {
  getSelection()?.selectAllChildren(button.previousElementSibling ?? button);
  if (document.execCommand("copy")) button.textContent = "Copied";
}

byId("runs").addEventListener("focusin", (event) => {
  if (event.target instanceof Element && event.target.closest(".run")) chooseRun(event);
});

document.addEventListener("click", (event) => {
  chooseRun(event);
  const { target } = event;
  const isOnLine = target instanceof Element && target.closest(".overview li") && !target.closest(".digits");
  const { sort, more, copy } = target instanceof HTMLButtonElement ? target.dataset : {};
  if (sort) sortBy(view, sort);
  if (more === "workers") showMore("tbody tr", () => (view.rows *= 4));
  if (more === "runs") showMore(".overview li button", () => (endedRunsShown *= 4));
  draw();
  if (isOnLine) goToCard();
  if (copy !== undefined) copyTotal(/** @type {HTMLElement} */ (target));
});

addEventListener("hashchange", () => {
  chosenRun = location.hash.slice(1);
  draw();
});

otherTabs.addEventListener("message", ({ data }) => {
  if (data.isClosing) return stopFollowing();
  if (wantsToken) return;
  hear(data.status);
  lost = "";
  if (data.openedAt < OPENED_AT) followsUntil = performance.now() + pollGap() + LATE_MS;
  draw();
});

addEventListener("pagehide", () => {
  if (!followTimer) otherTabs.postMessage({ isClosing: true });
});

byId("filter").addEventListener("input", ({ target }) => {
  view.filter = /** @type {HTMLInputElement} */ (target).value;
  draw();
});

poll(0);
