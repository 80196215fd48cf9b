// Each way in which a document can navigate, open, download, post, embed or use history.
//
// A case is a document, what a person does there (by default, one click on "Go"), and the outcome. That
// must be the same alone and behind the gateway, but for what `behind` says. In an outcome:
//   at      the app's path; `START` is the case's own document
//   stayed  whether that is still the very document that the case began in
//   says    what its scripts have logged, or what the server was sent
//   file    the name of a download
//   window  the path in a new window
//   shows   `site` or `other`, where another site or another app has taken the app's place
//   offer   the label of what the page, or the app's document, offers

export const START = "start";

const link = (href, more = "") => `<a href="${href}" ${more}>Go</a>`;
const button = (script) => `<button onclick="${script}">Go</button>`;
const form = (more, submit = "") => `<form ${more}><input name=q value=1><button ${submit}>Go</button></form>`;
const inner = (html) => `<iframe src="/inner?html=${encodeURIComponent(html)}"></iframe>`;
/** With no click, and so no user activation. */
const unasked = (script) => `<script>onload = () => setTimeout(() => { ${script}; console.log("acted") })</script>`;
const blob = (type) => `window.URL.createObjectURL(new Blob(['%PDF-1.4'], {type: '${type}'}))`;

const stays = { at: START, stayed: true };
const atA = { at: "/a", stayed: false };
const posted = { at: "/a", says: "POST q=1" };
const saved = (file) => ({ ...stays, file });
const atSite = { shows: "site" };
const inNewTab = { ...stays, window: "/site" };
const signedIn = { at: "/account", says: "signed in" };
const nothing = () => {};

/** Clicks each label in the app, and waits for each path. Capitals press the browser's own buttons. */
const steps =
  (...list) =>
  async (you) => {
    for (const step of list) {
      if (step.startsWith("/") || step.startsWith(START)) await you.waitAt(step);
      else if (/^[A-Z]+$/.test(step)) await you[step.toLowerCase()]();
      else await you.click(step);
    }
  };
const signIn = (offer) => async (you) => {
  if (offer !== "unasked") await you.click("Go");
  if (offer) await you.accept("Continue in a new window");
  await you.clickAtSite("Agree");
};
const openPdf = async (you) => you.isBehind && you.click("Open the PDF");

// prettier-ignore
export const CASES = [
  // Navigating
  ["a link", link("/a"), atA],
  ["a link, then a reload", link("/a?x=1#y"), { at: "/a?x=1#y" }, steps("Go", "/a?x=1#y", "RELOAD")],
  ["a link to a fragment", link("#part"), { at: `${START}#part`, stayed: true, says: "popstate null, hashchange" }],
  ["location.href", button("location.href = '/a'"), atA],
  ["location.replace", button("location.replace('/a')"), atA],
  ["location.reload", button("location.reload()"), { at: START, stayed: false }],
  ["navigation.navigate", button("navigation.navigate('/a')"), atA],
  ["a meta refresh", `<meta http-equiv=refresh content="0;url=/a">`, { at: "/a" }, nothing],
  ["a Refresh header", link("/refresh"), atA],
  ["a javascript: link", link("javascript:log('ran')"), { ...stays, says: "ran" }],
  ["a redirect", link("/redirect?to=/a"), atA],
  ["a redirect to its own port", link("/docs"), { at: "/docs/" }],
  ["no content", link("/empty"), { ...stays }, async (you) => Promise.all([you.answerTo("/empty"), you.click("Go")])],
  ["a link to plain text", link("/plain.txt"), { at: "/plain.txt" }],
  ["a link to a missing page", link("/missing"), { at: "/missing" }],
  ["a link to _top", link("/a", "target=_top"), atA],
  ["a link to _parent", link("/a", "target=_parent"), atA],
  ["a base target of _top", `<base target=_top>${link("/a")}`, atA],
  ["window.open in _top", button("window.open('/a', '_top')"), atA],
  ["an inner frame's link to _top", inner(link("/a", "target=_top")), atA],
  ["an inner frame's link to _parent", inner(link("/a", "target=_parent")), atA],
  ["a srcdoc frame's link to _top", `<iframe srcdoc='${link("/a", "target=_top")}'></iframe>`, atA],
  ["a link to a named frame", `<iframe name=pane onload="log(pane.location.pathname)"></iframe>${link("/a", "target=pane")}`, { ...stays, says: "blank, /a" }],
  ["top.location", button("try { top.location = '/a' } catch (e) { log(e.name) }"), { ...atA, behind: { ...stays, says: "SecurityError" } }],

  // Leaving
  ["mailto:", link("mailto:someone@example.invalid"), stays, async (you) => Promise.all([you.hear("mailto:"), you.click("Go")])],
  ["a link to another site", link("SITE/site"), { ...atSite, behind: inNewTab }],
  ["a link that names the app gives the site no handle", link("SITE/reach?back=SELF"), { ...atSite, behind: inNewTab }],
  ["an image that goes to another site", link("/wander.svg"), { ...atSite, behind: { at: START, offer: "Continue in a new window" } }],
  ["a link to another site in _top", link("SITE/site", "target=_top"), { ...atSite, behind: inNewTab }],
  ["a script that goes to another site", unasked("location = 'SITE/site'"), { ...atSite, behind: inNewTab }, (you) => you.accept("Open it in a new tab")],
  ["a redirect to another site", link("/redirect?to=SITE/site"), { ...atSite, behind: { at: START, window: "/site" } }, async (you) => (await you.click("Go"), you.accept("Continue in a new window"))],
  ["a redirect to a site that never finishes", link("/redirect?to=SITE/site/endless"), { ...atSite, behind: { at: START, offer: "Continue in a new window" } }],
  ["a redirect to another site and back", link("/redirect?to=SITE/redirect?to=SELF/a"), atA],
  ["a link to another app", link("OTHER/a"), { shows: "other", at: "/a" }],
  ["a redirect to another app", link("/redirect?to=OTHER/b"), { shows: "other", at: "/b" }],
  ["a script that goes to another app", unasked("location = 'OTHER/a'"), { shows: "other", at: "/a" }, (you) => you.accept("Open Other")],

  // Signing in through another site
  ["a link to a provider", link("SITE/provider?back=SELF/callback"), signedIn, signIn()],
  ["a redirect to a provider", link("/redirect?to=SITE/provider?back=SELF/callback"), signedIn, signIn("offer")],
  ["a post that redirects to a provider", form(`method=post action="/redirect-post?to=SITE/provider?back=SELF/callback"`), signedIn, signIn("offer")],
  ["a provider that knows the person", link("/redirect?to=SITE/known?back=SELF/callback"), signedIn],
  ["a post to a provider", form(`method=post action="SITE/provider?back=SELF/callback"`), signedIn, signIn()],
  ["a provider that isolates its window", link("SITE/provider?isolated&back=SELF/callback"), { ...signedIn, behind: { at: START, stayed: false, window: "/account" } }, signIn()],
  ["a script's sign-in", button("sessionStorage.verifier = 'kept'; location = 'SITE/provider?back=SELF/redeem'"), { at: "/redeem", says: "kept" }, signIn()],
  ["a script's sign-in as it loads", unasked("sessionStorage.verifier = 'early'; location = 'SITE/provider?back=SELF/redeem'"), { at: "/redeem", says: "early" }, signIn("unasked")],

  // Opening
  ["a link to a new tab", link("/a", "target=_blank"), { ...stays, window: "/a" }],
  ["a link to another site in a new tab", link("SITE/site", "target=_blank"), inNewTab],
  ["a pop-up that answers", button("onmessage = (e) => log(e.data); window.open('/answer', 'w', 'popup')"), { ...stays, window: "/answer", says: "answered" }],
  ["a pop-up that is written to", button("const w = window.open(); w.document.write('written'); log(w.document.body.innerText); w.close()"), { ...stays, says: "written" }],
  ["a dialog", button("log(confirm('Sure?'))"), { ...stays, says: "true" }],
  ["a blob of HTML", button(`location = ${blob("text/html")}`), { shows: "blob", behind: { ...stays, window: "blob" } }],

  // Downloading
  ["an attachment", link("/file.csv"), saved("file.csv")],
  ["the download attribute", link("/a", "download=page.html"), saved("page.html")],
  ["a redirect to a file store", link("/redirect?to=SITE/file.csv"), saved("file.csv")],
  ["the download attribute, redirected", link("/redirect?to=SITE/file.csv", "download"), saved("file.csv")],
  ["a script's redirected download", unasked("location = '/redirect?to=SITE/file.csv'"), saved("file.csv"), nothing],
  ["a link to a file store", link("SITE/file.csv"), saved("file.csv")],
  ["a post that answers with a file", form("method=post action=/file.csv"), saved("file.csv")],
  ["a post that redirects to a file store", form(`method=post action="/redirect-post?to=SITE/file.csv"`), saved("file.csv")],
  ["a blob with a name", button(`Object.assign(document.createElement('a'), {href: ${blob("text/csv")}, download: 'made.csv'}).click()`), saved("made.csv")],
  ["a blob as the location", button(`location = ${blob("application/zip")}`), saved("*.zip")],
  ["a data: link", link("data:text/csv,1", "download=data.csv"), saved("data.csv")],
  ["a hidden frame's download", button("document.body.append(Object.assign(document.createElement('iframe'), {src: '/redirect?to=SITE/file.csv'}))"), saved("file.csv")],

  // PDFs
  ["a link to a PDF", link("/report"), { at: "/report", behind: saved("report.pdf") }],
  ["a script that goes to a PDF", unasked("location = '/report'"), { at: "/report", behind: saved("report.pdf") }, nothing],
  ["a PDF in a new tab", link("/report", "target=_blank"), { ...stays, window: "/report" }],
  ["a PDF in an iframe", `<iframe src=/report></iframe>`, { ...stays, behind: { ...stays, window: "/report" } }, openPdf],
  ["a PDF in an embed", `<embed src=/report type=application/pdf>`, { ...stays, behind: { ...stays, window: "/report" } }, openPdf],
  ["a PDF in an object", `<object data=/report.pdf></object>`, { ...stays, behind: { ...stays, window: "/report.pdf" } }, openPdf],
  ["a blob's PDF in an iframe", `<iframe id=f></iframe><script>f.src = ${blob("application/pdf")}</script>`, { ...stays, behind: { ...stays, window: "blob" } }, openPdf],

  // Posting
  ["a form's GET", form("action=/a"), { at: "/a?q=1" }],
  ["a form's POST", form("method=post action=/a"), posted],
  ["a post that redirects", form("method=post action=/redirect-post?to=/a"), { at: "/a", says: "" }],
  ["a post to _top", form("method=post action=/a target=_top"), posted],
  ["a button's formtarget", form("method=post action=/a", "formtarget=_top"), posted],
  ["form.submit() to _top", form("method=post action=/a target=_top", `type=button onclick="form.submit()"`), posted],
  ["an inner frame's post to _top", inner(form("method=post action=/a target=_top")), posted],
  ["a post to a new tab", form("method=post action=/a target=_blank"), { ...stays, window: "/a" }],
  ["a beacon", button("log(navigator.sendBeacon('/empty'))"), { ...stays, says: "true" }],

  // Embedding
  ["its own frame", `<iframe src=/a onload="log(this.contentDocument.title)"></iframe>`, { ...stays, says: "/a" }, nothing],
  ["another site's frame", `<script>onmessage = (e) => log(e.data)</script><iframe src=SITE/answer></iframe>`, { ...stays, says: "answered" }, nothing],
  ["a frame that redirects to another site", `<script>onmessage = (e) => log(e.data)</script><iframe src=/redirect?to=SITE/answer></iframe>`, { ...stays, says: "answered" }, nothing],
  ["an SVG in an object", `<object data=/image.svg type=image/svg+xml onload="log('shown')" onerror="log('failed')"></object>`, { ...stays, says: "shown" }, nothing],
  ["a worker", `<script>new Worker('/worker.js').onmessage = (e) => log(e.data)</script>`, { ...stays, says: "worked" }, nothing],

  // History
  ["history.back after a link", link("/a"), { at: START }, steps("Go", "/a", "Script back")],
  ["history.forward", link("/a"), { at: "/a" }, steps("Go", "/a", "Script back", START, "Script forward")],
  ["history.go(-2)", link("/a"), { at: START }, steps("Go", "/a", "To b", "/b", "Two back")],
  ["navigation.back", link("/a"), { at: START }, steps("Go", "/a", "Navigation back")],
  ["history.back, then Forward", link("/a"), { at: "/a" }, steps("Go", "/a", "Script back", START, "FORWARD")],
  ["history.back after a visit to another app", link("/a"), { at: START }, steps("Go", "/a", "VISIT", "Script back")],
  ["history.back after a reload", link("/a"), { at: START }, steps("Go", "/a", "RELOAD", "/a", "Script back")],
  ["history.back after a post", form("method=post action=/redirect-post?to=/a"), { at: START }, steps("Go", "/a", "Script back")],
  ["history.back after a post and a visit", form("method=post action=/redirect-post?to=/a"), { at: START }, steps("Go", "/a", "VISIT", "Script back")],
  ["Back after a post", form("method=post action=/redirect-post?to=/a"), { at: START }, steps("Go", "/a", "BACK")],
  ["Back over a replacement", link("/a"), { at: START }, steps("Go", "/a", "Replace with b", "/b", "BACK")],
  ["Back from plain text", link("/plain.txt"), { at: START }, steps("Go", "/plain.txt", "BACK")],
  ["Back from a fragment", link("#part"), { ...stays, says: "popstate null, hashchange, popstate null, hashchange" }, steps("Go", `${START}#part`, "BACK")],
  ["Back restores state and scroll", `<script>onpageshow = () => setTimeout(() => logged.splice(0, 2, history.state, scrollY), 50)</script>${button("history.replaceState(7, ''); window.scrollTo(0, 500); location = '/a'")}<p style=height:200vh>`, { at: START, says: "7, 500" }, steps("Go", "/a", "BACK")],
  ["pushState, then history.back", button("history.replaceState(1, ''); history.pushState(2, '', '/a')"), { ...stays, says: "popstate 1" }, steps("Go", "/a", "Script back")],
  ["pushState, and at once history.back", button("history.pushState(2, ''); history.back()"), { ...stays, says: "popstate null" }],
  ["pushState twice, then Back and Forward", button("history.pushState(1, '', '/a'); history.pushState(2, '', '/b')"), { at: "/b", stayed: true, says: "popstate 1, popstate 2" }, steps("Go", "/b", "BACK", "/a", "FORWARD")],
  ["pushState, a visit, then history.back", button("history.pushState(1, '', '/a')"), { ...stays, says: "popstate null" }, steps("Go", "/a", "VISIT", "Script back")],
  ["pushState, a link, then Back twice", button("history.pushState(1, '', '/a')"), { at: START }, steps("Go", "/a", "To b", "/b", "BACK", "/a", "BACK", START, "FORWARD", "/a", "BACK")],
  ["pushState, a reload, then Back", button("history.pushState(1, '', '/a')"), { at: START }, steps("Go", "/a", "RELOAD", "/a", "BACK")],
  ["a router on the Navigation API", `<script>navigation.addEventListener('navigate', (e) => e.canIntercept && (e.intercept(), log(e.navigationType)))</script>${link("/a")}`, { ...stays, says: "push, traverse, popstate null" }, steps("Go", "/a", "Script back")],

  // Cookies
  ["300 cookies with no path", button("(async () => { for (let n = 0; n < 300; n++) await fetch(`/cookie/${n}/seen`); log(await (await fetch('/cookie/299/read')).text()) })()"), { at: START }, async (you) => (await you.click("Go"), await you.waitFor({ says: "seen" }), you.reload())],
].map(([name, html, { behind, ...alone }, act = steps("Go")]) => ({ name, html, alone, behind: behind ?? alone, act }));

/** Each way in which a script looks for WebMCP, or for a polyfill of it. */
export const PROBES = [
  "'modelContext' in document",
  "Boolean(document.modelContext ?? navigator.modelContext)",
  "typeof document.modelContext.registerTool",
  "typeof document.modelContext.getTools + typeof document.modelContext.executeTool",
  "'modelContext' in Document.prototype",
  "Object.hasOwn(document, 'modelContext')",
  "typeof Object.getOwnPropertyDescriptor(Document.prototype, 'modelContext').get",
  "Object.getOwnPropertyDescriptor(Document.prototype, 'modelContext').configurable",
  "document.modelContext === document.modelContext",
  "typeof ModelContext",
  "document.modelContext instanceof ModelContext && document.modelContext instanceof EventTarget",
  "document.modelContext.constructor.name",
  "String(document.modelContext)",
  "Object.keys(document.modelContext)",
  "'ontoolchange' in document.modelContext",
  "document.modelContext.registerTool.length",
  "/native code/.test(document.modelContext.registerTool)",
  "['registerTool', 'getTools', 'executeTool'].map((name) => Object.keys(ModelContext.prototype).includes(name))",
  "document.modelContext.getTools() instanceof Promise",
  "'agentInvoked' in SubmitEvent.prototype && 'respondWith' in SubmitEvent.prototype",
  "new SubmitEvent('submit').agentInvoked",
  "CSS.supports('selector(:tool-form-active)')",
  "isSecureContext && originAgentCluster",
  "document.featurePolicy.allowsFeature('tools') && document.featurePolicy.features().includes('tools')",
  "Object.keys(window).concat(Object.keys(document.modelContext)).filter((key) => /mcp|polyfill/i.test(key))",
  "typeof document.modelContext.listTools + typeof document.modelContext.callTool",
];

/** What Chromium has dropped. An app alone gets it from its polyfill, which steps aside behind the gateway. */
export const OLDER_PROBES = [
  "'modelContext' in navigator",
  "(navigator.modelContext.registerTool({name: 'a', description: 'a', execute: () => 'ran'}), navigator.modelContextTesting.listTools()[0].name === 'a')",
  "navigator.modelContextTesting.executeTool('a', '{}').then((result) => result === 'ran')",
  "typeof document.modelContext.provideContext === 'function'",
  "typeof document.modelContext.unregisterTool === 'function'",
];
