// An agent on one of the official TypeScript SDKs: `node mcp-sdk.js modern|legacy URL`. It connects,
// files a report and submits it. It prints what the person must open, and last what it saw.
import { once } from "node:events";
import { createServer } from "node:http";

const [era, url] = process.argv.slice(2);
const isModern = era === "modern";
const { Client, StreamableHTTPClientTransport, UnauthorizedError, ElicitRequestSchema } = isModern
  ? await import("@modelcontextprotocol/client")
  : {
      ...(await import("@modelcontextprotocol/sdk/client/index.js")),
      ...(await import("@modelcontextprotocol/sdk/client/auth.js")),
      ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      ...(await import("@modelcontextprotocol/sdk/types.js")),
    };

const callback = createServer((_, response) => response.end("Connected.")).listen(0, "127.0.0.1");
await once(callback, "listening");
const answered = once(callback, "request");

const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: `<b>${era}</b> SDK`, redirect_uris: [redirectUrl] },
  redirectToAuthorization: (address) => console.log(`consent ${address}`),
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[name] = () => kept[name];
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept[name] = value);
}

const seen = { links: [] };
let action = "decline";
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
function newClient() {
  const options = { capabilities: { elicitation: { url: {} } }, versionNegotiation: { mode: "auto" } };
  const client = new Client({ name: "sdk", version: "1" }, options);
  client.setRequestHandler(isModern ? "elicitation/create" : ElicitRequestSchema, ({ params }) => {
    seen.links.push(params.url);
    return { action };
  });
  return client;
}

const first = newTransport();
await newClient()
  .connect(first)
  .catch((error) => {
    if (!(error instanceof UnauthorizedError)) throw error;
  });
const answer = new URL((await answered)[0].url, redirectUrl).searchParams;
await first.finishAuth(isModern ? answer : answer.get("code"));

const [client, transport] = [newClient(), newTransport()];
await client.connect(transport);
seen.version = transport.protocolVersion;
const names = async () => (await client.listTools()).tools.map(({ name }) => name);
const call = async (name, input) => JSON.parse((await client.callTool({ name, arguments: input })).content[0].text);

seen.before = await names();
await call("expense_create_expense_report", { title: `Filed by ${era}`, project: "FALCON" });
const date = new Date().toISOString().slice(0, 10);
await call("expense_add_expense_line", { date, merchant: `Tram ${era}`, category: "transport", amount: 20 });
seen.after = await names();

const SUBMIT = "expense_submit_expense_report";
seen.refused = await call(SUBMIT, {});
const named = { approval_id: seen.refused.data.approval_id };
seen.waiting = await call("get_approval_state", named);
console.log(`approval ${seen.refused.data.url}`);
// The modern SDK repeats a call by itself, once its person has agreed to open the link.
action = "accept";
seen.submitted = await call(SUBMIT, isModern ? {} : named);
while (seen.submitted.code === "approval_pending") seen.submitted = await call(SUBMIT, named);
seen.repeated = await call(SUBMIT, named);
console.log(`seen ${JSON.stringify(seen)}`);
await client.close();
callback.close().closeAllConnections();
