// "Connect an agent": the line to paste for each client, and the agents that are connected.

/** @import { Agent } from "./connected.js" */
import { isAgents } from "../addresses.js";
import { request } from "../api.js";
import { draw, fill, h } from "../dom.js";
import { agentMessage } from "../live.js";
import { route } from "../router.js";
import { findApp } from "../surface.js";
import { badge, errorNotice, pageHeading } from "../views/layout.js";
import { dayAndClock } from "../words.js";
import { agents, agentsFetched, keepAgentsFresh, refreshAgents } from "./connected.js";

/** @type {(url: string) => {name: string, how: string, line: string}[]} */
const clients = (url) => [
  {
    name: "Claude Code",
    how: "Run this, then choose Loggia under /mcp to sign in.",
    line: `claude mcp add --transport http loggia ${url}`,
  },
  { name: "Codex", how: "Run this. It opens your browser.", line: `codex mcp add loggia --url ${url}` },
  {
    name: "Gemini CLI",
    how: "Run this, then /mcp auth loggia to sign in.",
    line: `gemini mcp add --transport http loggia ${url}`,
  },
  {
    name: "VS Code",
    how: "Run this, then start the server from the chat's tools.",
    line: `code --add-mcp '${JSON.stringify({ name: "loggia", type: "http", url })}'`,
  },
  {
    name: "Cursor",
    how: "Put this in ~/.cursor/mcp.json.",
    line: JSON.stringify({ mcpServers: { loggia: { url } } }),
  },
  {
    name: "Any other client",
    how: "Give it this address. Claude and ChatGPT on the web need one that is reachable from the internet.",
    line: url,
  },
];

const list = h("div");
const problem = errorNotice();

keepAgentsFresh(() => isAgents(route));
agentsFetched.listen(drawList);
// A call changes "last used", and the gateway sends no push for that.
agentMessage.listen(({ result }) => result && isAgents(route) && void refreshAgents());

/** @param {string | undefined} url */
export function agentsView(url) {
  const heading = pageHeading("Connect an agent", "It gets the tools that your roles allow, and you watch and approve here.");
  if (!url) return h("div", { class: "page agents" }, heading, h("p", {}, "Your administrator has not turned this on."));
  fill(problem);
  drawList();
  void refreshAgents();
  return h(
    "div",
    { class: "page narrow agents" },
    heading,
    h("section", { class: "card", "aria-label": "Connected agents" }, h("h2", {}, "Connected agents"), problem, list),
    h(
      "section",
      { class: "card", "aria-label": "Clients" },
      h("h2", {}, "Add Loggia to your agent"),
      h("ul", { class: "list" }, clients(url).map(client)),
    ),
  );
}

function drawList() {
  draw(list, [agents], () => {
    if (!agents) return h("span", { class: "spinner" });
    if (agents.length === 0) return h("p", { class: "muted" }, "None yet.");
    return h("ul", { class: "list" }, agents.map(row));
  });
}

/** @param {Agent} agent */
function row({ id, name, is_verified, apps, read_only, allowed_ms, used_ms, from_this_session }) {
  async function disconnect() {
    fill(problem);
    await request(`agents/${id}/disconnect`, {}).catch((error) => fill(problem, error.message));
    await refreshAgents();
  }
  const titles = apps?.map((app) => findApp(app)?.title ?? app).join(", ");
  const where = from_this_session ? "" : " in another browser";
  const used = used_ms ? `last used ${dayAndClock(used_ms)}` : "not used yet";
  return h(
    "li",
    { class: "row between" },
    h(
      "p",
      {},
      h("strong", {}, h("bdi", {}, name)),
      " ",
      !is_verified && badge("", "Unverified name"),
      h("small", {}, apps ? titles || "No apps" : "All your apps", read_only && ", read-only"),
      h("small", { class: "muted" }, `Connected ${dayAndClock(allowed_ms)}${where}, ${used}`),
    ),
    h("button", { id: `disconnect-${id}`, class: "small", "aria-label": `Disconnect ${name}`, onclick: disconnect }, "Disconnect"),
  );
}

/** @param {ReturnType<typeof clients>[number]} client */
function client({ name, how, line }) {
  const text = h("pre", {}, line);
  const status = h("span", { class: "small muted", role: "status" });
  const copy = () =>
    navigator.clipboard.writeText(line).then(
      () => fill(status, " Copied."),
      () => getSelection()?.selectAllChildren(text),
    );
  return h(
    "li",
    { class: "stack tight" },
    h("p", {}, h("strong", {}, name), status, h("small", { class: "muted" }, how)),
    h("div", { class: "row line" }, text, h("button", { class: "small", "aria-label": `Copy the line for ${name}`, onclick: copy }, "Copy")),
  );
}
