// No module of the page or the demo imports itself, however indirectly.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

/** One cycle among `imports`, which maps each module to those that it imports. */
function findCycle(imports) {
  const finished = new Set();
  function visit(module, path) {
    if (path.includes(module)) return [...path.slice(path.indexOf(module)), module];
    if (finished.has(module)) return undefined;
    for (const imported of imports[module]) {
      const cycle = visit(imported, [...path, module]);
      if (cycle) return cycle;
    }
    finished.add(module);
  }
  return Object.keys(imports).map((module) => visit(module, [])).find(Boolean);
}

test("a cycle is found, and a diamond is none", () => {
  assert.deepEqual(findCycle({ a: ["b"], b: ["c"], c: ["b"] }), ["b", "c", "b"]);
  assert.equal(findCycle({ a: ["b", "c"], b: ["d"], c: ["d"], d: [] }), undefined);
});

test("the browser code has no import cycle", async () => {
  const { metafile } = await build({
    absWorkingDir: fileURLToPath(new URL("../..", import.meta.url)),
    entryPoints: ["gateway/web/page/main.js", "demo/web/demo.js"],
    bundle: true,
    format: "esm",
    metafile: true,
    outdir: "unused",
    write: false,
  });
  const modules = Object.entries(metafile.inputs).map(([name, { imports }]) => [name, imports.map(({ path }) => path)]);
  assert.equal(findCycle(Object.fromEntries(modules))?.join(" → "), undefined);
});
