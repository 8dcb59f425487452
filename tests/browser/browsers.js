// Starts the system's browsers, and reads a page the way a user does.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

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
  const take = (take, options) =>
    page.locator(`#takes [value="${take}"][aria-disabled="false"]`).click(options);
  const parameter = (name) =>
    page.evaluate((name) => new URLSearchParams(location.search).get(name), name);
  const reload = async () => page.goto(await page.evaluate(() => location.href));
  return { page, texts, shows, enter, box, take, parameter, reload };
}
