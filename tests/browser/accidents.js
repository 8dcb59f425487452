// Parts of page.test.js: nothing on the page happens by accident, and what it says is true.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE } from "./browsers.js";
import { proxy } from "./servers.js";

const REVIEW = "n=24&alice=you&bob=you&takes=3-1-10-5-1";
const ENDLESS = "n=1e18&alice=take-one&bob=take-one";

export function levels(open) {
  test("each has a name, a fresh seed for each game, and a place in the address", async (t) => {
    const { page, shows, press, parameter } = await open(t, "n=6&pace=0");
    await shows("#invite button", "Easy|Medium|Hard");
    const seeds = new Set();
    for (const [percent, board] of [
      ["75", "12"],
      ["25", "10"],
      ["0", "18"],
    ]) {
      await press(`#invite [value="${percent}"]`);
      await shows("#board, #prompt", `${board}|Your move`);
      assert.equal(await parameter("random_percent"), percent);
      assert.equal(await page.$eval("#random_percent", (select) => select.value), percent);
      seeds.add(await parameter("seed"));
    }
    assert.equal(seeds.size, 3);
  });

  test("a link's level and seed choose the computer's take", async (t) => {
    // By the vectors in docs/game.md, the roll is 27 and the random take 17160.
    const link = "n=720720&alice=take-one&bob=you&seed=42&random_percent=";
    await (await open(t, `${link}28`)).shows("#caption", /took 17160\./);
    await (await open(t, `${link}27`)).shows("#caption", /took 1\./);
    await (await open(t, `${link}101`)).shows("#problem", /from 0 to 100/);
  });

  test("Play again keeps the level, with another seed", async (t) => {
    const link = "n=2&alice=you&random_percent=75&seed=-1&takes=1";
    const { shows, press, parameter } = await open(t, link);
    await press("#again");
    await shows("#board, #prompt", "2|Your move");
    assert.equal(await parameter("random_percent"), "75");
    assert.notEqual(await parameter("seed"), "-1");
  });
}

export function watching(open, server) {
  const openSlowly = async (t, query) => open(t, query, await proxy(t, server, 150));

  for (const sides of ["alice=optimal", "alice=you&bob=you"]) {
    test(`with ${sides}, a step takes the focus off the takes, so Space plays`, async (t) => {
      const { page, shows, parameter } = await openSlowly(t, `n=1000&${sides}&takes=1x50&move=50`);
      await page.keyboard.press("Home");
      await shows("#takes button", /^125 wins/);
      for (const [key, count] of [
        ["ArrowDown", /^Move 0 of/],
        ["ArrowRight", /^Move 1 of/],
      ]) {
        await page.focus("#takes button");
        await page.keyboard.press(key);
        await shows("#count", count);
      }
      await shows("#takes button", /loses/);
      await shows("#takes :focus", "");
      await page.keyboard.press(" ");
      await shows("#play, #count", /^Pause\|Move [2-9] of [5-9]\d/);
      await page.keyboard.press(" ");
      await shows("#play", "Play");
      assert.match(await parameter("takes"), /^1x50/);
      assert.equal(await parameter("alice"), new URLSearchParams(sides).get("alice"));
    });
  }

  test("Space does not press Go on as again, once Back has undone it", async (t) => {
    const { page, shows, press } = await openSlowly(t, "n=1000&takes=1x50&move=4");
    await press("#as-alice");
    await shows("#count", "Move 4 of 4");
    await page.evaluate(() => history.back());
    await shows("#count", "Move 4 of 50");
    await page.keyboard.press(" ");
    await shows("#count", /^Move [5-9] of 50/);
  });

  test("a key does nothing while its button is disabled", async (t) => {
    const front = await proxy(t, server, 150);
    const { page, shows } = await open(t, "n=24&alice=you&takes=3-1", front);
    await shows("#takes button", /^5 wins/);
    const before = front.calls.length;
    await page.keyboard.press("Home");
    for (let count = 0; count < 30; count++) await page.keyboard.down("ArrowLeft");
    await shows("#takes button", /^1 wins/);
    await page.keyboard.press("End");
    for (let count = 0; count < 30; count++) await page.keyboard.down("ArrowRight");
    await shows("#takes button", /^5 wins/);
    assert.deepEqual(front.calls.slice(before), ["ListMoves", "ListMoves"]);
  });

  test("in the list, the focus follows the highlight", async (t) => {
    const { page, shows, press } = await openSlowly(t, REVIEW);
    await press('#moves [value="2"]');
    await page.keyboard.press("ArrowRight");
    await shows("#moves [aria-current]:focus", /^3 Alice/);
  });

  test("the list stays where it is scrolled to while a game runs", async (t) => {
    const { page, shows } = await openSlowly(t, `${ENDLESS}&pace=100&takes=1x30`);
    const scrolled = () => page.$eval("#moves", (list) => list.scrollTop);
    await shows("#count", /of 4/);
    assert.ok((await scrolled()) > 500);
    await page.$eval("#moves", (list) => list.scrollTo(0, 100));
    await shows("#count", /of 6/);
    assert.equal(await scrolled(), 100);
  });
}

export function pasting(open) {
  test("a column is read from the board from which it gets further", async (t) => {
    const { page, shows, paste } = await open(t, "n=30&move=0");
    const fromField = "Read with the board “30”, from the Board field.";
    for (const [text, expected] of [
      ["15\n3\n3\n2\n1", `${fromField} The takes stop before move 4`],
      [
        "take\r\n15\r\n5\r\n5\r\n1\r\n1\r\n1\r\n1\r\n29",
        `${fromField} “take” is a header. The takes stop before move 8`,
      ],
    ]) {
      await paste(text);
      await shows("#problem, #board", new RegExp(`^${expected}.*\\|30$`));
    }
    await page.keyboard.press("End");
    await shows("#outlook", "Alice won after 7 moves.");

    await paste("Takes:\n24\n3\n7");
    await shows(
      "#problem, #note, #board",
      "|Read with the board “24”, from the paste’s first number. “Takes:” is a header.|24",
    );
    assert.equal(await page.$eval("#n", (input) => input.value), "30");
    await paste("7\n7");
    await shows("#problem", /^Read with the board “30”, from the Board field. The takes stop/);
  });

  test("a bad first take is named, and only one line can be a header", async (t) => {
    const { page, shows, paste, parameter } = await open(t, "n=12&random_percent=75&move=0");
    await paste("24\n5\n1");
    await shows("#problem", /board “24”, from the paste’s first number.*5 does not divide 24/);
    await paste("Take\nthree\n1");
    await shows("#problem", /“three” should be a whole number/);
    await page.type("#n", "0");
    await paste("Game 1\n8\n2\n3");
    await shows("#note", /“Game 1” is a header.*from the Board field, it would fail.*3 does not/);
    assert.equal(await parameter("random_percent"), "0");
  });

  test("a line like a prompt is not dropped, and a hopeless reading is not named", async (t) => {
    const { page, shows, paste } = await open(t, "n=3&move=0");
    await paste("30: 2 4 3\n> 7 2");
    await shows("#problem, #count", /stop before move 4. The take “>”.*\|Move 0 of 3$/);
    await page.type("#n", "0");
    await paste("7\n1\n1");
    await shows("#note", "Read with the board “7”, from the paste’s first number.");
  });

  test("on a phone, a long note leaves the board in view", async (t) => {
    const { shows, paste, box } = await open(t, "n=30&move=0", { width: 320, height: 568 });
    for (const [text, message] of [
      ["The takes of my game\n15\n3\n3", "#note"],
      ["The takes of my game\n15\n3\n3\nresigns", "#problem"],
    ]) {
      await paste(text);
      await shows(message, /is a header/);
      const [board, { top, bottom }] = [await box("#board"), await box(message)];
      assert.ok(board.top >= 0 && board.bottom <= top && bottom <= 568);
    }
  });

  test("where both readings are whole, a typed board wins, and the other is named", async (t) => {
    const { page, shows, paste, box } = await open(t, "n=3&move=0");
    await page.type("#n", "0");
    await paste("15\n3\n3");
    await shows("#note, #board", /from the Board field. If you meant “15: 3 3”.*\|30$/);
    assert.ok((await box("#record")).height > 100);

    const untouched = await open(t, "n=30&move=0");
    await untouched.paste("15\n3\n3");
    await untouched.shows("#note, #board", /first number. If you meant “30: 15 3 3”.*\|15$/);
  });
}

export function accidents(open) {
  test("quick clicks that make no move all count", async (t) => {
    const { shows, press } = await open(t, `${ENDLESS}&pace=1200&takes=1x9&move=0`);
    await press("#play");
    await shows("#play", "Pause");
    await press("#play");
    await shows("#play", "Play");
    await press('#moves [value="2"]');
    await press('#moves [value="3"]');
    await shows("#count", "Move 3 of 9");
  });

  test("a second Take counts", async (t) => {
    const { page, shows, press } = await open(t, "n=24&alice=you&bob=you&hints=0");
    for (const board of ["23", "22"]) {
      await page.type("#take", "1");
      await press("#submit");
      await shows("#board", board);
    }
  });

  test("a double click selects no text", async (t) => {
    const { page, shows, take } = await open(t, "n=720&alice=you&bob=you");
    await take(45, 2);
    await shows("#board, #takes button", /^675\|/);
    const selectable = await page.$$eval("#takes, #takes *, #prompt", (all) =>
      all.filter((one) => getComputedStyle(one.closest("#takes, .row")).userSelect !== "none"),
    );
    assert.deepEqual([selectable, await page.evaluate(() => `${getSelection()}`)], [[], ""]);
  });

  test("Enter twice on Play again plays no take", async (t) => {
    const { page, shows, drawn } = await open(t, "n=2&alice=you&takes=1");
    await shows("#prompt", "You won");
    await page.focus("#again");
    await page.keyboard.press("Enter");
    await shows("#takes button", /^1 wins/);
    await page.keyboard.press("Enter");
    await drawn();
    await shows("#board", "2");
  });

  test("a click on a crowded chart opens the nearest mark", async (t) => {
    const link = "n=1e6&alice=random&bob=random&pace=0";
    const { page, shows, drawn } = await open(t, link, { width: 860, height: 900 });
    await shows("#prompt", "The game is over");
    const marks = await page.evaluate(() =>
      [...document.querySelectorAll("circle[data-move]")].map((mark) => [
        mark.dataset.move,
        mark.getBoundingClientRect().toJSON(),
      ]),
    );
    assert.ok(marks.length > 20);
    for (const [number, { x, y, width, height }] of marks) {
      await page.mouse.click(Math.round(x + width / 2), Math.round(y + height / 2));
      await drawn();
      await shows("#count", new RegExp(`^Move ${number - 1} of`));
    }
  });
}

export function truth(open, server) {
  const openSlowly = async (t, query, viewport) =>
    open(t, query, await proxy(t, server, 150), viewport);

  test("a replay does not go on saying that the server is gone", async (t) => {
    const front = await proxy(t, server, 150);
    const { shows, press } = await open(t, `${ENDLESS}&takes=1x90&move=90`, front);
    await shows("#takes button", /wins/);
    front.failing.set("ListMoves", 502);
    await press("#first");
    await shows("#status", /^Trying again/);
    await press("#play");
    front.failing.clear();
    await shows("#status, #play", "|Pause");
  });

  test("only a blunder has its colour, and an unknown length is called so", async (t) => {
    const { shows, texts, enter } = await openSlowly(t, "n=15&alice=you");
    await shows("#takes button", /^3 loses/);
    assert.deepEqual(await texts("#takes .blunder"), []);
    await enter("#n", "1e9");
    await shows("#outlook", /is winning, in an unknown number of moves/);
  });

  test("on a phone, more takes have a cue, a row shows its board, and the plot fits", async (t) => {
    const { page, shows, box, press } = await openSlowly(t, "n=720&takes=1x20&move=0", PHONE);
    await shows("#more.shown", /more takes/);
    await page.$eval("#takes", (list) => list.scrollTo(0, list.scrollHeight));
    await shows("#more.shown", "");
    assert.ok((await box("#chart")).height > 180 && (await box("#legend")).height > 0);
    await press('#moves [value="2"]');
    assert.ok((await box("#board")).top >= 0);
  });

  test("a finished game offers the computer once", async (t) => {
    const { shows } = await openSlowly(t, "n=6&pace=0");
    await shows("#outlook", /won/);
    await shows("#invitation", "Play the computer");
    await shows("#again:not([hidden])", "");
  });

  test("a fast game stays within Safari's limit, and fetches no file again", async (t) => {
    const front = await proxy(t, server, 150);
    const { page, shows } = await open(t, `${ENDLESS}&pace=100`, front);
    await shows("#count", /of 1\d$/);
    const files = front.files.length;
    await shows("#count", /of [7-9]\d$/);
    const times = await page.evaluate(() => addressChanges);
    assert.ok(times.length <= 22 + (times.at(-1) - times[0]) / 500, `${times.length} changes`);
    assert.deepEqual(front.files.slice(files), []);

    await page.evaluate(() => addressChanges.push(...Array(100).fill(performance.now())));
    await shows("#count", /of 1[2-9]\d$/);
  });

  test("the chart of a very long game has no more shapes than pixels allow", async (t) => {
    const { page, shows, box } = await openSlowly(t, `n=1e6&move=9#takes=${"2-".repeat(14_000)}1`);
    page.setDefaultTimeout(90_000);
    await shows("#takes button", /wins/);
    const shapes = await page.$eval("#drawing", (drawing) => drawing.childElementCount);
    assert.ok(shapes > 100 && shapes < 3 * (await box("#chart")).width, `${shapes} shapes`);
  });
}
