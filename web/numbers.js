// Whole numbers as people type and read them.

/** Its message is written for the user. */
export class BadInput extends Error {}

export const LARGEST = 2n ** 63n - 1n;

const DIGITS = /\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3})+|\d+(?:_\d+)*/.source;
const NUMBER = new RegExp(`^([-+]?)(${DIGITS})(?:([eE^])(${DIGITS})([+-]\\d{1,18})?)?$`);

/**
 * Reads the same spellings as the command line, exactly.
 * @param {string} what @param {string} text @param {bigint} least
 */
export function integer(what, text, least, most = LARGEST) {
  const [, sign, digits, operator, exponent = "0", offset = "0"] = NUMBER.exec(text.trim()) ?? [];
  if (digits === undefined) {
    throw new BadInput(
      `The ${what} ${quote(text)} should be a whole number like 1000000, 1_000_000, 1e6 or 2^63-1.`,
    );
  }
  const base = BigInt(digits.replace(/\D/g, ""));
  // An exponent of 65 is already out of range, and a larger one could take minutes.
  const power = BigInt(Math.min(Number(exponent.replace(/\D/g, "")), 65));
  const size = operator === "^" ? base ** power : base * 10n ** power;
  const value = (sign === "-" ? -size : size) + BigInt(offset);
  if (value < least || value > most) {
    const range = least === most ? grouped(least) : `from ${grouped(least)} to ${grouped(most)}`;
    throw new BadInput(`The ${what} ${quote(text)} should be ${range}.`);
  }
  return value;
}

/**
 * Groups digits with narrow spaces, which no locale takes for a decimal point and no line ends at.
 * @param {bigint | number | string} value
 */
export function grouped(value) {
  return `${value}`.replace(/\B(?=(\d{3})+$)/g, "\u202f");
}

/** `text`, with the digits of its numbers joined again. @param {string} text */
export function ungrouped(text) {
  return text.replaceAll("\u202f", "");
}

/** @param {number} count */
export function countMoves(count) {
  return `${grouped(count)} ${count === 1 ? "move" : "moves"}`;
}

/** @param {string} text */
export function quote(text) {
  return `“${text.length > 60 ? `${text.slice(0, 60)}…` : text}”`;
}
