// Reads a pasted game: a board and its takes, or the JSON of PlayGame.

import { BadInput, grouped, quote } from "./numbers.js";
import { lineOf } from "./setup.js";

/** @import { Setup } from "./setup.js" */

const FORMS = "Paste a board and takes, like 24: 3 1 5, or the output of replay --json.";
const PROMPT_LINE = /^[ \t]*([^\s{["]*|PS [^>]*|\S+@\S+ \S+ ?)[$%>❯] .*$/gm;
/** A first line that begins with a word, and is no board and takes. */
const HEADER = /^("?\p{L}[^:\r\n]*:?)\s*\n/u;

/**
 * One way to read a paste. `source` says where its board comes from.
 * @typedef {{ n: string, takes: string, source: string, remark?: string }} Reading
 */

const FROM_PASTE = "the paste";
const FROM_FIRST_LINE = "the paste’s first number";
const FROM_FIELD = "the Board field";

/**
 * The game, and a note on how it was read, with the problem at which its takes stop, if any.
 * @param {string} pasted @param {Setup} form
 * @param {boolean} isBoardTyped Whether the user has typed the board in `form`.
 */
export function readRecord(pasted, form, isBoardTyped) {
  // JSON is copied from a terminal. Among takes, a line like a prompt may hold more of them.
  const withoutPrompts = pasted.replace(PROMPT_LINE, "");
  const text = (withoutPrompts.includes("{") ? withoutPrompts : pasted).trim().replace(/\.$/, "");
  const takes = text.replace(HEADER, "");
  // A no-break space may group digits or part two takes.
  const readings = text.includes("{")
    ? [fromJson(text)]
    : [takes, takes.replaceAll("\u00a0", " ")].flatMap((text) => fromTakes(text, form.n));
  const games = readings.map((reading) => play(reading, form));
  // Where both get as far, only a whole game that begins with its board is taken at its word.
  /** @param {ReturnType<typeof play>} game */
  const winsTie = ({ source, problem }) => (source === FROM_FIELD) === (isBoardTyped || !!problem);
  const best = games.reduce((best, game) =>
    game.reach > best.reach || (game.reach === best.reach && winsTie(game) && !winsTie(best))
      ? game
      : best,
  );
  const { setup, line, problem, remark } = best;
  const header = !text.includes("{") && HEADER.exec(text)?.[1];
  const notes = [`Read with ${boardOf(best)}.`, header && `${quote(header)} is a header.`];
  notes.push(remark, problem);
  // A reading with no legal take is named only if the paste is refused, to say why none will do.
  const other = games
    .filter((game) => game.line && (game.line.length > 0 || (game.problem && !line?.length)))
    .find((game) => game.spelt !== best.spelt);
  // It is named if it is whole, or if the user may well have meant it.
  const isMeant = problem || (isBoardTyped && other?.source === FROM_FIELD);
  if (other && !other.problem) notes.push(`If you meant ${quote(`${other.spelt}`)}, paste that.`);
  else if (other && isMeant) notes.push(`With ${boardOf(other)}, it would fail: ${other.problem}`);
  const note = notes.filter(Boolean).join(" ");
  if (!line?.length) throw new BadInput(`${note} ${FORMS}`);
  return { setup, line, note, isWhole: !problem };
}

/** @param {{ setup: Setup, source: string }} game */
function boardOf({ setup, source }) {
  return `the board ${quote(setup.n)}, from ${source}`;
}

/** Its `reach` counts the numbers of the paste that it has a use for. @param {Reading} reading @param {Setup} form */
function play({ n, takes, source, remark }, form) {
  const setup = { ...form, n: n.trim(), alice: "you", bob: "you", random_percent: "0" };
  try {
    const line = lineOf(setup);
    const problem = line.read(takes);
    const reach = line.length + (source !== FROM_FIELD && line.length > 0 ? 1 : 0);
    const spelt = `${line.start}: ${line.written().replaceAll("-", " ")}`;
    return { setup, source, reach, problem, line, remark, spelt };
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    return { setup, source, reach: -1, problem: error.message };
  }
}

/** @param {string} text @param {string} formBoard @returns {Reading[]} */
function fromTakes(text, formBoard) {
  const [, n, takes = ""] = /^([^:]*):(.*)/s.exec(text) ?? [];
  if (n !== undefined) return [{ n, takes, source: FROM_PASTE }];
  const bare = { n: formBoard, takes: text, source: FROM_FIELD };
  // A first number on a line of its own may be the board.
  const [, first, rest = ""] = /^([^ ,;[\n]+) *\r?\n(.*)/s.exec(text) ?? [];
  return first === undefined ? [bare] : [bare, { n: first, takes: rest, source: FROM_FIRST_LINE }];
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

  const [befores, takes, afters] = [all("before"), all("take"), all("after")];
  for (const [index, take] of takes.entries()) {
    const [before, after, last] = [befores[index], afters[index], afters[index - 1]];
    const misfit = `Move ${first + index} does not fit its boards:`;
    if (before && last && before !== last) {
      throw new BadInput(`${misfit} it begins at ${grouped(before)}, and not at ${grouped(last)}.`);
    }
    if (before && take && after && BigInt(before) - BigInt(take) !== BigInt(after)) {
      const deed = `taking ${grouped(take)} from ${grouped(before)}`;
      throw new BadInput(`${misfit} ${deed} does not leave ${grouped(after)}.`);
    }
  }

  const notes = first > 1 ? [`${late} Its moves are numbered from 1 here.`] : [];
  if (afters.at(-1) !== "1") {
    notes.push(
      `The JSON stops after move ${numbers.at(-1)}, so the game’s last moves are missing.`,
    );
  }
  const [stray] = /^[ \t]*[^\s{}[\]",].*/m.exec(text) ?? [];
  if (stray) notes.push(`Only the JSON is read, and not ${quote(stray.trim())}.`);
  return {
    n: befores[0] ?? "",
    takes: takes.join(" "),
    source: FROM_PASTE,
    remark: notes.join(" "),
  };
}
