// Reads a pasted game: a board and its takes, or the JSON of PlayGame.

import { BadInput } from "./numbers.js";
import { lineOf } from "./setup.js";

/** @import { Setup } from "./setup.js" */

const FORMS = "Paste a board and takes, like 24: 3 1 5, or the output of replay --json.";
const PROMPT_LINE = /^[ \t]*([^\s{["]*|PS [^>]*|\S+@\S+ \S+ ?)[$%>❯] .*$/gm;

/** @param {string} pasted @param {Setup} form */
export function readRecord(pasted, form) {
  const text = pasted.replace(PROMPT_LINE, "").trim().replace(/\.$/, "");
  const moves = text.match(/\{[^{}]*"take"[^{}]*\}/g);
  // A no-break space may group digits or part two takes. The reading that makes a game is meant.
  const candidates = moves
    ? [fromJson(moves)]
    : [text, text.replaceAll("\u00a0", " ")].flatMap((text) => fromTakes(text, form.n));
  const readings = candidates.map((candidate) => read(candidate, form));
  const { game, problem } = readings.find((one) => !one.problem) ?? readings[0] ?? {};
  if (!game?.line.length) throw new BadInput(`${problem ?? ""} ${FORMS}`.trim());
  const isCut = text.split("{").length > text.split("}").length;
  const note = isCut ? "The paste is cut off in the middle of an event." : candidates[0]?.note;
  return { ...game, problem: problem || note || "" };
}

/** @typedef {{ n: string, takes: string, note?: string }} Candidate */

/** @param {Candidate} candidate @param {Setup} form */
function read({ n, takes }, form) {
  const setup = { ...form, n: n.trim(), alice: "you", bob: "you" };
  try {
    const line = lineOf(setup);
    return { game: { setup, line }, problem: line.read(takes) };
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    return { problem: error.message };
  }
}

/** @param {string} text @param {string} formBoard @returns {Candidate[]} */
function fromTakes(text, formBoard) {
  const [, n, takes = ""] = /^([^:]*):(.*)/s.exec(text) ?? [];
  if (n !== undefined) return [{ n, takes }];
  const bare = { n: formBoard, takes: text };
  const [, first, rest = ""] = /^([^ ,;[\n]+) *\r?\n(.*)/s.exec(text) ?? [];
  if (first === undefined) return [bare];
  // A number on a line of its own is the board, unless every take has a line too.
  const headed = { n: first, takes: rest };
  return /\d[^\d\r\n]+\d/.test(rest) ? [headed, bare] : [bare, headed];
}

/** @param {string[]} moves @returns {Candidate} */
function fromJson(moves) {
  /** Not `JSON.parse`, which would round a bare number. @param {string} key */
  const all = (key) => moves.map((move) => RegExp(`"${key}"\\s*:\\s*"?(\\d+)`).exec(move)?.[1]);
  const numbers = all("number").map((number, index) => Number(number ?? index + 1));
  const [first = 1] = numbers;
  const gap = numbers.findIndex((number, index) => number !== first + index);
  if (gap > 0) throw new BadInput(`Move ${first + gap} is missing, or out of its place.`);
  const missing = `The paste begins at move ${first}, so the moves before it are missing.`;
  if (first % 2 === 0) throw new BadInput(`${missing} Add Alice’s move ${first - 1} at least.`);
  const note = first > 1 ? `${missing} Its moves are numbered from 1 here.` : "";
  return { n: all("before")[0] ?? "", takes: all("take").join(" "), note };
}
