// Parts of page.test.js: the user chooses each move, and sees what that has led to.

import assert from "node:assert/strict";
import { test } from "node:test";
import { forceColours, PHONE } from "./browsers.js";
import { proxy } from "./servers.js";

const BLUNDERS = "n=24&alice=you&takes=2-11-1-5-1x4";
const ENDLESS = "n=1e18&alice=take-one&bob=take-one";

export function choice(open) {
  test("after a click on a take or on their heading, Space takes nothing", async (t) => {
    const { page, shows, take, press, drawn } = await open(t, "n=24&alice=you&pace=0");
    await take(3);
    await shows("#board, #takes button", /^20\|5 wins/);
    for (const target of ["#board", "#prompt"]) {
      await page.keyboard.press(" ");
      await press(target);
      await drawn();
      await shows("#board, #takes :focus", "20");
    }
  });

  test("Space takes a take that the keys have reached, even in a game that could play on", async (t) => {
    const { page, shows } = await open(t, "n=24&alice=you&bob=you&takes=3-1&move=0");
    await shows("#takes button", /^1 wins/);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press(" ");
    await shows("#board, #count", "23|Move 1 of 1");
  });

  test("in a game that is played by the keys, Home and Space replay it", async (t) => {
    const { page, shows } = await open(t, "n=24&alice=you&pace=0&takes=3-1");
    await shows("#takes button", /^5 wins/);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Home");
    await shows("#takes button", /^1 wins/);
    await page.keyboard.press(" ");
    await shows("#board, #takes button", /^20\|5 wins/);
    await shows("#takes :focus", "");
  });

  test("a second tap is ignored after one that has scrolled the page", async (t) => {
    const { page, shows, gaps, press, take, drawn } = await open(t, BLUNDERS, undefined, PHONE);
    await shows("#moves .blunder", /^Blunder/);
    await press('#moves [value="1"]');
    await shows("#takes button", /^1 wins in 9/);
    await gaps(120);
    await take(3);
    await drawn();
    await shows("#count", "Move 0 of 8");
    assert.ok(await page.evaluate(() => scrollY < 100));
  });

  test("a tap on a message puts it away, and presses nothing under it", async (t) => {
    const phone = { width: 375, height: 553 };
    const { page, shows, paste, box, gaps, drawn } = await open(t, "", undefined, phone);
    await paste("30\n2\n4\n3\n7\n2\n48");
    await shows("#problem", /^Read with/);
    const { x, y, width, height } = await box('#invite [value="25"]');
    const { top, bottom } = await box("#problem");
    assert.ok(top < y + height / 2 && y + height / 2 < bottom, "it covers the button");
    await gaps(1000, 120);
    await page.mouse.click(x + width / 2, y + height / 2, { count: 2 });
    await drawn();
    await shows("#problem, #board, #count", "|30|Move 0 of 5");
  });

  test("a press plays from the board on screen, whatever key comes meanwhile", async (t) => {
    for (const control of ['#takes [value="1"]', "#submit"]) {
      const { page, shows, box } = await open(t, "n=24&alice=you&bob=you&takes=3-7&move=0");
      await shows("#takes button", /^1 wins/);
      await page.type("#take", "1");
      const { x, y } = await box(control);
      await page.mouse.move(x + 9, y + 9);
      await page.mouse.down();
      await page.keyboard.press("ArrowRight");
      await page.waitForNetworkIdle({ idleTime: 100 });
      await page.mouse.up();
      await shows("#board, #count", "23|Move 1 of 1");
    }
  });

  test("a refused take does not outlive its game", async (t) => {
    const { page, shows, press } = await open(t, "n=24&alice=you&bob=you");
    await page.type("#take", "11\n");
    await shows("#problem", /11 does not divide 24/);
    await press("#new");
    await press("#take");
    await page.keyboard.type("2\n");
    await shows("#problem, #board", "|22");
  });
}

export function claims(open) {
  test("a pasted move that does not fit its boards is named", async (t) => {
    const { shows, paste } = await open(t, "n=6&move=0");
    const move = (number, before, take, after) =>
      JSON.stringify({ move: { number, before, take, after } });
    await paste(move("1", "10", "2", "5") + move("2", "5", "1", "4"));
    await shows("#problem, #board", /^Move 1 does not fit.* 2 from 10 does not leave 5.\|6$/);
    await paste(move(1, 10, 2, 8) + move(2, 5, 1, 4));
    await shows("#problem, #board", /^Move 2 does not fit.* begins at 5, and not at 8.\|6$/);
  });

  test("the legend says when slips are left out", async (t) => {
    for (const [game, isLeftOut] of [
      ["n=2004&takes=1x2003", true],
      ["n=1900&takes=1x1899", true],
      ["n=1e8&takes=1x2&move=2", true],
      ["n=24&takes=1x23", false],
      ["n=2004&takes=1x2003&hints=off", false],
    ]) {
      const { page, shows, drawn } = await open(t, game);
      await shows("#announcer", /The board shows/);
      await drawn();
      const visibility = await page.$eval("#unmarked", (it) => getComputedStyle(it).visibility);
      assert.equal(visibility === "visible", isLeftOut, game);
    }
  });

  test("the computer's blunder does not become yours with its side", async (t) => {
    const { shows, press } = await open(t, "n=24&alice=take-largest&bob=you");
    await shows("#verdict, #prompt", /^Alice took 12. Blunder.*\|Your move$/);
    await press("#as-alice");
    await shows("#board, #prompt", /^(9|11)\|Your move$/);
    await shows("#verdict", /^Alice took 12. Blunder/);
  });

  test("the game from 1 has a known length", async (t) => {
    const { shows, texts } = await open(t, "n=1");
    await shows("#announcer", /won after 0 moves/);
    assert.doesNotMatch(`${await texts("#drawing text")}`, /unknown/);
  });

  test("a level keeps the pace", async (t) => {
    const { shows, press, parameter } = await open(t, "n=6&pace=100&move=0");
    await press('#invite [value="75"]');
    await shows("#board, #pace :checked", "12|Fast");
    assert.equal(await parameter("pace"), "100");
  });
}

export function sight(open, server, name) {
  test("on a low, wide window, a mistake's row brings its board into view", async (t) => {
    const { shows, press, box } = await open(t, BLUNDERS, undefined, { width: 1366, height: 650 });
    await shows("#moves .blunder", /^Blunder/);
    await press("#review");
    await press('#moves [value="1"]');
    await shows("#board", "24");
    assert.ok((await box("#board")).top >= 0);
  });

  test("the list follows a running game after a resize", async (t) => {
    const wide = { width: 1040, height: 640 };
    const { page, shows, box } = await open(t, `${ENDLESS}&takes=1x40`, undefined, wide);
    await shows("#count", /of 4[1-9]/);
    await page.setViewport(PHONE);
    await page.waitForFunction(() => {
      const [row, list] = ["#moves [aria-current]", "#moves"].map((selector) =>
        document.querySelector(selector).getBoundingClientRect(),
      );
      return row.top >= list.top && row.bottom <= list.bottom;
    });
    assert.ok((await box("#moves")).width < PHONE.width);
  });

  test("on a phone, a message leaves the board of a tapped row in view", async (t) => {
    const front = await proxy(t, server);
    const { shows, press, box } = await open(t, BLUNDERS, front, PHONE);
    await shows("#announcer", /won/);
    front.failing.set("ListMoves", 502);
    await press('#moves [value="2"]');
    await shows("#status", /^Trying again/);
    assert.ok((await box("#status")).bottom <= (await box("#board")).top);
  });

  for (const width of [1040, 320]) {
    test(`at ${width} px, the count of the takes stays in its card`, async (t) => {
      const { page, shows, box } = await open(t, "n=1e18&move=0", undefined, {
        width,
        height: 900,
      });
      await shows("#order", "200 of 360, likely best first");
      const overflow = await page.$eval("#order", (it) => it.scrollWidth - it.clientWidth);
      assert.equal(overflow, 0);
      assert.ok((await box("#order")).height <= (await box("#prompt")).height);
    });
  }

  if (name === "chromium") {
    test("with forced colours, the current row shows whether it has the focus", async (t) => {
      const { page, shows } = await open(t, "n=24&takes=3-1&move=1");
      await forceColours(page);
      await shows("#moves [aria-current]", /^1 Alice/);
      const outline = () =>
        page.$eval("#moves [aria-current]", (it) => getComputedStyle(it).outline);
      const without = await outline();
      await page.focus("#later");
      await page.keyboard.press("Tab");
      await shows("#moves [aria-current]:focus", /^1 Alice/);
      assert.notEqual(await outline(), without);
    });
  }
}
