// Starts the system's browsers, and reads a page the way a user does.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

export const PHONE = { width: 360, height: 640 };

const PRESS_MS = 90;
const DOUBLE_CLICK_MS = 150;

const OPTIONS = {
  chromium: {
    browser: "chrome",
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
    ],
  },
  "firefox-esr": { browser: "firefox" },
};

export const BROWSERS = process.env.BROWSERS?.split(",") ?? Object.keys(OPTIONS);

export function launch(name, isDark = false) {
  const { browser, args = [] } = OPTIONS[name];
  return puppeteer.launch({
    browser,
    executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim(),
    acceptInsecureCerts: true,
    args: isDark && browser === "chrome" ? [...args, "--force-dark-mode"] : args,
    extraPrefsFirefox: { "ui.systemUsesDarkTheme": Number(isDark) },
  });
}

/** Only Chromium's driver can do this. */
export async function forceColours(page) {
  const features = [{ name: "forced-colors", value: "active" }];
  await (await page.createCDPSession()).send("Emulation.setEmulatedMedia", { features });
}

/** Opens a tab whose test fails on any uncaught error or breach of the security policy. */
export async function openTab(t, browser, url, viewport = { width: 1040, height: 1200 }) {
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  page.setDefaultTimeout(15_000);
  await page.evaluateOnNewDocument(() => {
    // Safari 16 lacks it.
    delete AbortSignal.any;
    // It also throws after 100 changes of the address in 30 seconds.
    window.addressChanges = [];
    for (const method of ["pushState", "replaceState"]) {
      history[method] = (...args) => {
        const recent = addressChanges.filter((at) => at > performance.now() - 30_000);
        if (recent.length >= 100) throw new DOMException("too often", "SecurityError");
        addressChanges.push(performance.now());
        History.prototype[method].apply(history, args);
      };
    }
    // A busy machine must not turn a double click into two. So the page is told that each press
    // comes a second after the last, or after the next of `pressGaps`.
    window.pressGaps = [];
    let now = 0;
    const onPress = () => {
      now += pressGaps.shift() ?? 1000;
    };
    addEventListener("mousedown", onPress, { capture: true });
    Object.defineProperty(MouseEvent.prototype, "timeStamp", {
      get: () => now,
      configurable: true,
    });
    addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI }) =>
      reportError(new Error(`${violatedDirective} blocked ${blockedURI}`)),
    );
  });
  await page.setViewport(viewport);
  await page.goto(url);

  const texts = (selector) =>
    page.$$eval(selector, (all) => all.map((one) => one.textContent.replaceAll("\u202f", "")));
  /** Waits until the texts under `selector`, joined by "|" and with digits ungrouped, match. */
  const shows = async (selector, expected) => {
    const matches = (selector, literal, pattern) => {
      const all = [...document.querySelectorAll(selector)].map((one) => one.textContent);
      const text = all.join("|").replaceAll("\u202f", "");
      return pattern ? new RegExp(pattern).test(text) : text === literal;
    };
    await page
      .waitForFunction(matches, { polling: 20 }, selector, `${expected}`, expected.source)
      .catch(async () =>
        assert.fail(`${selector} shows ${await texts(selector)}, not ${expected}`),
      );
  };
  const enter = async (selector, text) => {
    await page.$eval(
      selector,
      (input, text) => Object.assign(input, { value: text }).focus(),
      text,
    );
    await page.keyboard.press("Enter");
  };
  // `$eval` takes two steps, and a redraw between them would leave it a shape that is off the page.
  const box = (selector) =>
    page.evaluate((one) => document.querySelector(one).getBoundingClientRect().toJSON(), selector);
  /** Sets the milliseconds before each of the next presses. */
  const gaps = (...all) => page.evaluate((all) => pressGaps.push(...all), all);
  /** Presses a control once it can act, for as long as a finger does, and `count` times in a row. */
  const press = async (selector, count = 1) => {
    if (count > 1) await gaps(1000, ...Array(count - 1).fill(DOUBLE_CLICK_MS));
    const control = await page.waitForSelector(`${selector}:not([aria-disabled="true"])`, {
      visible: true,
    });
    await control.evaluate((one) => one.scrollIntoView({ block: "nearest" }));
    const { x, y, width, height } = await box(selector);
    // Firefox counts clicks as a row only within one call.
    await page.mouse.click(x + width / 2, y + height / 2, { count, delay: PRESS_MS });
  };
  const take = (take, ...how) => press(`#takes [value="${take}"]`, ...how);
  const parameter = (name) =>
    page.evaluate((name) => new URLSearchParams(location.search).get(name), name);
  const paste = async (text) => {
    const fill = (area, value) =>
      Object.assign(area, { value }).dispatchEvent(new Event("input", { bubbles: true }));
    await page.$eval("#record", fill, text);
    await press("#review");
  };
  /** Waits until whatever has happened so far is drawn. */
  const drawn = () =>
    page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  const reload = async () => page.goto(await page.evaluate(() => location.href));
  return {
    page,
    errors,
    texts,
    shows,
    enter,
    box,
    gaps,
    press,
    take,
    parameter,
    paste,
    drawn,
    reload,
  };
}
