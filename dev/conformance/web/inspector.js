// "wield dev" in Chromium, on a copy of testdata/shop. The tests share a page, and run in order.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openPage, saveScreenshot, url } from "./browser.js";

const { PACKAGE = "", LEDGER = "" } = process.env;
const markup = '<script>window.pwned = 1</script><img src=x onerror="window.pwned = 1">';
const page = await openPage(url);
const { keyboard } = page;

const readLedger = () => (existsSync(LEDGER) ? readFileSync(LEDGER, "utf8") : "");

/**
 * Waits for text in an element.
 * @param {string} selector
 * @param {string | RegExp} hasText
 */
const waitForText = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** @param {string} name */
const getButton = (name) => page.getByRole("button", { name, exact: true });

/** @param {string} name */
async function selectTool(name) {
  await page.getByRole("link", { name: "Tools", exact: true }).click();
  await page.getByRole("link", { name: new RegExp(`^${name}`) }).click();
  await waitForText("#tool-about h1", name);
}

/**
 * Presses Tab until the focus is on an element.
 * @param {import("playwright-core").Locator} target
 * @param {string} [key]
 */
async function tabTo(target, key = "Tab") {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((node) => node === document.activeElement)); presses++) {
    assert.ok(presses < 12, `Tab does not reach ${target}`);
    await keyboard.press(key);
  }
}

/** @param {string} text */
async function sendMessage(text) {
  await page.getByRole("link", { name: "Chat", exact: true }).click();
  await getButton("Send").waitFor();
  await page.getByLabel("Message").fill(text);
  await keyboard.press("Enter");
}

/**
 * @param {string} from
 * @param {string} to
 */
function editSource(from, to) {
  const file = join(PACKAGE, "tools.go");
  writeFileSync(file, readFileSync(file, "utf8").replace(from, to));
}

test("the token is removed from the URL, and without it nothing is shown", async () => {
  await waitForText("#status", "6 tools");
  assert.doesNotMatch(page.url(), /token/);
  const otherUser = await openPage(new URL(url).origin);
  await otherUser.getByText("it holds the token").waitFor();
  assert.equal(await otherUser.locator("#tool-list a").count(), 0);
  await otherUser.close();
});

test("the keyboard alone finds a tool, reads its definitions and calls it", async () => {
  await keyboard.press("/");
  await keyboard.type("one order");
  await keyboard.press("ArrowDown");
  await tabTo(page.getByLabel("order_id"));
  await keyboard.type("A-1001");
  await keyboard.press("Control+Enter");
  await waitForText(".result", '"item": "teapot"');
  await tabTo(page.getByRole("radio", { name: "OpenAI", exact: true }));
  await keyboard.press("ArrowRight");
  await keyboard.press("ArrowRight");
  await waitForText("#definition", "input_schema");
  await keyboard.press("/");
  await keyboard.press("Control+A");
  await keyboard.press("Backspace");
  await saveScreenshot(page, "tool");
  await keyboard.press("ArrowDown");
  await keyboard.press("ArrowDown");
  await waitForText("#tool-about h1", "track_parcel");
});

test("a failure shows what the model reads, and the cause", async () => {
  await selectTool("get_order");
  await page.getByLabel("order_id").fill("Z-9");
  await getButton("Call").click();
  await waitForText(".result", /The tool failed\..*select order: no rows/);
});

test("a form has lists, choices and nested objects, and rounds no number", async () => {
  await selectTool("check_shipment");
  await getButton("Call").click();
  await waitForText(".result", /not run.*customer/s);
  await page.getByLabel("customer").fill("9007199254740993");
  await page.getByLabel("insured").selectOption("false");
  await page.getByRole("group", { name: "items" }).getByText("Add").click();
  await keyboard.type('tea "pot"');
  await page.getByRole("group", { name: "to", exact: true }).getByText("Add").click();
  await keyboard.type("Hangzhou");
  await getButton("Call").click();
  await waitForText(".result", /9007199254740993.*standard.*tea ..pot.*Hangzhou.*insured.: false/s);
  await saveScreenshot(page, "form");
});

test("a call that needs approval is confirmed first", async () => {
  await selectTool("refund_order");
  await page.getByLabel("order_id").fill("A-1002");
  await page.getByLabel("cents").fill("5");
  await keyboard.press("Enter");
  await waitForText("dialog", /Run refund_order\?.*"cents": 5/s);
  await saveScreenshot(page, "confirm");
  await keyboard.press("Enter"); // Cancel has the focus
  await getButton("Stop").waitFor({ state: "hidden" });
  assert.equal(readLedger(), "");
  await keyboard.press("Enter");
  await tabTo(getButton("Run it"));
  await keyboard.press("Enter");
  await waitForText(".result", "Paid back 5 cents.");
  assert.equal(readLedger(), "A-1002 5\n");
});

test("a chat waits for an approval, across a reload, and has a timeline", async () => {
  await keyboard.press("Escape");
  await keyboard.press("2");
  await keyboard.type("Order A-1001 never came. Can you sort it out?\n");
  await getButton("Allow").waitFor();
  await page.reload();
  await waitForText(".question", '"cents": 3400');
  await waitForText("#chat-run .waiting", "refund_order");
  await saveScreenshot(page, "approval");
  assert.equal(readLedger(), "A-1002 5\n");
  await keyboard.press("2");
  await tabTo(getButton("Allow"), "Shift+Tab");
  await keyboard.press("Enter");
  await waitForText("#chat-log", "Sorry about the teapot.");
  await waitForText("#chat-run .heading", "done");
  assert.equal(readLedger(), "A-1002 5\nA-1001 3400\n");

  const spans = page.locator("#chat-run .span");
  assert.deepEqual(await spans.locator("summary b").allTextContents(), ["Model turn 1", "get_order", "track_parcel", "Model turn 2", "refund_order", "Model turn 3"]);
  await tabTo(spans.nth(4).locator("summary"));
  await keyboard.press("Enter");
  await waitForText("#chat-run .span[open]", /repaired.*approved.*"3400".*As run.*Repairs.*Paid back 3400 cents/s);
  await waitForText("#chat-run .span", "470 in · 35 out");
  await page.getByLabel("Message").focus();
  await saveScreenshot(page, "chat");
});

test("an approval can be edited, and a bad edit asks again", async () => {
  await sendMessage("I want my money back");
  for (const cents of [0, 7]) {
    await getButton("Edit").click();
    await page.locator(".question textarea").fill(`{"order_id":"A-1001","cents":${cents}}`);
    await getButton("Allow").click();
    await (cents ? waitForText("#chat-log .assistant", "Paid back 7 cents.") : waitForText(".failure", "not valid"));
  }
  assert.match(readLedger(), /3400\nA-1001 7\n$/);
});

test("the developer sees a vendor's error, and a wrong model's", async () => {
  await sendMessage("fail");
  await waitForText(".failure", "the vendor's own words");
  await page.getByLabel("Model", { exact: true }).fill("nobody:nothing");
  await keyboard.press("Enter");
  await waitForText("#notice", "nobody");
  await page.getByLabel("Model", { exact: true }).fill("anthropic:scripted");
  await keyboard.press("Enter");
  await page.locator("#notice").waitFor({ state: "hidden" });
  await getButton("New chat").click();
  await sendMessage("Show A-1001");
  await waitForText("#chat-run .heading", /anthropic:scripted.*done/s);
});

test("a run can be stopped, and finished later", async () => {
  await sendMessage("take your time");
  await waitForText("#chat-run .span.running", "Model turn 1");
  await getButton("Stop").press("Enter");
  await waitForText(".failure", "The run was stopped.");
  await getButton("Try again").click();
  await waitForText("#chat-log .assistant", "take your time");
  assert.equal(await page.locator("#chat-log .user", { hasText: "take your time" }).count(), 1);
});

test("markup in a description, a result or a message stays text", async () => {
  await selectTool("render_note");
  await waitForText(".description", "<script>window.pwned = 1</script>");
  await waitForText("#definition", "window.pwned");
  await getButton("Call").click();
  await waitForText(".result", markup);
  await sendMessage(`${markup} note`);
  await waitForText("#chat-log .assistant", markup);
  await keyboard.press("Escape");
  await keyboard.press("3");
  await waitForText("#run h1", markup);
  await page.locator("#run .tool summary").click();
  await waitForText("#run .detail", markup);
  await saveScreenshot(page, "runs");
  assert.deepEqual(await page.evaluate(() => ["pwned" in window, document.scripts.length, document.images.length]), [false, 1, 1]);
});

test("lint findings are shown with their tool", async () => {
  await selectTool("stock_api");
  await waitForText(".findings li", /error.*description · tools\.go:\d+/);
  await waitForText("#tool-list [aria-current=true] .badge", /\d/);
  await saveScreenshot(page, "lint");
});

test("a cases file gives a confusion matrix, and its report can be saved and opened", async () => {
  /**
   * @param {string} name of a button
   * @param {string} file
   */
  async function uploadFile(name, file) {
    const chooser = page.waitForEvent("filechooser");
    await getButton(name).press("Enter");
    await (await chooser).setFiles(file);
  }
  const readMatrix = () => page.locator(".matrix tr").evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent).join(" ")));
  const expected = [" get_order refund_order track_parcel no call", "get_order 2 0 0 1", "refund_order 1 1 0 0", "track_parcel 1 0 2 0", "no call 0 0 0 1"];
  await keyboard.press("4");
  await uploadFile("Run a cases file…", join(PACKAGE, "tools.go"));
  await waitForText("#eval-status", /tools\.go:\d/);
  const before = readLedger();
  await uploadFile("Run a cases file…", join(PACKAGE, "cases.jsonl"));
  await waitForText("#report", "66.7%");
  assert.deepEqual([await readMatrix(), readLedger()], [expected, before]);
  await page.getByText("Has A-1001 arrived?").click();
  await waitForText(".miss[open]", /Descriptions that competed.*Finds where the parcel/s);
  await saveScreenshot(page, "eval");

  const download = page.waitForEvent("download");
  await getButton("Save report").click();
  await (await download).saveAs(join(PACKAGE, "saved.json"));
  await uploadFile("Open a report…", join(PACKAGE, "saved.json"));
  await waitForText("#report", "saved.json");
  assert.deepEqual(await readMatrix(), expected);
  await getButton("Run again").click();
  await waitForText("#report", "cases.jsonl");
});

test("a compile error is shown with its source, and a fix is built", async () => {
  await selectTool("stock_api");
  await page.getByLabel("data").fill("kept");
  editSource('return "first edition"', "return secondEdition");
  await waitForText("#faults", /tools\.go:\d+:\d+undefined: secondEdition/);
  await waitForText("#faults .here", "return secondEdition");
  await getButton("Call").click();
  await waitForText(".result", "does not build");
  await saveScreenshot(page, "fault");

  editSource("secondEdition", '"second edition of " + data');
  editSource("handles stuff", "counts the stock");
  await waitForText(".description", /counts the stock/i);
  assert.equal(await page.locator("#faults").isVisible(), false);
  await getButton("Call").click();
  await waitForText("dialog", "has side effects");
  await getButton("Run it").click();
  await waitForText(".result", "second edition of kept");
});

test("the theme can be switched, and a narrow window does not scroll sideways", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.setViewportSize({ width: 420, height: 800 });
  await saveScreenshot(page, "narrow");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420);
  await page.getByLabel("Switch between light and dark").click();
  await page.reload();
  await waitForText("#status", "6 tools");
  assert.notEqual(await background(), light);
});
