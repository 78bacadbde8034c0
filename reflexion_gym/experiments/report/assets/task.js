// Draws one task: how each arm ended and why, the task, and then its trials.
const partial = (score) => (score > 0 && score < 1 ? `, score ${score.toFixed(2)}` : "");
const finishedOf = (trials) => trials.filter((trial) => trial.finished);

function reasons(trial) {
  const { passed, score, feedback } = trial.verdict;
  return [
    (trial.failure || !passed || feedback) &&
      shortened("reason", `Evaluator: ${passed ? "passed" : "failed"}${partial(score)}. ${feedback}`),
    index.afresh && passed === Boolean(trial.failure) &&
      element("pre", "reason", `Asked afresh for the score, it ${passed ? "failed" : "passed"} the same answer.`),
    trial.correction !== feedback && shortened("correction", trial.correction),
    trial.traceback && folded("traceback", "Its traceback", () => element("pre", "", trial.traceback)),
  ];
}

// `next` has the trials that came straight after this one, as pairs of a name and a trial.
function marksOf(trial, next) {
  const marks = new Map();
  const add = (place, text) => marks.set(place, [...(marks.get(place) ?? []), text]);
  if (trial.same) add(0, `It does just what trial ${trial.place - 1} did.`);
  if (trial.parting && trial.steps.length > 1) add(trial.parting[1], `From here it differs from trial ${trial.place - 1}.`);
  for (const [name, later] of trial.steps.length > 1 ? next : []) {
    if (later.parting) add(later.parting[0], `From here ${name} differs.`);
  }
  return marks;
}

function lessonBox(trial, calls) {
  const text = element("pre", "", trial.lesson || "(The model wrote nothing.)");
  return element("div", "lesson", element("h4", "", trial.kind), text, prompts(calls));
}

function trialCards(trial, next, task, open, whose = "") {
  const calls = task.calls[trial.key] ?? [];
  const wrote = (call) => trial.lesson !== null && trial.writers.includes(call.role);
  const own = calls.filter((call) => !wrote(call));
  const same = trial.same ? trial.steps.length : (trial.parting?.[1] ?? 0);
  const steps = trial.steps.length > 1 ? ` after ${counted(trial.steps.length, "step")}` : "";
  const title = `Trial ${trial.place}${whose}: ${trial.failure || "solved"}${partial(trial.score)}${steps}`;
  const withoutDiff = (step) =>
    trial.diff ? { ...step, observation: step.observation.replace(trial.diff.trim(), "(the diff above)") } : step;
  const draw = () => [
    reasons(trial),
    trial.notes && folded("notes", index.streams ? "What it read from its memory" : "The notes that it read", () => shortened("", trial.notes), index.streams > 0),
    trial.diff && diffView(trial.diff),
    stepList(trial.steps.map(withoutDiff), marksOf(trial, next), same, `trial ${trial.place - 1}`),
    shortened("trace", trial.trace),
    prompts(own) || folded("", "What the agent was shown", () => element("pre", "", trial.observation)),
  ];
  return [
    trial.lesson !== null && lessonBox(trial, calls.filter(wrote)),
    folded(trial.failure ? "trial" : "trial solved", element("h4", "", title), draw, open),
  ];
}

// A memory may show a task only a part of what it holds. The rest is in the calls after the stream's earlier tasks.
function writtenBefore(row, arm) {
  const wrote = (other) => other.stream === row.stream && other.position < row.position && other.after[arm];
  const earlier = [...index.rows.keys()].filter((number) => wrote(index.rows[number]));
  const entry = (task, place) => {
    const other = index.rows[earlier[place]];
    const source = link(`After task ${other.position}: ${other.title}`, { ...chosen(), task: nameOf(other) });
    return element("div", "", source, task.calls[other.after[arm]].map((call) => shortened("", call.reply)));
  };
  const draw = () => {
    const node = element("div", "");
    tasksAt(earlier).then((tasks) => node.append(element("div", "", tasks.map(entry))));
    return node;
  };
  return earlier.length > 0 && folded("written", `All that it had written for its memory, after ${counted(earlier.length, "earlier task")}`, draw);
}

function armSection(row, arm, task) {
  const { shares, trials } = task.arms[arm];
  const finished = finishedOf(trials);
  const shown = new Set(finished.map((trial) => trial.key));
  const others = Object.keys(task.calls).filter((key) => key.startsWith(`${index.arms[arm]}/`) && !shown.has(key));
  const written = writtenBefore(row, arm);
  if (!trials.length && !others.length && !written) return null;
  // Of many trials, the first and the last are open. Every lesson stays in view.
  const cards = (trial, place) => {
    const next = finished.slice(place + 1, place + 2).map((later) => [`trial ${later.place}`, later]);
    return trialCards(trial, next, task, place === 0 || place === finished.length - 1);
  };
  return element(
    "section",
    "arm",
    element("h4", "", armName(arm)),
    trials.some((trial) => trial.replayed || !trial.finished) && searchTree(shares ? [task.first, ...trials] : trials),
    written,
    finished.map(cards),
    trials.filter((trial) => !trial.finished && trial.lesson).map((trial) => lessonBox(trial)),
    others.length > 0 && folded("", index.streams ? "Its calls after this task" : "Its other calls", () => others.map((key) => prompts(task.calls[key]))),
  );
}

function sharedSection(task) {
  const sharing = [...task.arms.keys()].filter((arm) => task.arms[arm].shares);
  if (!task.first || !sharing.length) return null;
  const next = sharing.flatMap((arm) => finishedOf(task.arms[arm].trials).slice(0, 1).map((trial) => [`trial 2 of ${index.arms[arm]}`, trial]));
  const who = sharing.length === index.arms.length ? "Every arm began with" : sharing.map(armName);
  return element("section", "shared", element("h4", "", who), trialCards(task.first, next, task, true));
}

function outcomes(row, task) {
  const line = (rounds, arm) => {
    if (!rounds.length) return [element("dt", "", armName(arm)), element("dd", "muted", "not finished")];
    const failure = index.failures[rounds.at(-1)];
    const { shares, trials } = task.arms[arm];
    const last = finishedOf(trials).at(-1) ?? (shares && task.first);
    const why = failure && last?.failure === failure && (last.verdict.feedback || last.correction).replace(`${failure}: `, "");
    // A vote, or an arm under an equal budget, makes more attempts than it has rounds.
    const tries = last?.place ?? 0;
    const solved = tries === rounds.length ? `solved in trial ${rounds.findLastIndex(Boolean) + 2}` : `solved, after ${counted(tries, "trial")}`;
    const result = failure ? `${failure}, after ${counted(tries, "trial")}` : solved;
    const because = why && (why.length > 200 ? `${why.slice(0, 200)} …` : why);
    return [element("dt", "", armName(arm)), element("dd", "", element("strong", failure ? "minus" : "plus", result), because && `: ${because}`)];
  };
  return element("dl", "outcomes", row.rounds.map(line));
}

function placeInStream(row) {
  const at = (position) => index.rows.find((each) => each.stream === row.stream && each.position === position);
  const go = (text, other) => other && link(text, { ...chosen(), task: nameOf(other) });
  const place = element("span", "muted", `Task ${row.position} of stream ${row.stream}`);
  return element("p", "controls stream", place, go("The task before", at(row.position - 1)), go("The task after", at(row.position + 1)));
}

// `only` is the place of the one arm to show, or -1.
function taskView(row, task, only) {
  const hasLessons = (arm) => task.arms[arm].trials.some((trial) => trial.kind === "Lesson" && trial.lesson);
  const rank = (arm) => (row.tags[arm].includes("fixed") ? 0 : hasLessons(arm) ? 1 : 2);
  const arms = [...task.arms.keys()].filter((arm) => only < 0 || arm === only).sort((one, other) => rank(one) - rank(other));
  const sections = arms.map((arm) => armSection(row, arm, task)).filter(Boolean);
  const later = sections.length > 0 && element("div", "arms", sections);
  return element(
    "div",
    "",
    element("div", "controls", element("h3", "", nameOf(row)), link("Link to this task", { task: nameOf(row) })),
    element("small", "about", Object.entries(task.about).map(([name, value]) => `${name.replaceAll("_", " ")}: ${value}`).join(" · ")),
    row.position && placeInStream(row),
    task.error && element("pre", "correction", task.error),
    outcomes(row, task),
    task.text && element("pre", "prompt", task.text),
    element("div", "trials", (only < 0 || task.arms[only].shares) && sharedSection(task), later),
  );
}
