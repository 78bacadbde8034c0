"use strict";
// Draws one task. Text from a run only ever reaches the page as a text node.
const byId = (id) => document.getElementById(id);
const colours = JSON.parse(byId("colours").textContent);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// A long attempt has many long prompts, so they are drawn only when asked for.
function folded(label, draw) {
  const node = element("details", "", element("summary", "", label));
  node.addEventListener("toggle", () => node.append(...draw()), { once: true });
  return node;
}

function armHeading(arm, more = "") {
  const swatch = element("span", "swatch");
  swatch.style.background = colours[arm];
  return element("h4", "", swatch, arm + more);
}

function prompts(calls = []) {
  const sent = new Map();
  const whole = calls.map((call) => {
    sent.set(call.role, [...(sent.get(call.role) ?? []).slice(0, call.shared), ...call.messages]);
    return { ...call, messages: sent.get(call.role) };
  });
  const turn = ([role, text]) => element("div", "turn", element("small", "", role), element("pre", "", text));
  const call = ({ role, messages, reply }, place) =>
    element("div", "call", element("h5", "", `Call ${place + 1}, by the ${role}`), ...[...messages, ["reply", reply]].map(turn));
  return whole.length > 0 && folded(`Exact prompts (${whole.length})`, () => whole.map(call));
}

function isOfTheMethod(call) {
  return call.role !== "actor" && call.role !== "evaluator";
}

function trialCards(trial, task, place) {
  const { passed, score, feedback } = trial.verdict;
  const partial = (value) => (value > 0 && value < 1 ? `, score ${value.toFixed(2)}` : "");
  const calls = task.calls[`${trial.arm}/${trial.number}`] ?? [];
  const card = element(
    "div",
    trial.failure ? "trial" : "trial solved",
    element("h4", "", `Trial ${place + 1}: ${trial.failure || "solved"}${partial(trial.score)}`),
    ...trial.steps.flatMap((step) => [
      element("pre", "action", step.trace && `${step.trace}\n`, step.action),
      element("pre", "", step.observation),
    ]),
    element("pre", "muted", `Evaluator: ${passed ? "passed" : "failed"}${partial(score)}. ${feedback}`),
    trial.correction && trial.correction !== feedback && element("pre", "correction", trial.correction),
    prompts(calls.filter((call) => !trial.lesson || !isOfTheMethod(call))) ||
      folded("What the agent was shown", () => [element("pre", "", trial.observation)]),
  );
  if (!trial.lesson) return [card];
  const asked = prompts(calls.filter(isOfTheMethod));
  return [element("div", "lesson", element("h4", "", "Lesson"), element("pre", "", trial.lesson), asked), card];
}

// Attempts that begin with the same steps share a branch.
function searchTree(trials) {
  const root = { children: new Map(), ends: [] };
  let finished = 0;
  for (const trial of trials) {
    let node = root;
    for (const { action, observation } of trial.steps) {
      const key = `${action}\n${observation}`;
      if (!node.children.has(key)) node.children.set(key, { action, observation, children: new Map(), ends: [] });
      node = node.children.get(key);
    }
    if (trial.finished) node.ends.push(`trial ${++finished}: ${trial.failure || "solved"}`);
  }
  const branch = (node) =>
    element(
      "li",
      "",
      element("pre", "action", node.action),
      element("small", "", node.observation.slice(0, 160)),
      node.ends.length > 0 && element("strong", "", node.ends.join(", ")),
      branches(node),
    );
  const branches = (node) => node.children.size > 0 && element("ul", "", ...[...node.children.values()].map(branch));
  return element("div", "tree scrolls", element("h5", "", "Search tree"), branches(root));
}

function armSection(arm, trials, task) {
  const finished = trials.filter((trial) => trial.finished);
  const shown = new Set(finished.map((trial) => `${trial.arm}/${trial.number}`));
  const others = Object.keys(task.calls).filter((key) => key.startsWith(`${arm}/`) && !shown.has(key));
  const paused = trials.filter((trial) => !trial.finished && trial.lesson);
  return [
    armHeading(arm),
    trials.some((trial) => trial.replayed || !trial.finished) && searchTree(trials),
    element("div", "arm", ...finished.flatMap((trial, place) => trialCards(trial, task, place))),
    ...paused.map(({ lesson }) => element("div", "lesson", element("h4", "", "Lesson"), element("pre", "", lesson))),
    others.length > 0 && folded("Its other calls", () => others.map((key) => prompts(task.calls[key]))),
  ];
}

// The last failure, the lesson and the fix, side by side.
function fixSection(arm, trials, task) {
  const finished = trials.filter((trial) => trial.finished);
  const fix = finished.findLastIndex((trial, place) => !trial.failure && finished[place - 1]?.failure);
  const cards = [trialCards(finished[fix - 1], task, fix - 1).at(-1), ...trialCards(finished[fix], task, fix)];
  return element("div", "fix", armHeading(arm, " fixed it"), element("div", "arm", ...cards));
}

function taskView(name, link, tags, arms, task) {
  const anchor = element("a", "", "Link to this task");
  anchor.href = link;
  const fixer = arms.findIndex((arm) => tags.includes(`fixed:${arm}`));
  const sections = arms.flatMap((arm, place) => armSection(arm, task.arms[place], task));
  return element(
    "div",
    "",
    element("div", "controls", element("h3", "", name), anchor),
    task.text && element("pre", "prompt", task.text),
    task.error && element("pre", "correction", task.error),
    ...(fixer < 0 ? sections : [fixSection(arms[fixer], task.arms[fixer], task), folded("Every arm and trial", () => sections.filter(Boolean))]),
  );
}
