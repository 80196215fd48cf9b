// A proxy that adds a bearer token, for a client that can send none: `node add-token.js PORT GATEWAY_PORT TOKEN`.
import { createServer, request } from "node:http";

const [port, gateway, token] = process.argv.slice(2);
createServer((from, to) => {
  const headers = { ...from.headers, authorization: `Bearer ${token}` };
  const sent = request({ host: "127.0.0.1", port: gateway, method: from.method, path: from.url, headers }, (answer) =>
    answer.pipe(to.writeHead(answer.statusCode, answer.headers)),
  );
  to.on("close", () => sent.destroy());
  from.pipe(sent.on("error", () => to.destroy()));
}).listen(port, "127.0.0.1");
