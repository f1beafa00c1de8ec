// Shell commands for the reader to copy. They use the address at which the browser reached the coordinator.

import { h } from "./dom.js";
import { prose } from "./text.js";

/** A command in a problem's advice that calls the coordinator, and that lacks only its address. */
const CALL = /`nqueens (worker|(?:resume|readmit|recount) [^`]+)`/;

/**
 * @param {string} words
 * @param {boolean} needsToken
 */
export function command(words, needsToken) {
  const port = location.port || (location.protocol === "https:" ? 443 : 80);
  const tokenFile = words === "worker" ? "token" : "admin-token";
  const token = needsToken ? ` --token-file ${tokenFile}` : "";
  const line = `nqueens ${words} --coordinator ${location.protocol}//${location.hostname}:${port}${token}`;
  const place = `The file \`${tokenFile}\` is in the coordinator's state directory. Run this there, or beside a copy of the file.`;
  // A span for each word keeps a line from breaking at the dashes of an option.
  const spans = line.split(" ").map((word, i) => [i > 0 && " ", h("span", {}, word)]);
  return [h("pre", {}, spans), needsToken && h("p.note", {}, prose(place))];
}

/**
 * The command that this advice names, with its address filled in, in a collapsed section.
 * @param {string} advice
 * @param {boolean} needsToken
 */
export function fullCommand(advice, needsToken) {
  const call = advice.match(CALL);
  return call && h("details", {}, h("summary", {}, "The full command"), command(call[1], needsToken));
}
