// Parts of page.test.js: the rules for clicks, seeds and Play again, and other ways to use the page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { forceColours, PHONE } from "./browsers.js";

const BOTH = "n=24&alice=you&bob=you&hints=off";

export function clicks(open) {
  test("a click within 250 ms of a move is ignored, and does not extend that time", async (t) => {
    const { page, shows, gaps, take, drawn } = await open(t, BOTH);
    for (const [gap, board] of [
      [1000, 23],
      [249, 23],
      [1, 22],
      [150, 22],
      [150, 21],
    ]) {
      await gaps(gap);
      await take(1);
      await drawn();
      await shows("#board, #takes button", new RegExp(`^${board}\\|1`));
    }
    await gaps(100);
    await page.click("#take");
    assert.notEqual(await page.evaluate(() => document.activeElement.id), "take");
  });

  test("by the real clock, slower clicks all count, however the browser counts them", async (t) => {
    const { page, shows, box } = await open(t, BOTH);
    await page.evaluate(() => delete MouseEvent.prototype.timeStamp);
    for (let count = 1; count <= 4; count++) {
      await shows("#board, #takes button", new RegExp(`^${25 - count}\\|1`));
      const { x, y } = await box("#takes button");
      await page.mouse.move(x + 9, y + 9);
      await page.mouse.down({ clickCount: count });
      await new Promise((resolve) => setTimeout(resolve, 260));
      await page.mouse.up({ clickCount: count });
    }
    await shows("#board", "20");
  });

  test("after a click that begins a game, the next is ignored wherever it lands", async (t) => {
    const { page, shows, gaps, press, paste, drawn } = await open(t, "n=720&alice=you", PHONE);
    await paste("30: 2 4 3");
    await gaps(100);
    await press("#new");
    await drawn();
    await shows("#count", "Move 0 of 3");
    await press("#note");
    for (const begin of ["#new", '#invite [value="0"]']) {
      await press(begin);
      await gaps(100, 100);
      await press("#hints");
      await press("#takes button");
      await drawn();
      await shows("#count", "Move 0 of 0");
      assert.ok(await page.$eval("#hints", (hints) => hints.checked));
    }
  });

  test("a click that makes no move, and a key that makes one, hold up no click", async (t) => {
    const { page, shows, gaps, press, take } = await open(t, BOTH);
    await page.type("#take", "5");
    await press("#submit");
    await gaps(10, 10);
    await page.keyboard.type("3\n");
    await shows("#board, #takes button", /^21\|1/);
    await take(1);
    await shows("#board", "20");
  });

  test("typing replaces a take that was refused while the computer moved", async (t) => {
    const { page, shows } = await open(t, "n=24&alice=you&bob=take-one&pace=1200");
    await page.type("#take", "1\n1\n");
    await shows("#problem", /^Bob is moving/);
    await shows("#board, #prompt", "22|Your move");
    await page.keyboard.type("1\n");
    await shows("#moves button", /3 Alice takes 1 leaves 21/);
  });
}

export function chance(open) {
  test("it is named beside the game, and the level is marked", async (t) => {
    for (const [query, sentence, marked, listed] of [
      ["random_percent=75", "Both take at random 75% of the time.", "Easy", "Easy"],
      ["alice=you&random_percent=50", "Bob takes at random 50% of the time.", "", "50% random"],
      ["alice=random", "Alice takes at random.", "", "Hard"],
      ["alice=you", "", "Hard", "Hard"],
      ["alice=you&bob=you&random_percent=25", "", "", "Medium"],
    ]) {
      const { shows } = await open(t, `n=12&move=0&${query}`);
      await shows("#takes button", /wins/);
      await shows("#chance", sentence);
      await shows('#invite [aria-pressed="true"]', marked);
      await shows("#random_percent :checked", listed);
    }
  });

  test("a new game with any of it gets a new seed, unless one was typed", async (t) => {
    for (const [query, isRenewed] of [
      ["random_percent=50", true],
      ["bob=random", true],
      ["bob=optimal", false],
    ]) {
      const { page, shows, press, take, parameter } = await open(
        t,
        `n=2&alice=you&seed=-1&${query}`,
      );
      const playAgain = async () => {
        await take(1);
        await press("#again");
        await shows("#board", "2");
        return parameter("seed");
      };
      await press("#new");
      const first = await parameter("seed");
      assert.equal(new Set(["-1", first, await playAgain()]).size, isRenewed ? 3 : 1);

      await page.$eval("#seed", (seed) => seed.select());
      await page.type("#seed", "-7");
      await press("#new");
      assert.deepEqual([await parameter("seed"), await playAgain()], ["-7", "-7"]);
    }
  });
}

export function again(open) {
  test("a shared link is an exercise from its position, and its sender's game is not", async (t) => {
    const sender = await open(t, "n=12&alice=you&bob=take-one&pace=0");
    await sender.take(3);
    await sender.shows("#board, #prompt", "8|Your move");
    await sender.press("#hints");
    await sender.page.waitForFunction(() => location.search.includes("hints=off"));
    const link = await sender.page.evaluate(() => location.search.slice(1));
    const finish = async ({ shows, take }) => {
      for (const board of [8, 6, 4, 2]) {
        await shows("#board, #prompt", `${board}|Your move`);
        await take(1);
      }
      await shows("#prompt", "You won");
    };
    await sender.press("#as-alice");
    await finish(sender);
    await sender.shows("#again", "Play again");

    const opener = await open(t, link);
    await finish(opener);
    await opener.page.waitForFunction(() => location.search.includes("1x8"));
    await opener.page.reload();
    await opener.shows("#again", "Play again from 8");
    await opener.press("#again");
    await opener.shows("#board, #prompt", "8|Your move");
  });

  test("it keeps an exercise's board and seed, even after other first moves", async (t) => {
    const link = "n=6&alice=you&bob=random&seed=5&pace=0&takes=1-1";
    const { page, shows, press, take, parameter } = await open(t, link);
    await shows("#takes button", /wins/);
    await page.keyboard.press("Home");
    await take(3);
    await shows("#board, #prompt", "2|Your move");
    await take(1);
    await press("#again");
    await shows("#board, #prompt", "4|Your move");
    assert.deepEqual([await parameter("takes"), await parameter("seed")], ["1-1", "5"]);
  });

  test("a link that shows the end returns to the first board, or to its own `from`", async (t) => {
    for (const [from, label, board] of [
      ["", "Play again", 6],
      ["&from=2", "Play again from 2", 2],
    ]) {
      const { shows, press } = await open(t, `n=6&alice=you&takes=3-1-1${from}`);
      await shows("#again", label);
      await press("#again");
      await shows("#board, #prompt", `${board}|Your move`);
    }
  });
}

export function access(open, name) {
  test("a screen reader hears each verdict with its move, in whole numbers", async (t) => {
    const { shows, take, press } = await open(t, "n=10000&alice=you&bob=take-one&pace=0");
    await take(2000);
    await shows("#announcer", /^Alice took 2000. Blunder: from 10000, .*Bob took 1\./);
    await press('#moves [value="1"]');
    await shows("#announcer", /^The board shows 10000\..* took 2000 here. Blunder/);

    const { page, shows: says } = await open(t, "n=1e6&alice=you&bob=you&takes=125000");
    await says("#announcer", /^Alice took 125000. Blunder: [^.]*won. The board shows 875000\./);
    assert.doesNotMatch(await page.$eval("#announcer", (it) => it.textContent), /\u202f/);
  });

  test("Home and Space do not press a Go on as that was disabled", async (t) => {
    const { page, shows, box, parameter } = await open(t, "n=1000&takes=1x999");
    await shows("#outlook", /won/);
    const { x, y } = await box("#as-bob");
    await page.mouse.click(x + 9, y + 9);
    await page.keyboard.press("Home");
    await shows("#count", "Move 0 of 999");
    await page.keyboard.press(" ");
    await shows("#count", /^Move [1-9] of 999/);
    assert.equal(await parameter("bob"), "optimal");
  });

  test("no field is so small that a phone would zoom in", async (t) => {
    const { page } = await open(t, "move=0", undefined, PHONE);
    const sizes = await page.$$eval("input, select, textarea", (all) =>
      all.map((one) => getComputedStyle(one).fontSize),
    );
    assert.deepEqual(new Set(sizes), new Set(["16px"]));
  });

  if (name === "chromium") {
    test("with forced colours, the current row stands out and the legend has swatches", async (t) => {
      const { page, shows } = await open(t, "n=24&takes=3-1&move=1");
      await forceColours(page);
      await shows("#moves [aria-current]", /^1 Alice/);
      const style = (selector, part, property) =>
        page.$$eval(
          selector,
          (all, part, name) => all.map((one) => getComputedStyle(one, part)[name]),
          part,
          property,
        );
      assert.deepEqual(await style("#moves button", null, "outlineStyle"), ["solid", "none"]);
      assert.equal(new Set(await style(".key:not(.hint)", "::before", "backgroundColor")).size, 2);
      assert.ok(!(await style(".key.hint", "::before", "boxShadow")).includes("none"));
    });
  }
}
