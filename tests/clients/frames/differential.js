// Runs each case in the app alone and behind the gateway, and prints those whose outcome is wrong.
// Arguments: the browser's DevTools endpoint, the app's port, the page's address, and perhaps a part of
// the cases' names.

import { isDeepStrictEqual } from "node:util";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

import { CASES, OLDER_PROBES, PROBES, START } from "./cases.js";

const TIMEOUT_MS = Number(process.env.TIMEOUT_MS ?? 30_000);

const [endpoint, port, address, only = ""] = process.argv.slice(2);
const browser = await chromium.connectOverCDP(endpoint);

/** Repeats `probe` until it throws nothing. */
async function eventually(probe) {
  for (const deadline = Date.now() + TIMEOUT_MS; ; await sleep(15)) {
    try {
      return await probe();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

function expect(seen, wanted) {
  if (!isDeepStrictEqual(seen, wanted)) throw new Error(`wanted ${JSON.stringify(wanted)}, saw ${JSON.stringify(seen)}`);
}

/** Playwright's own clicks would take most of the test's time. A script that it runs has user activation too. */
function press(frame, name) {
  return frame.evaluate((name) => {
    const documents = [document, ...Array.from(document.querySelectorAll("iframe"), (it) => it.contentDocument ?? document)];
    const controls = documents.flatMap((it) => [...it.querySelectorAll("a, button")]);
    const control = controls.find((it) => it.textContent === name);
    if (!control || document.readyState !== "complete") throw new Error(`there is no "${name}"`);
    control.focus();
    setTimeout(() => control.click());
  }, name);
}

/** A person with the app in a tab of its own. */
class Alone {
  isBehind = false;
  files = [];

  async start() {
    this.context = await browser.newContext();
    this.context.setDefaultTimeout(TIMEOUT_MS);
    this.context.on("page", (page) => {
      page.on("download", (file) => this.files.push(file.suggestedFilename().replace(/^[\da-f-]{36}/, "*")));
      page.on("dialog", (dialog) => dialog.accept());
    });
    this.page = await this.context.newPage();
    return this;
  }

  /** The document that the person takes for the app. */
  frame = () => this.page.mainFrame();
  windows = () => this.context.pages().filter((page) => page !== this.page);
  load = (app, path) => this.page.goto(`http://${app}.alone.localhost:${port}${path}`, { waitUntil: "commit" });
  hear = (text) => this.page.waitForEvent("console", (message) => message.text().includes(text));
  answerTo = (path) => this.page.waitForResponse((response) => response.url().endsWith(path));
  reload = () => this.page.reload();
  back = () => this.#step(-1);
  forward = () => this.#step(1);
  visit() {}
  accept() {}
  confirmAddress() {}

  async #step(delta) {
    const session = await this.context.newCDPSession(this.page);
    const { entries, currentIndex } = await session.send("Page.getNavigationHistory");
    await session.send("Page.navigateToHistoryEntry", { entryId: entries[currentIndex + delta].id });
    await session.detach();
  }

  async begin(index, html) {
    await Promise.all(this.windows().map((page) => page.close()));
    await this.context.clearCookies({ name: "login" });
    this.files.length = 0;
    this.startPath = `/start/${index}`;
    // Playwright's every look into a frame counts as a click there, so it waits for what must come without one.
    const acted = html.includes("acted") && this.hear("acted");
    const born = this.hear(`born ${this.startPath} `);
    await this.load("app", this.startPath);
    this.born = Number((await born).text().split(" ")[2]);
    await acted;
    if (!html.includes("refresh") && !acted) await this.waitAt(START);
  }

  click = (name) => eventually(async () => press(await this.frame(), name));
  clickAtSite = (name) => eventually(() => press(this.context.pages().find((it) => it.url().includes("//site.")), name));

  waitAt = (at) => this.waitFor({ at }, ["at"]);

  /** What `keys` name is compared even where the outcome does not mention it. */
  waitFor(outcome, keys = ["shows", "file", "window"]) {
    return eventually(async () => {
      const seen = await this.#observe();
      const names = [...new Set([...keys, ...Object.keys(outcome)])];
      const pick = (from) => Object.fromEntries(names.map((name) => [name, from[name]]));
      expect(pick(seen), pick(outcome));
      await this.confirmAddress();
    });
  }

  async #observe() {
    const frame = await this.frame();
    const { host, href, origin, protocol } = new URL(frame.url());
    const inside = await frame.evaluate("({ born: window.born, says: typeof logged === 'object' && logged.join(', ') })");
    const opened = this.windows().map((page) => new URL(page.url()));
    return {
      at: href.slice(origin.length).replace(this.startPath, START),
      stayed: inside.born === this.born,
      says: inside.says,
      file: this.files.join() || undefined,
      window: opened.map((url) => (url.protocol === "blob:" ? "blob" : url.pathname)).join() || undefined,
      shows: protocol === "blob:" ? "blob" : /^(site|other)\./.exec(host)?.[1],
      offer: this.isBehind ? await this.page.evaluate("document.querySelector('#stage .primary')?.textContent") : undefined,
    };
  }
}

/** A person with the app on the page. */
class Behind extends Alone {
  isBehind = true;

  async start() {
    await super.start();
    await this.page.goto(address);
    await this.page.getByRole("button", { name: "Sign in as Chen" }).click();
    await this.page.locator("#link-to-app").waitFor();
    return this;
  }

  frame = async () => {
    const host = await this.page.evaluate("new URL(document.querySelector('#frames iframe:not([inert])').src).host");
    return this.page.mainFrame().childFrames().find((it) => URL.parse(it.url())?.host === host);
  };

  load = (app, path) => this.page.evaluate(`import("/_loggia/page/router.js").then((it) => it.open("${app}", "${path}"))`);
  accept = (name) => eventually(() => press(this.page, name));

  visit = async () => {
    for (const app of ["other", "app"]) {
      await this.page.locator(`#link-to-${app}`).press("Enter");
      await eventually(async () => expect(new URL((await this.frame()).url()).host.split(".")[0], app));
    }
  };

  /** The address bar follows the frame. */
  confirmAddress = async () => {
    const { href, origin, host } = new URL((await this.frame()).url());
    expect(this.page.url(), `${address}/apps/${host.split(".")[0]}${href.slice(origin.length)}`);
  };
}

function report(name, you, error) {
  console.log(`FAULT ${name}, ${you.isBehind ? "behind the gateway" : "alone"}: ${error.message.split("\n")[0]}`);
  process.exitCode = 1;
}

const sides = await Promise.all([new Alone().start(), new Behind().start()]);
for (const [index, { name, html, act, alone, behind }] of CASES.entries()) {
  if (!new RegExp(only).test(name)) continue;
  const run = async (you) => {
    await you.begin(index, html);
    await act(you);
    await you.waitFor(you.isBehind ? behind : alone);
  };
  await Promise.all(sides.map((you) => run(you).catch((error) => report(name, you, error))));
  console.log(`${name} (${Math.round(performance.now() / 100) / 10} s)`);
}

const [native, standIn] = await Promise.all(
  sides.map(async (you) => {
    await you.load("tools", "/a");
    return eventually(async () => {
      const frame = await you.frame();
      expect(await frame.evaluate("location.host.split('.')[0] + document.title"), "tools/a");
      const outcomes = (probes) => probes.map((probe) => `(() => { try { return ${probe} } catch (e) { return e.name } })()`);
      return frame.evaluate(`Promise.all([[${outcomes(PROBES)}], Promise.all([${outcomes(OLDER_PROBES)}])])`);
    });
  }),
);
PROBES.forEach((probe, at) => {
  if (!isDeepStrictEqual(standIn[0][at], native[0][at])) report(probe, sides[1], new Error(`${standIn[0][at]}, not ${native[0][at]}`));
});
OLDER_PROBES.forEach((probe, at) => standIn[1][at] === true || report(probe, sides[1], new Error("it is missing")));
console.log(`${CASES.length} cases and ${PROBES.length + OLDER_PROBES.length} probes`);
await browser.close();
