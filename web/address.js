// Keeps the position on screen in the page's address.

import { againstComputer, DEFAULTS } from "./setup.js";

/** @import { Game } from "./game.js" */

/**
 * What one entry of the browser's history holds. Back and a reload find its `state`, and whoever
 * gets the link does not. That has the takes that Play again keeps, and all the takes of a game
 * whose later ones are hidden.
 * @typedef {{ url: string, state: { given: string, hidden: string | null } }} Address
 */

/** Safari 16 refuses over 100 changes of the address in 30 seconds. These two allow 80. */
const GAP_MS = 500;
const BURST = 20;
/** More goes in the fragment, which is not sent, so no server or proxy can find it too long. */
const LONGEST_TAKES = 2000;
const PARAMETERS = [...Object.keys(DEFAULTS), "takes", "move", "hints"];

let due = -Infinity;
let timer = 0;
/** @type {Address | undefined} */
let pending;

export function readAddress() {
  const query = new URLSearchParams(`${location.search}&${location.hash.slice(1)}`);
  if (history.state?.hidden) query.set("takes", history.state.hidden);
  const isNewVisitor = !PARAMETERS.some((name) => query.has(name));
  return isNewVisitor ? new URLSearchParams(againstComputer()) : query;
}

/** The takes that Play again keeps, if this tab has been here before. @returns {string | undefined} */
export function readGiven() {
  return history.state?.given;
}

/**
 * The game itself is always spelt out, so that a link outlives a change of defaults.
 * @param {Game} game
 */
export function addressOf({ setup, line, given, at, reach, isRunning, hasHints }) {
  const query = new URLSearchParams(setup);
  const takes = line.written(reach);
  const fragment = takes.length > LONGEST_TAKES ? `#takes=${takes}` : "";
  if (takes && !fragment) query.set("takes", takes);
  if (!isRunning || at < line.length) query.set("move", `${at}`);
  if (!hasHints) query.set("hints", "off");
  const state = { given: given.written(), hidden: reach < line.length ? line.written() : null };
  return { url: `?${query}${fragment}`, state };
}

/** @param {Address} address */
export function replaceAddress(address) {
  clearTimeout(timer);
  pending = isCurrent(address) ? undefined : address;
  const delay = due - performance.now();
  if (delay > 0) timer = setTimeout(flush, delay);
  else flush();
}

/**
 * Leaves the position before for Back to return to.
 * @param {Address} address
 */
export function pushAddress(address) {
  flush();
  if (!isCurrent(address)) change("pushState", address);
}

/** @param {Address} address */
function isCurrent({ url, state }) {
  const { given, hidden } = history.state ?? {};
  return (
    url === location.search + location.hash && given === state.given && hidden === state.hidden
  );
}

function flush() {
  if (pending === undefined) return;
  change("replaceState", pending);
  pending = undefined;
}

/** @param {"pushState" | "replaceState"} method @param {Address} address */
function change(method, { url, state }) {
  const now = performance.now();
  due = Math.min(Math.max(due, now - BURST * GAP_MS), now) + GAP_MS;
  try {
    history[method](state, "", url);
  } catch (error) {
    // Dozens of new games in a row can still pass the limit. The game goes on without its address.
    if (!(error instanceof DOMException)) throw error;
  }
}

// A late write must not land on the entry that Back has just returned to.
addEventListener("popstate", () => {
  pending = undefined;
});
