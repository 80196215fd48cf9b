// Takes one walk through the demo, and prints each screen with what axe-core finds on it.
// Arguments: the browser's DevTools endpoint, the demo's address, and the walk's name.

import axe from "axe-core";
import { chromium } from "playwright-core";

import { Visitor, WALKS } from "./screens.js";

/** The wide one is last, since a walk needs the sidebar. */
const LOOKS = [
  { width: 390, colorScheme: "dark" },
  { width: 1280, colorScheme: "light" },
];

const [endpoint, address, walk] = process.argv.slice(2);
const browser = await chromium.connectOverCDP(endpoint);
const page = await browser.contexts()[0].newPage();

function report(fault) {
  console.log(`FAULT ${fault}`);
  process.exitCode = 1;
}

/** Runs in the document. A frame is scanned when the walk visits it. */
async function faults() {
  const { violations } = await window.axe.run({ iframes: false, resultTypes: ["violations"] });
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
  return document.documentElement.scrollWidth > innerWidth ? [...found, "it scrolls sideways"] : found;
}

/** Runs in the document. Whatever is still loading or working would be judged half drawn. */
function isSettled([width, scheme]) {
  const sized = width - innerWidth < 700 && innerWidth <= width;
  const styled = [...document.querySelectorAll("link[rel=stylesheet]")].every((link) => link.sheet);
  return sized && styled && matchMedia(scheme).matches && !document.querySelector("[aria-busy=true]:not(:has(+ progress))");
}

async function scan(name, frame) {
  if (!(await frame.evaluate("'axe' in window"))) await frame.evaluate(axe.source);
  for (const { width, colorScheme } of LOOKS) {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    // A frame in another process learns of its size and colours a moment later.
    await frame.waitForFunction(isSettled, [width, `(prefers-color-scheme: ${colorScheme})`]);
    // The page hears of a new width just before it next draws.
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
    console.log(`${name}, ${colorScheme}`);
    (await frame.evaluate(faults)).forEach(report);
  }
}

page.on("pageerror", (error) => report(`uncaught: ${error.stack}`));
await WALKS[walk](new Visitor(page, address, scan));
await page.close();
await browser.close();
