// examples/chat in Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage, saveScreenshot, url } from "./browser.js";

const page = await openPage(url);

/** @param {string} text */
async function sendMessage(text) {
  await page.getByRole("button", { name: "Send" }).waitFor();
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

test("a denied refund is not paid", async () => {
  await page.getByText("Scripted replies, not a model").waitFor();
  await sendMessage("Refund order A-1001 <script>alert(1)</script>");
  await page.getByRole("button", { name: "Deny" }).click();
  await page.getByText("The shop says: This call was denied").waitFor();
  assert.equal(await page.locator(".user").textContent(), "Refund order A-1001 <script>alert(1)</script>");
});

test("an approval waits across a reload, and only for its own browser", async () => {
  await sendMessage("Refund order A-1001");
  await page.getByRole("button", { name: "Allow" }).waitFor();
  await saveScreenshot(page, "example");
  const before = await page.locator("main").innerText();

  const otherUser = await openPage(page.url());
  await otherUser.getByRole("button", { name: "Send" }).waitFor();
  assert.equal(await otherUser.locator("main").innerText(), "");

  await page.reload();
  await page.getByRole("button", { name: "Allow" }).waitFor();
  assert.equal(await page.locator("main").innerText(), before);
  await page.getByRole("button", { name: "Allow" }).click();
  await page.getByText("The shop says: Paid back $34.00 for the teapot.").waitFor();
});

test("a new message cancels a pending call", async () => {
  await sendMessage("Refund order A-1002");
  await page.getByRole("button", { name: "Allow" }).waitFor();
  await sendMessage("Show A-1002");
  await page.getByText(/The shop says: .*green tea.*"refunded":false/).waitFor();
  assert.equal(await page.getByRole("button", { name: "Allow" }).count(), 0);
});
