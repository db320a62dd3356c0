"use strict";

const ROW_HEIGHT = 28;
const MARKS = { succeeded: "✔", failed: "✘", cancelled: "⊘", working: "▸", starting: "·", interrupted: "‖" };
const FAILED_OUTCOMES = ["error", "denied", "timeout"];

const byId = (id) => document.getElementById(id);

/** Strings among `children` become text nodes, which is what keeps a model's text from being markup. */
function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

// ---- Words and numbers

function tokens(n) {
  if (n < 1e3) return String(n);
  return n < 999500 ? `${(n / 1e3).toFixed(n < 99950 ? 1 : 0)}k` : `${(n / 1e6).toFixed(1)}M`;
}

function cost(usd) {
  return usd === null ? "–" : `$${usd.toFixed(usd > 0 && usd < 0.00995 ? 4 : 2)}`;
}

function elapsed(ms) {
  const minutes = Math.floor(ms / 6e4);
  if (ms < 1e3) return `${Math.round(ms)}ms`;
  if (minutes < 1) return `${(ms / 1e3).toFixed(1)}s`;
  if (minutes < 60) return `${minutes}m ${Math.floor(ms / 1e3) % 60}s`;
  return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

const allTokens = (usage) => tokens(usage.input_tokens + usage.output_tokens);
const written = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const badge = (status) => el("span", `badge ${status}`, status.replace("_", " "));

/** Drops colour codes, and the characters that would reorder the text around them. */
const inert = (text) => text.replace(/\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "");

/** Every string inside a value. */
function strings(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(strings) : [];
}

// ---- The family

// A long integer keeps its digits, where the browser can tell what they were.
const isLong = (value, source) => JSON.rawJSON && /^-?\d+$/.test(source) && !Number.isSafeInteger(value);
const revive = (_, value, { source } = {}) =>
  typeof value === "string" ? inert(value) : isLong(value, source) ? JSON.rawJSON(source) : value;
const trace = JSON.parse(byId("trace").textContent, revive);
const runs = new Map(trace.family.map((run) => [run.run_id, run]));
const root = trace.family[0];
const ordered = [];

/** Gives each run its steps and its depth, and lists it before its children. */
function index(trajectory, depth) {
  const run = Object.assign(runs.get(trajectory.trace_id), { depth, steps: trajectory.steps });
  run.calls = run.steps.flatMap((step) => step.tool_calls);
  ordered.push(run);
  for (const child of [trajectory, ...run.calls].flatMap((owner) => owner.subagents)) {
    index(child.child_trajectory, depth + 1);
  }
}
index(trace.trajectory, 0);

/** For how long the family had run by then, without its stops. */
const clock = (at) =>
  trace.stops.reduce((ms, stop) => ms - Math.max(0, Math.min(at, stop.to_ms) - stop.from_ms), at - root.started_at_ms);
const ranFor = (run) => clock(run.started_at_ms + run.duration_ms) - clock(run.started_at_ms);

const searchable = (...values) => strings(values).join("\n").toLowerCase();
const callText = (call) => searchable(call.tool_name, call.arguments, call.replaced_arguments, call.result, call.outcome, call.approvals);

function runText(run) {
  const { run_id, agent_id, model, profile, task, response, error, tags, provenance, receipt, events } = run;
  const said = run.steps.map((step) => step.text);
  const own = [run_id, agent_id, model, profile, task, response, error, tags, provenance, receipt, events, said];
  return (run.text ??= searchable(own, run.calls.map(callText)));
}

// ---- The timeline. Only the rows in sight exist, so that a large family scrolls as well as a small one.

let query = "";
let matching = new Set();
let listed = [];
let selected = root;

function segment(kind, from, to, title) {
  const node = el("i", kind);
  const percent = (ms) => `${(100 * ms) / Math.max(ranFor(root), 1)}%`;
  const length = clock(to) - clock(from);
  Object.assign(node.style, { left: `min(${percent(clock(from))}, 100% - 2px)`, width: percent(length) });
  node.title = `${title}: ${elapsed(kind === "stop" ? to - from : length)}`;
  return node;
}

function track(run) {
  const end = run.started_at_ms + run.duration_ms;
  const admitted = run.admitted_at_ms ?? run.started_at_ms;
  const ownCalls = run.calls.filter((call) => call.started_at_ms && !call.subagents.length);
  const kind = (call) => (FAILED_OUTCOMES.includes(call.outcome) ? "bad" : "tool");
  return el(
    "span",
    "track",
    admitted > run.started_at_ms && segment("queued", run.started_at_ms, admitted, "queued"),
    segment("life", admitted, end, run.label),
    run.steps.map((step) => segment("model", step.requested_at_ms, step.replied_at_ms, `step ${step.step}`)),
    ownCalls.map((call) => segment(kind(call), call.started_at_ms, call.finished_at_ms ?? end, call.tool_name)),
    trace.stops.map((stop) => segment("stop", stop.from_ms, stop.to_ms, "stopped")),
  );
}

function row(run, position) {
  const mark = el("b", run.status, MARKS[run.status] ?? "?");
  const name = el("span", "", mark, highlighted(run.label), el("small", "", run.profile ?? run.model));
  name.style.paddingLeft = `${run.depth * 18}px`;
  name.title = run.task.slice(0, 300);
  const figures = [run.steps.length || "", allTokens(run.total_usage), cost(run.total_usage.cost_usd), elapsed(ranFor(run))];
  const node = el("div", matching.has(run) ? "run" : "run context", name, figures.map((text) => el("span", "", text)), track(run));
  node.style.top = `${position * ROW_HEIGHT}px`;
  node.role = "option";
  node.ariaSelected = run === selected;
  node.onclick = () => select(run);
  return node;
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("scroller");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 10);
  const inSight = listed.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 20);
  byId("runs").replaceChildren(...inSight.map((run, offset) => row(run, first + offset)));
}

/** Lists the runs that match, with their ancestors for context. */
function filter() {
  query = byId("search").value.trim().toLowerCase();
  const status = byId("status").value;
  matching = new Set(ordered.filter((run) => (!status || run.status === status) && (!query || runText(run).includes(query))));
  const kept = new Set(matching);
  for (const run of kept) if (run.parent_trace_id) kept.add(runs.get(run.parent_trace_id));
  listed = ordered.filter((run) => kept.has(run));
  byId("runs").style.height = `${listed.length * ROW_HEIGHT}px`;
  byId("count").textContent = `${matching.size} of ${ordered.length}`;
  show(matching.has(selected) ? selected : ([...matching][0] ?? selected));
}

// ---- One run

function highlighted(text) {
  if (!query) return text;
  const pieces = text.split(new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
  return pieces.map((piece, index) => (index % 2 ? el("mark", "", piece) : piece));
}

const block = (text, className) => text && el("pre", className, highlighted(text));
const titled = (title, text, className) => text && [el("h3", "", title), block(text, className)];
const facts = (pairs) =>
  Object.entries(pairs).map(([name, value]) => value && el("div", "", el("dt", "", name), el("dd", "", value)));

function link(run) {
  return Object.assign(el("a", "", run.label), { href: `#${run.run_id}` });
}

function approvalNode({ approved, approver, note, capability, asked_by, arguments: replaced }) {
  const verdict = approved === null ? "Not decided" : `${approved ? "Approved" : "Denied"} by ${approver}`;
  const why = el("small", "", ` ${capability}, asked by ${asked_by}`);
  return el("div", "approval", verdict, note && `: ${note}`, why, replaced && block(`with ${written(replaced)}`));
}

function callNode(call) {
  const took = call.started_at_ms && call.finished_at_ms && elapsed(clock(call.finished_at_ms) - clock(call.started_at_ms));
  const children = call.subagents.map((child) => runs.get(child.run_id));
  const subject = children.map((child) => child.label).join(", ") || (strings(call.arguments)[0] ?? "");
  const gist = el("code", "", el("b", "", call.tool_name), " ", subject.slice(0, 200));
  const node = el(
    "details",
    "",
    el("summary", "", gist, el("small", "", took), badge(call.outcome)),
    call.approvals.map(approvalNode),
    Object.entries(call.arguments ?? {}).map(([name, value]) => [el("small", "", name), block(written(value))]),
    call.replaced_arguments && [el("small", "", "the model had asked for"), block(written(call.replaced_arguments))],
    call.result && [el("small", "", "result"), block(call.result)],
    children.map(link),
    call.allowed_by && el("p", "faint", `Allowed by ${call.allowed_by}`),
  );
  node.open = query ? callText(call).includes(query) : call.approvals.length > 0;
  return node;
}

function stepNode(step, run) {
  const figures = [`${allTokens(step.usage)} tokens`, cost(step.usage.cost_usd), elapsed(step.replied_at_ms - step.requested_at_ms)];
  const heading = el("h3", "", `Step ${step.step}`, el("small", "", figures.join(" · ")));
  return el("div", "step", heading, step.text !== run.response && block(step.text), step.tool_calls.map(callNode));
}

const NOTES = {
  message: (event) => [`Message from ${event.from}`, event.text],
  model_error: (event) => ["A request failed", event.error],
  compaction: (event) => [`${event.dropped_turns} turns were compacted`],
  verify: (event) => [`Verify ${event.passed ? "passed" : "failed"}: ${event.command}`, event.output],
  merge: () => ["Merged"],
  undo: (event) => ["Undone", event.paths.join(", ")],
  redo: (event) => ["Redone", event.paths.join(", ")],
  discard: () => ["Discarded"],
  reinstate: () => ["No longer discarded"],
  retry: (event) => ["A new attempt began", event.error],
  pause: (event) => [`Paused: ${event.reason}`],
  resume: () => ["Resumed"],
  warning: (event) => ["Warning", event.text],
};

function noteNode(event) {
  const [title, text] = NOTES[event.type](event);
  return el("div", "note", title, block(text));
}

function receiptNode({ branch, base, worktree, changed_files, verify }) {
  const verified = verify && `${verify.command}: ${verify.passed ? "passed" : "failed"}`;
  const list = el("dl", "", facts({ branch, base: base?.slice(0, 12), worktree, verify: verified }));
  return [el("h3", "", "Receipt"), list, block(changed_files.join("\n"))];
}

function show(run) {
  selected = run;
  const { usage } = run;
  const story = [
    ...run.events.map((event) => [event.at_ms, noteNode(event)]),
    ...run.steps.map((step) => [step.replied_at_ms, stepNode(step, run)]),
  ];
  const about = facts({
    run: run.run_id,
    agent: run.agent_id !== run.label && run.agent_id,
    parent: run.parent_trace_id && link(runs.get(run.parent_trace_id)),
    model: [run.model, run.reasoning_effort].filter(Boolean).join("/"),
    profile: run.profile,
    "own tokens": usage.model_calls > 0 && `${tokens(usage.input_tokens)} in, ${tokens(usage.output_tokens)} out`,
    "own cost": usage.model_calls > 0 && cost(usage.cost_usd),
    attempts: run.attempts > 1 && run.attempts,
    tags: run.tags.join(", "),
    provenance: Object.entries(run.provenance).map(([key, value]) => `${key}=${written(value)}`).join(", "),
  });
  const content = el(
    "div",
    "",
    el("h2", "", run.label, badge(run.status)),
    el("dl", "", about),
    titled("Task", run.task),
    // A message in the same millisecond as a step's reply is a response to it.
    story.reverse().sort(([a], [b]) => a - b).map(([, node]) => node),
    titled("Answer", run.response),
    titled(run.termination_reason ? `Error: ${run.termination_reason}` : "Error", run.error, "error"),
    run.receipt && receiptNode(run.receipt),
  );
  byId("detail").replaceChildren(content);
  byId("detail").scrollTop = 0;
  content.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  drawRows();
}

/** The address names the selected run, so that Back works and a link can point at one. */
function select(run) {
  if (run) location.hash = run.run_id;
}

function followAddress() {
  show(runs.get(location.hash.slice(1)) ?? root);
  const [scroller, top] = [byId("scroller"), listed.indexOf(selected) * ROW_HEIGHT];
  if (top >= 0) scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
}

// ---- Start

const total = root.total_usage;
document.title = `${root.label} · omni trace ${root.run_id.slice(0, 8)}`;
byId("headline").append(el("h1", "", root.label, badge(root.status)), el("p", "", root.task.slice(0, 300)));
byId("totals").append(
  ...facts({
    runs: String(ordered.length),
    failed: String(ordered.filter((run) => run.status === "failed").length),
    "model calls": String(total.model_calls),
    "tool calls": String(total.tool_calls),
    tokens: allTokens(total),
    cached: tokens(total.cached_tokens),
    cost: cost(total.cost_usd),
    time: elapsed(ranFor(root)),
    stopped: trace.stops.length > 0 && elapsed(root.duration_ms - ranFor(root)),
    started: new Date(root.started_at_ms).toLocaleString(),
  }),
);
byId("axis").append(...[0, 0.5, 1].map((part) => el("span", "", part ? elapsed(ranFor(root) * part) : "0")));
for (const status of new Set(ordered.map((run) => run.status))) byId("status").add(new Option(status, status));

byId("search").oninput = byId("status").onchange = filter;
byId("scroller").onscroll = window.onresize = drawRows;
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
window.onhashchange = followAddress;
document.onkeydown = (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move && event.target !== byId("status")) select(listed[listed.indexOf(selected) + move]);
  else if (event.key === "/" && event.target !== byId("search")) byId("search").focus();
  else return;
  event.preventDefault();
};
filter();
followAddress();
