// Keeps the position on screen in the page's address.

import { againstComputer } from "./setup.js";

/** @import { Game } from "./game.js" */

/** Browsers refuse a page that rewrites its address over 100 times in 10 seconds. */
const GAP_MS = 130;
const BURST = 20;
/** More goes in the fragment, which is not sent, so no server or proxy can find it too long. */
const LONGEST_TAKES = 2000;
const PARAMETERS = ["n", "alice", "bob", "pace", "seed", "takes", "move", "hints"];

let due = -Infinity;
let timer = 0;
/** @type {string | undefined} */
let pending;

export function readAddress() {
  const query = new URLSearchParams(`${location.search}&${location.hash.slice(1)}`);
  const isNewVisitor = !PARAMETERS.some((name) => query.has(name));
  return isNewVisitor ? new URLSearchParams(againstComputer()) : query;
}

/**
 * The game itself is always spelt out, so that a link outlives a change of defaults.
 * @param {Game} game
 */
export function addressOf({ setup, line, at, reach, isRunning, hasHints }) {
  const query = new URLSearchParams(setup);
  const takes = line.written(reach);
  const fragment = takes.length > LONGEST_TAKES ? `#takes=${takes}` : "";
  if (takes && !fragment) query.set("takes", takes);
  if (!isRunning || at < reach) query.set("move", `${at}`);
  if (!hasHints) query.set("hints", "off");
  return `?${query}${fragment}`;
}

/** @param {string} address */
export function replaceAddress(address) {
  clearTimeout(timer);
  pending = address === location.search + location.hash ? undefined : address;
  const delay = due - performance.now();
  if (delay > 0) timer = setTimeout(flush, delay);
  else flush();
}

/**
 * Leaves the position before for Back to return to.
 * @param {string} address
 */
export function pushAddress(address) {
  flush();
  if (address !== location.search + location.hash) history.pushState(null, "", address);
}

function flush() {
  if (pending === undefined) return;
  history.replaceState(null, "", pending);
  pending = undefined;
  due = Math.max(due, performance.now() - BURST * GAP_MS) + GAP_MS;
}

// A late write must not land on the entry that Back has just returned to.
addEventListener("popstate", () => {
  pending = undefined;
});
