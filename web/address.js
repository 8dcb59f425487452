// Keeps the position on screen in the page's address.

import { againstComputer, DEFAULTS } from "./setup.js";

/** @import { Game } from "./game.js" */

/**
 * What one entry of the browser's history holds. The `hidden` takes are those of a game whose
 * later moves stay out of the `url`: Back and a reload find them, and whoever gets the link does not.
 * @typedef {{ url: string, hidden: string | null }} Address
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
  if (history.state) query.set("takes", history.state);
  const isNewVisitor = !PARAMETERS.some((name) => query.has(name));
  return isNewVisitor ? new URLSearchParams(againstComputer()) : query;
}

/**
 * The game itself is always spelt out, so that a link outlives a change of defaults.
 * @param {Game} game
 */
export function addressOf({ setup, line, at, from, reach, isRunning, hasHints }) {
  const query = new URLSearchParams(setup);
  const takes = line.written(reach);
  const fragment = takes.length > LONGEST_TAKES ? `#takes=${takes}` : "";
  if (takes && !fragment) query.set("takes", takes);
  query.set("from", `${from}`);
  if (!isRunning || at < line.length) query.set("move", `${at}`);
  if (!hasHints) query.set("hints", "off");
  return { url: `?${query}${fragment}`, hidden: reach < line.length ? line.written() : null };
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
function isCurrent({ url, hidden }) {
  return url === location.search + location.hash && hidden === history.state;
}

function flush() {
  if (pending === undefined) return;
  change("replaceState", pending);
  pending = undefined;
}

/** @param {"pushState" | "replaceState"} method @param {Address} address */
function change(method, { url, hidden }) {
  const now = performance.now();
  due = Math.min(Math.max(due, now - BURST * GAP_MS), now) + GAP_MS;
  try {
    history[method](hidden, "", url);
  } catch (error) {
    // Dozens of new games in a row can still pass the limit. The game goes on without its address.
    if (!(error instanceof DOMException)) throw error;
  }
}

// A late write must not land on the entry that Back has just returned to.
addEventListener("popstate", () => {
  pending = undefined;
});
