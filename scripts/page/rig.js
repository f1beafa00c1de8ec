// Real processes and a real browser, for the tests of the page.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { chromium, firefox } from "playwright-core";

const { BROWSER, BROWSER_BIN, NQUEENS, SCRATCH, SCREENSHOTS } = process.env;
const WIDE = { width: 1200, height: 600 };
const TABLET = { width: 800, height: 600 };
const PHONE = { width: 320, height: 600 };
const SCHEMES = BROWSER === "firefox" ? ["light"] : ["dark", "light"];

/** The commands that the page shows are to be run in the state directory, once there is one. */
const place = { env: { XDG_STATE_HOME: SCRATCH } };

const children = [];
/** Dialogs, errors and requests to elsewhere. */
const surprises = [];
let browser;

export const nqueens = (...args) => execFileSync(NQUEENS, args, { ...place, encoding: "utf8", stdio: "pipe" }).trim();

export function start(...args) {
  const child = spawn(NQUEENS, args, { ...place, stdio: ["ignore", "ignore", "pipe"] });
  children.push(child);
  child.stderr.resume();
  return child;
}

/** The process, with the `url` that it listens on. */
export async function startCoordinator(state, listen, ...args) {
  const child = start("coordinator", "--state", state, "--listen", listen, ...args);
  const lines = [];
  for await (const line of createInterface(child.stderr)) {
    lines.push(line);
    if (line.includes("listening on ")) break;
  }
  child.stderr.resume();
  place.cwd = state;
  return Object.assign(child, { url: lines.at(-1)?.match(/listening on (\S+)/)?.[1] ?? assert.fail(lines.join("\n")) });
}

export async function end(child, signal = "SIGKILL") {
  child.kill(signal);
  if (child.exitCode === null && child.signalCode === null) await once(child, "exit");
}

export async function endAll() {
  await Promise.all(children.map((child) => end(child)));
  await browser?.close();
}

/** A tab in a browser profile of its own. */
export async function open(url, options = {}) {
  // The channel has Playwright drive an unpatched Firefox, through WebDriver BiDi.
  browser ??= await (BROWSER === "firefox"
    ? firefox.launch({ channel: "moz-firefox", executablePath: BROWSER_BIN })
    : chromium.launch({ executablePath: BROWSER_BIN }));
  return openTab(await browser.newContext({ viewport: WIDE, locale: "en-GB", ...options }), url);
}

/** A tab that shares its cache and its connections with the others of this context. */
export async function openTab(context, url) {
  const page = await context.newPage();
  page.setDefaultTimeout(45_000);
  page.on("dialog", (dialog) => surprises.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  // To take a picture Playwright adds a style, which the page's policy refuses.
  const report = (text) => (SCREENSHOTS && text.includes("style-src-elem")) || surprises.push(text);
  page.on("pageerror", (error) => report(String(error)));
  page.on("console", (message) => message.text().includes("Policy") && report(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || surprises.push(request.url()));
  await page.goto(url);
  return page;
}

/** Checks that the page fits each screen, with every count and name whole, and takes its pictures. */
export async function looksRight(page, state) {
  for (const [screen, viewport] of Object.entries({ narrow: PHONE, tablet: TABLET, wide: WIDE })) {
    await page.setViewportSize(viewport);
    assert.equal(await page.evaluate(pageOverflow), 0, screen);
    assert.deepEqual(await page.evaluate(overflowingTexts), [], screen);
    for (const colorScheme of SCREENSHOTS ? SCHEMES : []) {
      await page.emulateMedia({ colorScheme });
      const path = `${SCREENSHOTS}/${BROWSER}-${state}-${screen}-${colorScheme}.png`;
      await page.screenshot({ path, fullPage: true });
    }
  }
  assert.deepEqual(surprises, []);
}

function pageOverflow() {
  const boxes = [document.documentElement, ...document.querySelectorAll(".scroll")];
  return Math.max(...boxes.map((box) => box.scrollWidth - box.clientWidth));
}

function overflowingTexts() {
  const right = (element) => element.getBoundingClientRect().right;
  const overflows = (element) => right(element) > right(element.closest("dd, .amount, th")) + 1;
  return [...document.querySelectorAll(".digits, th bdi")].filter(overflows).map((element) => element.textContent);
}
