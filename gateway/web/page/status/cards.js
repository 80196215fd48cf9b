// The parts of the status view.

/** @import { Child } from "../dom.js" */
/** @import { AppStatus, Config, Flow, Mistake, Status, Unmatched } from "./types.js" */
import { h } from "../dom.js";
import { badge, factList, notice } from "../views/layout.js";
import { withCode } from "../views/parts.js";
import { counted, dayAndClock, roleList } from "../words.js";

const REPLICA_STATES = { up: ["ok", "Up"], draining: ["warn", "Draining"], down: ["danger", "Down"] };
const TOOLS = {
  server: "From its server",
  page: "From its page",
  openapi: "From its OpenAPI document",
  mcp: "From its MCP server",
  none: "None",
};

/** @param {Status} status */
export function summary({ apps, store, flows, config }) {
  const replicas = apps.flatMap((app) => app.upstreams);
  const down = replicas.filter(({ state }) => state === "down").length;
  const dropped = apps.flatMap((app) => app.dropped).length;
  const heldUp = flows?.filter((flow) => flow.problem).length;
  const mistakes = config.unapplied.length + config.loose_ends.length + config.unmatched.length;
  return [
    tile("Replicas up", `${replicas.length - down} of ${replicas.length}`, down > 0 && "danger"),
    tile("Database", store.writable ? "Writable" : "No writes", !store.writable && "danger"),
    tile("Dropped tools", String(dropped), dropped > 0 && "warn"),
    tile("Flows held up", String(heldUp ?? "Unknown"), heldUp !== 0 && "danger"),
    tile("Config mistakes", String(mistakes), mistakes > 0 && "warn"),
  ];
}

/** @param {AppStatus[]} apps */
export function appsCard(apps) {
  const rows = apps.map(({ id, title, roles, tools, upstreams }) => [
    [h("strong", {}, title), h("small", { class: "mono muted" }, id)],
    upstreams.map(replica),
    roleList(roles),
    TOOLS[tools],
  ]);
  const dropped = apps.flatMap(({ title, dropped }) =>
    dropped.map(({ name, message }) => notice("warn", `${title}: ${name} is dropped`, h("p", {}, withCode(message)))),
  );
  const list = table(["App", "Replicas", "Roles", "Tools"], rows, "No app is configured.");
  return [header("Apps"), ...dropped, ...apps.flatMap(settingHints), list];
}

/** @param {AppStatus["upstreams"][number]} upstream */
function replica({ address, state }) {
  const [tone, label] = REPLICA_STATES[state];
  return h("p", { class: "replica" }, badge(tone, label), h("code", {}, address));
}

/** @param {AppStatus} app */
function settingHints({ title, hints }) {
  return hints.map(({ setting, message, count, last_seen }) => {
    const seen = h("p", { class: "muted" }, `Seen ${counted(count, "time")}, last on ${dayAndClock(new Date(last_seen))}.`);
    return notice("info", [`${title} may need the setting `, h("code", {}, setting)], h("p", {}, withCode(message)), seen);
  });
}

/** @param {Flow[] | null} flows */
export function flowsCard(flows) {
  if (!flows) {
    const why = h("p", {}, "The state of the flows is kept there. Changing calls are refused until it answers.");
    return [header("Flows"), notice("danger", "The database is not answering", why)];
  }
  const rows = flows.map(({ from, type, to, waiting, lag_seconds, problem }) => [
    [h("strong", {}, `${from} → ${to}`), h("small", { class: "mono muted" }, type)],
    problem ? badge("danger", "Held up") : waiting > 0 ? badge("info", "Catching up") : badge("ok", "Up to date"),
    counted(waiting, "event"),
    waiting > 0 ? duration(lag_seconds) : "None",
  ]);
  const list = table(["Flow", "State", "Waiting", "Lag"], rows, "No flow is configured.");
  return [header("Flows"), ...flows.map(flowProblem), list];
}

/** @param {Flow} flow */
function flowProblem({ from, to, problem }) {
  if (!problem) return undefined;
  const { event, code, message } = problem;
  const fate = event
    ? ["Event ", h("code", {}, event), ` stays in the outbox of ${from}, and is offered until ${to} takes it.`]
    : "Nothing is lost. The flow resumes by itself.";
  const cause = h("p", {}, message, " Code: ", h("code", {}, code));
  const skip = !!event && h("p", {}, "If it never will, ", h("code", {}, "loggia flows skip"), " lets the later events pass.");
  return notice("danger", `${from} → ${to} is held up`, cause, h("p", {}, fate), skip);
}

/**
 * @param {Config} config
 * @param {string} version
 */
export function configCard({ digest, files, in_force_since, unapplied, loose_ends, unmatched }, version) {
  const facts = factList([
    ["In force since", dayAndClock(new Date(in_force_since))],
    ["Digest", short(digest)],
    ["Loggia", version],
  ]);
  const rows = Object.entries(files).map(([file, digest]) => [h("code", {}, file), short(digest)]);
  const problems = [
    unapplied.map((it) => mistake("Saved, and not applied", it)),
    loose_ends.map((it) => mistake("In force, with a mistake", it)),
    unmatched.map(unmatchedPattern),
  ];
  return [header("Config"), ...problems.flat(), facts, table(["File", "SHA-256"], rows, "No file.")];
}

/** @type {(title: string, mistake: Mistake) => Node} */
function mistake(title, { file, line, key, problem, fix }) {
  const place = h("code", {}, [file, line].filter(Boolean).join(":"), key && ` ${key}`);
  return notice("warn", title, h("p", {}, place, ": ", withCode(problem)), h("p", {}, "Fix: ", withCode(fix)));
}

/** @param {Unmatched} unmatched */
function unmatchedPattern({ rule, pattern, nearest, apps }) {
  const listed = ` matches none of the tools of ${apps.join(", ")}.`;
  const guess = nearest && [" Did you mean ", h("code", {}, nearest), "?"];
  return notice("warn", `The rule ${rule} has a pattern that matches no tool`, h("p", {}, h("code", {}, pattern), listed, guess));
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 120) return counted(seconds, "second");
  if (seconds < 7200) return counted(Math.floor(seconds / 60), "minute");
  return counted(Math.floor(seconds / 3600), "hour");
}

/**
 * @param {string[]} columns
 * @param {Child[][]} rows
 * @param {string} whenEmpty
 */
export function table(columns, rows, whenEmpty) {
  if (rows.length === 0) return h("p", { class: "muted" }, whenEmpty);
  /** @type {(content: Child, column: number) => Node} */
  const cell = (content, column) => h("td", { "data-label": column > 0 && columns[column] }, h("div", {}, content));
  const headings = columns.map((name) => h("th", {}, name));
  const body = rows.map((cells) => h("tr", {}, cells.map(cell)));
  const parts = [h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body)];
  return h("div", { class: "table-wrap" }, h("table", { class: "stacked" }, parts));
}

/** @type {(label: string, value: string, tone: string | false) => Node} */
const tile = (label, value, tone) => h("div", { class: `stat ${tone || ""}` }, h("dt", {}, label), h("dd", {}, value));

/** @param {string} title */
export const header = (title) => h("header", {}, h("h2", {}, title));

/** @param {string} digest */
const short = (digest) => h("code", { title: digest }, digest.slice(0, 12));
