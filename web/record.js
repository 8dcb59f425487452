// Reads a pasted game: a board and its takes, or the JSON of PlayGame.

import { BadInput, quote } from "./numbers.js";
import { lineOf } from "./setup.js";

/** @import { Setup } from "./setup.js" */

const FORMS = "Paste a board and takes, like 24: 3 1 5, or the output of replay --json.";
const PROMPT_LINE = /^[ \t]*([^\s{["]*|PS [^>]*|\S+@\S+ \S+ ?)[$%>❯] .*$/gm;

/** @typedef {{ n: string, takes: string, note?: string }} Reading */

/** The game, and a note if the user should know how it was read. @param {string} pasted @param {Setup} form */
export function readRecord(pasted, form) {
  const text = pasted.replace(PROMPT_LINE, "").trim().replace(/\.$/, "");
  // A no-break space may group digits or part two takes.
  const readings = text.includes("{")
    ? [fromJson(text)]
    : [text, text.replaceAll("\u00a0", " ")].flatMap((text) => fromTakes(text, form.n));
  const games = readings.map((reading) => play(reading, form));
  const legal = games.filter(({ problem }) => !problem);
  const { setup, line, problem, note, spelt } = legal[0] ?? games[0] ?? {};
  if (!setup || !line?.length) throw new BadInput([note, problem, FORMS].join(" ").trim());

  const other = legal.find((game) => game.spelt !== spelt)?.spelt;
  const choice = other && `This was read as ${quote(`${spelt}`)}, and not as ${quote(other)}.`;
  return { setup, line, note: problem || choice || note || "" };
}

/** @param {Reading} reading @param {Setup} form */
function play({ n, takes, note }, form) {
  const setup = { ...form, n: n.trim(), alice: "you", bob: "you" };
  try {
    const line = lineOf(setup);
    const problem = line.read(takes);
    const spelt = `${line.start}: ${line.written().replaceAll("-", " ")}`;
    return { setup, line, problem, note, spelt };
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    return { problem: error.message };
  }
}

/** @param {string} text @param {string} formBoard @returns {Reading[]} */
function fromTakes(text, formBoard) {
  const [, n, takes = ""] = /^([^:]*):(.*)/s.exec(text) ?? [];
  if (n !== undefined) return [{ n, takes }];
  const note = `This was read as takes from the Board field, ${quote(formBoard)}.`;
  const bare = { n: formBoard, takes: text, note };
  // A first number on a line of its own may be the board.
  const [, first, rest = ""] = /^([^ ,;[\n]+) *\r?\n(.*)/s.exec(text) ?? [];
  return first === undefined ? [bare] : [{ n: first, takes: rest }, bare];
}

/** @param {string} text @returns {Reading} */
function fromJson(text) {
  // The moves of a list from one board have no number.
  const moves = text.match(/\{(?=[^{}]*"number")[^{}]*"take"[^{}]*\}/g);
  if (!moves) throw new BadInput(`This JSON has no moves of a game. ${FORMS}`);
  /** Not `JSON.parse`, which would round a bare number. @param {string} key */
  const all = (key) => moves.map((move) => RegExp(`"${key}"\\s*:\\s*"?(\\d+)`).exec(move)?.[1]);
  const numbers = all("number").map(Number);
  const [first = 1] = numbers;
  const gap = numbers.findIndex((number, index) => number !== first + index);
  if (gap >= 0) throw new BadInput(`Move ${first + gap} is missing, or out of its place.`);
  const late = `The paste begins at move ${first}, so the moves before it are missing.`;
  if (first % 2 === 0) throw new BadInput(`${late} Add Alice’s move ${first - 1} at least.`);

  const notes = first > 1 ? [`${late} Its moves are numbered from 1 here.`] : [];
  if (all("after").at(-1) !== "1") {
    notes.push(
      `The JSON stops after move ${numbers.at(-1)}, so the game’s last moves are missing.`,
    );
  }
  return { n: all("before")[0] ?? "", takes: all("take").join(" "), note: notes.join(" ") };
}
