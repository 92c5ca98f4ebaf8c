// Opens the page under test in Chromium.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach } from "node:test";
import { chromium } from "playwright-core";

export const url = process.env.URL ?? "";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
after(() => browser.close());

/** Events that fail a test: an exception, a CSP violation or a request to another server. @type {string[]} */
const violations = [];
afterEach(() => assert.deepEqual(violations.splice(0), []));

/**
 * Opens an address in a new profile.
 * @param {string} address
 */
export async function openPage(address) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, reducedMotion: "reduce" });
  page.setDefaultTimeout(90_000); // some waits include a build
  page.on("pageerror", (error) => violations.push(String(error)));
  page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && violations.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && violations.push(request.url()));
  await page.goto(address);
  return page;
}

/**
 * Saves a screenshot in each colour scheme, if WIELD_SCREENSHOTS names a directory.
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
export async function saveScreenshot(page, name) {
  const directory = process.env.WIELD_SCREENSHOTS;
  if (!directory) return;
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(directory, `${name}-${colorScheme}.png`) });
  }
}
