// Commands that reach this coordinator the way that the browser did.

import { h } from "./dom.js";
import { prose } from "./text.js";

/** The commands in a problem's advice that call the coordinator, and that lack only its address. */
const CALLS = /`nqueens (worker|(?:resume|readmit|recount) [^`]+)`/g;

/**
 * A command on a line of its own.
 * @param {string} words
 * @param {boolean} needsToken
 */
export function command(words, needsToken) {
  return [h("pre", {}, commandLine(words, needsToken)), needsToken && h("p.note", {}, prose(whereToRun(words)))];
}

/**
 * A problem's advice, with its commands completed.
 * @param {string} advice
 * @param {boolean} needsToken
 */
export function withAddress(advice, needsToken) {
  const [call] = advice.matchAll(CALLS);
  const completed = advice.replace(CALLS, (_, words) => `\`${commandLine(words, needsToken)}\``);
  return [prose(completed), call && needsToken && h("span.note", {}, " ", prose(whereToRun(call[1])))];
}

/**
 * @param {string} words
 * @param {boolean} needsToken
 */
function commandLine(words, needsToken) {
  const port = location.port || (location.protocol === "https:" ? 443 : 80);
  const token = needsToken ? ` --token-file ${tokenFile(words)}` : "";
  return `nqueens ${words} --coordinator ${location.protocol}//${location.hostname}:${port}${token}`;
}

/** @param {string} words */
function whereToRun(words) {
  return `The file \`${tokenFile(words)}\` is in the coordinator's state directory. Run this there, or beside a copy of the file.`;
}

/** @param {string} words */
function tokenFile(words) {
  return words === "worker" ? "token" : "admin-token";
}
