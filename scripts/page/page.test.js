// One page, never reloaded, follows a real coordinator through its life. Run by check-page.sh.

import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { after, before, test } from "node:test";

import { end, endAll, looksRight, nqueens, open, openTab, start, startCoordinator } from "./rig.js";

const STATE = `${process.env.SCRATCH}/${process.env.BROWSER}`;
/** Two ledgers of one plan. The host w1 has miscounted one job, and the host ref none. */
const LEDGERS = new URL("../../cli/tests/data/ledgers/three-way/", import.meta.url);
const EVIL = "<img src=x onerror=alert(1)>\u202e";
const EVIL_SHOWN = "<img src=x onerror=alert(1)>\\u{202e}";
const POD = "nqueens-worker-7d9f8b6c5d-x2k4q.gpu-node-rack12-01";

let page, coordinator, evil, steady;

const steer = (words) => nqueens(...words.split(" "), "--state", STATE);
const startWorker = (name, ...args) => start("worker", "--coordinator", coordinator.url, "--threads", "1", "--name", name, ...args);
const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const fact = (label) => page.locator(`.run div:has(> dt:text-matches("^${label}")) .value`).first();
const total = () => page.locator(".total .digits").textContent();
const line = (hasText) => page.locator(".overview li", { hasText });
const names = () => page.locator("tbody th").allTextContents();
const sortBy = (name) => page.getByRole("button", { name }).click();

let hasFailed = false;

/** A test that builds on those before it. After a failure it would only wait for its timeouts. */
function step(name, body) {
  test(name, async (context) => {
    if (hasFailed) return context.skip("an earlier step failed");
    hasFailed = true;
    await body(context);
    hasFailed = false;
  });
}

async function restart(...args) {
  coordinator = await startCoordinator(STATE, new URL(coordinator.url).host, ...args);
}

before(async () => {
  coordinator = await startCoordinator(STATE, "127.0.0.1:0", "--lease", "4s");
  page = await open(coordinator.url);
});

after(endAll);

step("an empty coordinator shows commands that work", async () => {
  await sees("h2", "No runs yet");
  await looksRight(page, "empty");
  const [, ...submit] = (await page.locator("#runs pre").textContent()).split(" ");
  nqueens(...submit.map((word) => (word === "22" ? "12" : word)));
  await sees(".notice", "No worker is counting");
  assert.equal(await fact("Progress").textContent(), "0.0%");
  assert.equal(await fact("Time left").textContent(), "–");
  const [, ...join] = (await page.locator("#workers pre").textContent()).split(" ");
  assert.equal(await page.locator(".notice pre").textContent(), `nqueens ${join.join(" ")}`);
  await sees("a.button", "Partial ledger");
  steady = start(...join, "--threads", "1", "--name", POD);
  await sees("tbody th", POD);
});

step("a finished run shows its total, its checks and its ledger", async () => {
  await sees(".checks .passed summary", "symmetries");
  await sees(".checks .passed summary", "published");
  await sees(".checks .skipped summary", "No other machine");
  await sees("#runs pre", "nqueens submit");
  assert.equal(await total(), "14200");
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("a.button").click()]);
  assert.match(download.suggestedFilename(), /^ledger-q12-\w+\.csv$/);
  assert.match(nqueens("verify", await download.path()), /14200/);
  await looksRight(page, "done");
});

step("the total can be copied from the keyboard", async () => {
  await page.getByRole("button", { name: "Copy the total" }).press("Enter");
  await page.evaluate(() => document.body.appendChild(document.createElement("textarea")).focus());
  await page.keyboard.press("Control+V");
  assert.equal(await page.locator("textarea").inputValue(), "14200");
  await page.locator("textarea").evaluate((box) => box.remove());
});

step("a selection and the focus stay with their run when another finishes", async () => {
  await line("12 queens").locator(".digits").click();
  await page.locator("summary", { hasText: "symmetries" }).click();
  await page.locator("a.button").focus();
  await line("12 queens").locator(".digits").evaluate((digits) => getSelection().selectAllChildren(digits));
  steer("submit 13 --method stars");
  await sees(".overview li:first-child .digits", "73712");
  assert.equal(await page.evaluate(() => String(getSelection())), "14200");
  assert.match(await page.evaluate(() => document.activeElement.href), /q12-/);
  assert.ok(await page.getByText("Mod-8 identity").isVisible());
  await line("13 queens").getByRole("button").click();
  await sees(".checks .passed summary", "Self-check passed");
});

step("each run has a line, a running one has its forecast, and names stay text", async () => {
  evil = startWorker(EVIL);
  steer("submit 22 --method dfs --jobs 1000000 --audit 0.001%");
  ["0,3", "0,4"].forEach((square) => steer(`submit 20 --queen ${square}`));
  await line("22 queens").getByRole("button").click();
  await sees(".run", "Ends about");
  await sees(".notice.well", "2 threads of 2 workers");
  await sees(".map .leased");
  await sees(".facts", "0.001% of jobs");
  assert.match(await page.title(), /^n = 22: \d+\.\d%, .* left/);
  assert.deepEqual((await page.locator(".overview li button").allTextContents()).slice(1, 3), [
    "20 queens queen on 0,3",
    "20 queens queen on 0,4",
  ]);
  const badges = await page.locator(".overview .badge").allTextContents();
  assert.deepEqual(badges, ["running", "queued", "queued", "done", "done"]);
  assert.deepEqual(await names(), [EVIL_SHOWN, POD]);
  assert.equal(await page.locator("main img").count(), 0);
  await looksRight(page, "running");
});

step("a silent worker is named, and its threads are not counted", async () => {
  evil.kill("SIGSTOP");
  await sees(".notice", `gone silent: ${EVIL_SHOWN}`);
  await sees("tbody tr:first-child .badge", "silent");
  assert.equal(await page.locator("#fleet-summary").textContent(), "1 with 1 thread, and 1 in trouble");
  assert.equal(await page.locator("main img").count(), 0);
  await looksRight(page, "trouble");
});

step("a stop is told from a loss, and a restart revives the chart but no dead worker", async () => {
  const chartStart = () => page.locator(".x-axis span").first().textContent();
  const started = await chartStart();
  await Promise.all([end(evil), end(steady), end(coordinator, "SIGTERM")]);
  await sees("#lost", "The coordinator was stopped");
  await looksRight(page, "stopped");
  await restart();
  await sees("#link", "Live");
  assert.equal(await page.locator("#lost").textContent(), "");
  assert.equal(await chartStart(), started);
  assert.match(await page.locator("#health").textContent(), /^No worker is counting.*not called since the restart/);
  await sees("tbody .badge", "awaited");
});

// The lease is now a minute, so only the end of its connection can tell of the worker's death in time.
step("a killed worker leaves the time left, and is told from its namesake", async () => {
  steady = startWorker(POD);
  await sees(".run", "Ends about");
  await end(steady);
  await page.locator("tbody .badge", { hasText: "disconnected" }).waitFor({ timeout: 30_000 });
  assert.equal(await fact("Time left").textContent(), "–");
  await sees(".hero", "Waiting for a worker");
  const [name] = await page.locator("tbody tr:has-text('disconnected') th").allTextContents();
  assert.match(name, / #[0-9a-f]{6}$/);
  await sees(".notice", name);
});

step("paused and cancelled runs say so", async () => {
  const open = JSON.parse(steer("status --json")).runs.filter((run) => run.state === "running");
  open.forEach(({ id }, place) => steer(`${place === 2 ? "cancel" : "pause"} ${id}`));
  await sees(".notice", "Every unfinished run is paused");
  await line("cancelled").getByRole("button").click();
  assert.match(await page.locator(".run").textContent(), /No results(?! yet).*not counted/);
});

step("on a phone, a tap brings the run's card into view, and a reload keeps the choice", async () => {
  await page.setViewportSize({ width: 320, height: 500 });
  await line("13 queens").getByRole("button").click();
  assert.ok((await page.locator(".total").boundingBox()).y < 400);
  await page.reload();
  assert.equal(await total(), "73712");
  await line("22 queens").getByRole("button").click();
});

step("a frozen coordinator is missed", async () => {
  coordinator.kill("SIGSTOP");
  await sees("#lost", "Lost the coordinator");
  assert.equal(await page.locator("a.button").count(), 0);
  await looksRight(page, "lost");
  coordinator.kill("SIGCONT");
  await sees("#link", "Live");
});

step("dark mode is dark", async (context) => {
  if (process.env.BROWSER === "firefox") return context.skip("Playwright cannot set its scheme");
  const red = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return Number(await page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  };
  assert.ok((await red("dark")) < 40 && (await red("light")) > 215);
});

// No test can count this far or start this many processes, so a real reply is enlarged.
step("10,000 workers can be sorted and filtered, and a count keeps its 23 digits", async () => {
  const huge = "98765432109876543210987";
  const status = JSON.parse(steer("status --json"));
  status.runs.forEach((run) => Object.assign(run, { solutions: huge, total: run.total && huge, gpu_seconds: 7200 }));
  Object.assign(status.runs[1], { state: "failed", total: null });
  const [worker] = status.workers;
  status.workers = Array.from({ length: 10_000 }, (_, i) => ({
    ...worker,
    id: String(i),
    name: `node-${i}`,
    host: "h".repeat(255),
    kernel: i === 1 ? "opencl" : worker.kernel,
    threads: 8,
    jobs_per_second: ((i + 500) % 10_000) / 1000,
    trouble: i === 7777 ? "stuck" : null,
  }));
  let answered = false;
  await page.route("**/status?*", async (route) => {
    // The next poll is left waiting, as it would be by the coordinator.
    if (!answered) await route.fulfill({ json: ((answered = true), status) });
  });
  await sees("#fleet-summary", "9,999 with 79,984 threads and 1 GPU");
  assert.equal(await fact("GPU-hours").textContent(), "2");
  assert.equal(await fact("Sum so far").textContent(), huge);
  assert.deepEqual((await names()).slice(0, 2), ["node-7777", "node-0"]);
  await looksRight(page, "crowd");
  await line("12 queens").getByRole("button").click();
  await looksRight(page, "huge");
  await line("failed").getByRole("button").click();
  assert.equal(await fact("Sum, which failed").textContent(), huge);
  await sortBy("Speed");
  assert.equal((await names())[0], "node-9499");
  await sortBy("Speed");
  assert.equal((await names())[0], "node-9500");
  await page.getByRole("searchbox").fill("NODE-42");
  await page.getByRole("button", { name: "Show more" }).press("Enter");
  assert.equal((await names()).length, 111);
  assert.equal(await page.evaluate(() => document.activeElement.sectionRowIndex), 50);
  await page.close();
});

step("a private page takes the token as a password, and asks for the next one", async () => {
  await end(coordinator);
  await restart("--private");
  const password = readFileSync(`${STATE}/read-token`, "utf8").trim();
  assert.equal((await fetch(coordinator.url)).status, 401);
  page = await open(coordinator.url, { httpCredentials: { username: "anyone", password } });
  await sees("h2", "22 queens");
  await sees("#workers pre", "--token-file");
  await sees("#workers .note", "state directory");
  await end(coordinator);
  rmSync(`${STATE}/read-token`);
  await restart("--private");
  await sees("#lost", "wants another token");
  await page.close();
});

let judge, rightTotal;

const call = (...args) => nqueens(...args, "--coordinator", coordinator.url);
const importLedger = (name) => nqueens("import", fileURLToPath(new URL(name, LEDGERS)), "--state", `${STATE}-trust`);

// While the third host is there, though frozen, the coordinator leaves the conflict to it.
step("a conflict takes the total away until a third machine decides it", async () => {
  coordinator = await startCoordinator(`${STATE}-trust`, "127.0.0.1:0", "--lease", "10m");
  importLedger("good.csv");
  judge = startWorker("judge", "--host", "judge");
  page = await open(coordinator.url);
  rightTotal = await total();
  judge.kill("SIGSTOP");
  importLedger("w1.csv");
  await sees(".notice.serious", "two different counts for 1 job");
  await sees(".waits", "A deciding count of 1 job");
  assert.equal(await page.locator(".total").count(), 0);
  await looksRight(page, "conflict");

  judge.kill("SIGCONT");
  await sees(".notice.serious", "does not trust the machine w1, which gave a wrong count");
  assert.equal(await total(), rightTotal);
  await sees(".checks .passed summary", "Two different machines");
  await sees(".facts", "1 settled");
  await looksRight(page, "settled");
});

step("a doubted host is explained, and the page's command readmits it", async () => {
  call("recount", "14", "--host", "judge");
  await sees(".notice", "checked 1 of its 201 jobs");
  await sees(".waits", "A new count of 200 jobs");
  await sees("tbody .badge", "shut out");
  assert.equal(await page.locator(".total").count(), 0);
  await page.getByText("The full command").last().click();
  await looksRight(page, "doubted");
  const notice = page.locator(".notice", { hasText: "does not trust the machine judge" });
  const [, ...readmit] = (await notice.locator("pre").textContent()).split(" ");
  nqueens(...readmit);
  assert.equal(await total(), rightTotal);
  await Promise.all([page.close(), end(judge), end(coordinator)]);
});

step("an imported run claims no time, and runs of one name are told apart", async () => {
  const ledger = `${STATE}-q12.csv`;
  writeFileSync(ledger, `${steer("export 12")}\n`);
  nqueens("import", ledger, "--state", `${STATE}-import`);
  coordinator = await startCoordinator(`${STATE}-import`, "127.0.0.1:0");
  const id = call("submit", "12", "--method", "dfs");
  page = await open(coordinator.url);
  await sees(".overview li button", id);
  await line("Imported").getByRole("button").click();
  assert.equal(await total(), "14200");
  assert.doesNotMatch(await page.locator(".facts").textContent(), /Took/);
  await looksRight(page, "imported");
  await Promise.all([page.close(), end(coordinator)]);
});

// A browser makes only six connections to one host.
step("eight tabs of one browser stay live, also without the first, and each is left with the total", async () => {
  coordinator = await startCoordinator(`${STATE}-tabs`, "127.0.0.1:0", "--exit-when-done", "10");
  const tabs = [await open(coordinator.url)];
  while (tabs.length < 8) tabs.push(await openTab(tabs[0].context(), coordinator.url));
  for (page of tabs) await sees("#link", "Live");
  // Leaving a page sends `pagehide` in every browser, which closing it through Playwright may not.
  const first = tabs.shift();
  await first.goto("about:blank");
  await first.close();
  const links = await Promise.all(tabs.map((tab) => tab.evaluate(linksDuringDraws, 3)));
  assert.deepEqual(links.flat(), Array(7).fill("Live"));
  startWorker("last");
  for (page of tabs) {
    await sees("#lost .well", "Every run has ended");
    assert.equal(await total(), "724");
  }
  await looksRight(page, "finished");
  await page.context().close();
});

/** What the page's corner has said, by the time that the page has been drawn this many more times. */
function linksDuringDraws(draws) {
  const said = new Set();
  return new Promise((resolve) => {
    new MutationObserver(() => {
      said.add(document.body.dataset.link);
      if (--draws === 0) resolve([...said]);
    }).observe(document.body, { attributes: true });
  });
}

step("a shard that exits when done leaves the page with the name of its ledger", async () => {
  const shard = ["12", "--jobs", "9", "--shard", "2/3"];
  coordinator = await startCoordinator(`${STATE}-shard`, "127.0.0.1:0", "--exit-when-done", ...shard);
  page = await open(coordinator.url);
  await sees("#link", "Live");
  assert.match(await page.title(), /shard 2\/3/);
  startWorker("last");
  await sees("#lost .well", "Every run has ended");
  const file = await page.locator(".run code").first().textContent();
  assert.match(readFileSync(`${STATE}-shard/${file}`, "utf8"), /shard: 2\/3/);
  await looksRight(page, "shard");
  await page.close();
});
