// The app that the cases run in. Under another host name it is also the other app and the other site.
// Argument: its port.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import { CASES } from "./cases.js";

const port = process.argv[2];

const CONTROLS = `
  <script>
    const logged = [], log = (it) => void logged.push(String(it));
    addEventListener("popstate", (event) => log("popstate " + event.state));
    addEventListener("hashchange", () => log("hashchange"));
    console.log("born", location.pathname, (window.born = Math.random()));
  </script>
  <a href=/b>To b</a>
  <button onclick="location.replace('/b')">Replace with b</button>
  <button onclick="history.back()">Script back</button>
  <button onclick="history.forward()">Script forward</button>
  <button onclick="history.go(-2)">Two back</button>
  <button onclick="navigation.back()">Navigation back</button>`;

async function answer(request, response) {
  const { host, cookie = "" } = request.headers;
  const { pathname: path, search, searchParams: query } = new URL(request.url, `http://${host}`);
  const body = await text(request);
  const send = (status, headers, content) => response.writeHead(status, headers).end(content);
  const HTML = { "Content-Type": "text/html" };
  const page = (html = "", status = 200) => send(status, HTML, `<!doctype html><title>${path}</title>${CONTROLS}${html}`);
  const logging = (expression) => page(`<script>log(${expression})</script>`);
  /** The rest of the query, which may have a query of its own. */
  const after = (name) => search.slice(search.indexOf(`${name}=`) + name.length + 1);

  const [, first, second, third] = path.split("/");
  switch (first) {
    case "start": {
      const origins = { SELF: host, OTHER: host.replace(/^\w+/, "other"), SITE: `site.localhost:${port}` };
      return page(CASES[second].html.replace(/SELF|OTHER|SITE/g, (name) => `http://${origins[name]}`));
    }
    case "inner":
      return send(200, HTML, query.get("html"));
    case "redirect":
      return send(302, { Location: after("to") });
    case "redirect-post":
      return request.method === "POST" ? send(303, { Location: after("to") }) : page("", 405);
    case "refresh":
      return send(200, { ...HTML, Refresh: "0; url=/a" }, "");
    case "docs":
      return path === "/docs" ? send(301, { Location: `http://${host.split(":")[0]}:${port}/docs/` }) : page();
    case "empty":
    case "favicon.ico":
      return send(204);
    case "missing":
      return page("", 404);
    case "plain.txt":
      return send(200, { "Content-Type": "text/plain" }, "Plain");
    case "file.csv":
      return send(200, { "Content-Disposition": "attachment; filename=file.csv" }, "1,2");
    case "report":
    case "report.pdf":
      return send(200, { "Content-Type": "application/pdf", "Content-Disposition": "inline; filename=report.pdf" }, "%PDF-1.4");
    case "image.svg":
      return send(200, { "Content-Type": "image/svg+xml" }, '<svg xmlns="http://www.w3.org/2000/svg"/>');
    case "worker.js":
      return send(200, { "Content-Type": "text/javascript" }, "postMessage('worked')");
    case "answer":
      return send(200, HTML, "<script>(opener ?? parent).postMessage('answered', '*')</script>");
    case "site":
      return second ? response.writeHead(200, HTML).write("Another site".padEnd(2048)) : send(200, HTML, "Another site");
    case "provider": {
      const isolated = query.has("isolated") && { "Cross-Origin-Opener-Policy": "same-origin" };
      return send(200, { ...HTML, "X-Frame-Options": "DENY", ...isolated }, `<a href="${after("back")}">Agree</a>`);
    }
    case "reach":
      return send(200, HTML, "<script>location = opener ? '/site/reached' : '/site'</script>");
    case "wander.svg":
      return send(200, { "Content-Type": "image/svg+xml" }, `<svg xmlns="http://www.w3.org/2000/svg" onload="location = 'http://site.localhost:${port}/site'"/>`);
    case "known":
      return send(302, { "Referrer-Policy": "no-referrer", Location: after("back") });
    case "callback":
      return send(302, { "Set-Cookie": "login=1; Max-Age=60", Location: "/account" });
    case "account":
      response.setHeader("Cross-Origin-Opener-Policy", "same-origin");
      return logging(cookie.includes("login=1") ? "'signed in'" : "'signed out'");
    case "redeem":
      return logging("sessionStorage.verifier");
    case "cookie": {
      const names = cookie.split("; ").map((pair) => pair.split("=")[0]);
      return third === "read" ? send(200, {}, names.filter((it) => it !== "login").sort().join(" ")) : send(200, { "Set-Cookie": `${third}=1` });
    }
    default:
      return request.method === "POST" ? logging(JSON.stringify(`POST ${body}`)) : page();
  }
}

createServer(answer).listen(port, "127.0.0.1");
