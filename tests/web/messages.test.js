// What a person reads in place of a refusal that was worded for an agent.

import assert from "node:assert/strict";
import { test } from "node:test";
import { messageFor } from "../../gateway/web/page/messages.js";

test("a pause gives its reason, and none of the advice for an agent", () => {
  const paused = (reason) => messageFor({ code: "paused", message: "Do not ask again.", data: { reason } });
  assert.equal(paused("Checking the totals."), "An operator has paused this for now. Reason: Checking the totals.");
  assert.equal(paused(null), "An operator has paused this for now.");
});
