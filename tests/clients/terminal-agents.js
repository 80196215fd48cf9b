// Connects an agent that runs in a terminal, with no model account: `node terminal-agents.js NAME URL`.
// It prints the address for the person to open, and last what the agent saw of the tools.
import { spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";

const [name, url] = process.argv.slice(2);
const CONSENT = /http:\S+\/oauth\/authorize\S+(?=\s)/;

function start(command, ...args) {
  const child = spawn(command, args);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data));
  return {
    type: (text) => child.stdin.write(text),
    async waitFor(pattern) {
      for (let tries = 0; tries < 400; tries++, await sleep(100)) {
        const [found] = pattern.exec(stripVTControlCharacters(output)) ?? [];
        if (found) return found;
      }
      throw new Error(`${command} never printed ${pattern}:\n${stripVTControlCharacters(output).slice(-3000)}`);
    },
  };
}

const inTerminal = (line) => start("script", "-qec", `stty cols 2000 rows 200; ${line}`, "/dev/null");

function write(folder, file, text) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/${file}`, text);
}

const AGENTS = {
  async claude() {
    await start("claude", "mcp", "add", "--transport", "http", "loggia", url).waitFor(/File modified/);
    const login = inTerminal("claude mcp login loggia --no-browser");
    console.log(`consent ${await login.waitFor(CONSENT)}`);
    await login.waitFor(/Authenticated/);
    await start("claude", "mcp", "list").waitFor(/loggia: .* Connected/);
    // It names its tools before it finds that no model answers.
    const session = start("claude", "--print", "--verbose", "--output-format", "stream-json", "Hello");
    return session.waitFor(/"tools":\[[^\]]*\]/);
  },

  async codex() {
    write(".codex", "config.toml", "check_for_update_on_startup = false\n[analytics]\nenabled = false\n");
    const login = start("codex", "mcp", "add", "loggia", "--url", url);
    console.log(`consent ${await login.waitFor(CONSENT)}`);
    await login.waitFor(/Successfully logged in/);
    const server = start("codex", "app-server");
    let id = 0;
    async function ask(method, params) {
      server.type(`${JSON.stringify({ id: ++id, method, params })}\n`);
      return JSON.parse(await server.waitFor(new RegExp(`^\\{.*"id":${id},"(result|error)".*(?=\\n)`, "m")));
    }
    await ask("initialize", { clientInfo: { name: "test", version: "1" }, capabilities: { experimentalApi: true } });
    const threadId = (await ask("thread/start", {})).result.thread.id;
    const listed = await ask("mcpServerStatus/list", {});
    const tool = "expense_get_session_scope";
    const called = await ask("mcpServer/tool/call", { threadId, server: "loggia", tool, arguments: {} });
    return JSON.stringify([Object.keys(listed.result.data[0].tools), called]);
  },

  async gemini() {
    const security = { folderTrust: { enabled: false }, auth: { selectedType: "gemini-api-key" } };
    const general = { enableAutoUpdate: false, enableAutoUpdateNotification: false };
    write(".gemini", "settings.json", JSON.stringify({ security, general, privacy: { usageStatisticsEnabled: false } }));
    await start("gemini", "mcp", "add", "--scope", "user", "--transport", "http", "loggia", url).waitFor(/added/);
    const screen = inTerminal("gemini");
    async function enter(line) {
      await sleep(1500);
      screen.type(line);
      await sleep(1500);
      screen.type("\r");
    }
    await screen.waitFor(/Type your message/);
    await enter("/mcp auth loggia");
    await screen.waitFor(/Do you want to continue/);
    await enter("");
    console.log(`consent ${await screen.waitFor(CONSENT)}`);
    await screen.waitFor(/reloaded tools/);
    await enter("/mcp list");
    return screen.waitFor(/\w*expense_submit_expense_report/);
  },
};

console.log(`seen ${await AGENTS[name]()}`);
process.exit();
