"use strict";
// Text from a run only ever reaches the page as a text node.
const PAGE = 200;
const byId = (id) => document.getElementById(id);
const { arms, chunk, rows } = JSON.parse(byId("index").textContent);
let matches = [];
let opened = null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

async function load(number) {
  const packed = atob(byId(`chunk-${Math.floor(number / chunk)}`).textContent);
  const bytes = Uint8Array.from(packed, (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json())[number % chunk];
}

function trialCards(trial) {
  const { passed, score, feedback } = trial.verdict;
  const partial = score > 0 && score < 1 ? `, score ${score.toFixed(2)}` : "";
  const card = element(
    "div",
    trial.failure ? "trial" : "trial solved",
    element("h4", "", `Trial ${trial.number}: ${trial.failure || "solved"}`),
    element("details", "", element("summary", "", "First observation"), element("pre", "", trial.observation)),
    ...trial.steps.flatMap((step) => [
      element("pre", "action", step.trace && `${step.trace}\n`, step.action),
      element("pre", "", step.observation),
    ]),
    element("pre", "muted", `Evaluator: ${passed ? "passed" : "failed"}${partial}. ${feedback}`),
  );
  const lesson = element("div", "lesson", element("h4", "", "Lesson"), element("pre", "", trial.lesson));
  return trial.lesson ? [lesson, card] : [card];
}

async function show(number, button) {
  opened?.removeAttribute("aria-current");
  (opened = button).setAttribute("aria-current", "true");
  const task = await load(number);
  if (opened !== button) return;
  const parts = [
    element("h3", "", rows[number][0]),
    task.arms[0].length && element("pre", "prompt", task.arms[0][0].observation),
    task.error && element("pre", "", task.error),
    ...task.arms.flatMap((trials, arm) => [
      element("h4", "", arms[arm]),
      element("div", "arm", ...trials.flatMap(trialCards)),
    ]),
  ];
  byId("task").replaceChildren(element("div", "", ...parts));
}

function listMore() {
  const list = byId("tasks");
  for (const number of matches.slice(list.children.length, list.children.length + PAGE)) {
    const [name, marks, tags] = rows[number];
    const outcome = marks.map((each, arm) => `${arms[arm]}\u00a0${each}`).join(", ") || tags[0];
    const button = element("button", "", name, element("small", "", outcome));
    button.onclick = () => show(number, button);
    list.append(button);
  }
  byId("more").hidden = list.children.length >= matches.length;
}

function filter() {
  const tag = byId("filter").value;
  const words = byId("search").value.toLowerCase();
  matches = [...rows.keys()].filter(
    (number) => (!tag || rows[number][2].includes(tag)) && rows[number][0].toLowerCase().includes(words),
  );
  byId("count").textContent = `${matches.length} of ${rows.length}`;
  opened = null;
  byId("tasks").replaceChildren();
  byId("task").replaceChildren();
  listMore();
  byId("tasks").firstChild?.click();
}

byId("filter").onchange = byId("search").oninput = filter;
byId("more").onclick = listMore;
filter();
