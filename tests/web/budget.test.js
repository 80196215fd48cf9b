// Which tools the page registers, and what it tells an agent of the others.

import assert from "node:assert/strict";
import { test } from "node:test";
import { advise } from "../../gateway/web/page/budget/advice.js";
import { measure, sizeOf } from "../../gateway/web/page/budget/fit.js";
import { ToolSelection } from "../../gateway/web/page/budget/selection.js";
import { passedThrough } from "../../gateway/web/page/results.js";

// Debian's Node.js 20 lacks it.
Map.groupBy ??= (items, keyOf) => {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
};

/** Tools of about 1,000 bytes, from names such as "a_1 a_2 b_1". */
const tools = (names) =>
  (names.match(/\S+/g) ?? []).map((name) => measure({ name, app: name.split("_")[0], description: "x".repeat(970) }));

/** A page with one tool of the gateway's. Each `show` keeps whatever it does not name. */
class Page {
  selection = new ToolSelection();
  #state = { offered: "", steady: "", down: [], max_tools: 60, max_bytes: 49152, max_changes: 8, addressLength: 0 };

  /** Returns the apps' selected tools. */
  show(changes) {
    const { offered, steady, down, openApp, ...limits } = Object.assign(this.#state, changes);
    this.offered = tools(`loggia_find ${offered}`);
    const apps = ["a", "b", "c"].map((id) => ({ id, status: down.includes(id) ? "down" : "up" }));
    this.selection.update({ offered: this.offered, steady: tools(steady), apps, openApp, limits });
    const names = this.selection.selected.map(({ tool }) => tool.name).sort();
    assert.equal(names.pop(), "loggia_find");
    return names.join(" ");
  }

  /** The same page after an agent's first call. */
  static withAgent(state) {
    const page = new Page();
    page.show(state);
    page.selection.isCounting = true;
    return page;
  }
}

test("whole apps are left out, and one that does not fit is passed over", () => {
  const page = new Page();
  assert.equal(page.show({ offered: "a_1 a_2 b_1 b_2 c_1", max_tools: 4 }), "a_1 a_2 c_1");
  assert.deepEqual([...page.selection.appsLeftOut], ["b"]);
});

test("an app that is opened displaces the one that was used longest ago", () => {
  const page = new Page();
  assert.equal(page.show({ offered: "a_1 b_1 c_1", max_tools: 3 }), "a_1 b_1");
  page.selection.prefer("b");
  assert.equal(page.show({ openApp: "c" }), "b_1 c_1");
  assert.equal(page.show({ openApp: undefined }), "b_1 c_1");
});

test("an open app that can never fit displaces nothing", () => {
  assert.equal(new Page().show({ offered: "a_1 a_2 a_3 b_1", max_tools: 3, openApp: "a" }), "b_1");
});

test("the address counts, and an app returns only with room to spare", () => {
  const page = new Page();
  assert.equal(page.show({ offered: "a_1 b_1", max_bytes: 3600 }), "a_1 b_1");
  assert.equal(page.show({ addressLength: 150 }), "a_1");
  assert.equal(page.show({ addressLength: 80 }), "a_1");
  assert.equal(page.show({ addressLength: 10 }), "a_1 b_1");
});

test("once an agent is at work, free room waits for a change that is needed anyway", () => {
  const page = Page.withAgent({ offered: "a_1 b_1", max_bytes: 3600, addressLength: 150 });
  assert.equal(page.show({ addressLength: 10 }), "a_1");
  assert.equal(page.selection.changes, 0);
  assert.equal(page.show({ offered: "a_2 b_1" }), "a_2 b_1");
  assert.equal(page.selection.changes, 1);
});

test("someone who works by hand never meets the limit, nor does anyone where it is 0", () => {
  for (const [page, max_changes] of [[new Page(), 1], [Page.withAgent({}), 0]]) {
    for (const offered of ["a_1", "a_2", "a_3"]) {
      assert.equal(page.show({ offered, steady: "a_1 a_2 a_3", max_changes }), offered);
    }
  }
});

test("the last change registers the steady list, and nothing changes after it", () => {
  const page = Page.withAgent({ offered: "a_1 b_1", steady: "a_1 a_2 a_3", max_changes: 2 });
  assert.equal(page.show({ offered: "a_2 b_1" }), "a_2 b_1");
  assert.equal(page.show({}), "a_2 b_1");
  assert.equal(page.show({ offered: "a_3 b_1" }), "a_1 a_2 a_3 b_1");
  assert.equal(page.show({ offered: "a_1 b_2 c_1", openApp: "c" }), "a_1 a_2 a_3 b_1");
  assert.equal(page.selection.changes, 2);
  assert.equal(page.show({ max_changes: 0 }), "a_1 b_2 c_1");
});

test("the last change is kept while the list is the steady one already", () => {
  const page = Page.withAgent({ offered: "a_1 a_2", max_changes: 1 });
  assert.equal(page.show({ offered: "a_1", steady: "a_1 a_2" }), "a_1 a_2");
  assert.equal(page.show({ offered: "a_1 b_1" }), "a_1 a_2 b_1");
});

test("an app whose outage causes the last change stays in the list", () => {
  const page = Page.withAgent({ offered: "a_1 b_1", steady: "a_1 a_2", max_changes: 1 });
  assert.equal(page.show({ offered: "b_1", steady: "", down: ["a"] }), "a_1 a_2 b_1");
});

test("the steady list keeps to the size limits, with room for an ordinary address", () => {
  const page = Page.withAgent({ offered: "a_1 b_1", steady: "a_1 a_2", max_changes: 1, max_bytes: 4200 });
  assert.equal(page.show({ offered: "a_2 b_1" }), "a_1 a_2");
  assert.ok(sizeOf(page.selection.selected, 80) <= 4200);
});

test("an app that keeps changing its own list is left out", () => {
  const page = Page.withAgent({ offered: "a_1 b_1" });
  for (const turn of [2, 3, 4, 5]) {
    page.selection.noteUnprompted("a");
    assert.equal(page.show({ offered: `a_${turn} b_1` }), turn === 2 ? "a_2 b_1" : "b_1");
  }
  assert.equal(page.selection.changes, 2);
});

test("a result names the unregistered tools that it leads to", () => {
  const page = Page.withAgent({ offered: "a_1", max_changes: 1 });
  page.show({ offered: "a_1 a_2" });
  page.show({ offered: "a_1 a_2 a_3 b_1" });
  const advised = (name, input, result) => advise({ name, input }, result, page.offered, page.selection);

  const added = { ok: true, tools_added: ["a_2", "a_3"] };
  assert.deepEqual(advised("a_1", {}, added).not_listed.tools, ["a_3"]);
  assert.equal(advised("a_1", {}, { ok: false, next: { tool: "a_2" } }).not_listed, undefined);
  assert.deepEqual(advised("call_tool", { tool: "get_signin_status" }, { ok: true }).not_listed.tools, ["a_3", "b_*"]);

  const explained = advised("explain_missing_tool", { name: "1" }, { ok: true, data: { available: ["b_1"], withheld: [] } });
  assert.deepEqual(explained.data.withheld[0].next, { tool: "call_tool", input: { tool: "b_1" } });

  const pageResult = Object.assign(passedThrough("text"), added);
  assert.equal(advised("a_1", {}, pageResult), pageResult);
});
