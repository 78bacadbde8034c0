// Lists the tasks. The address holds the filters, the search and the open task, so a link or Back brings them back.
const PAGE = 200;
const { rows } = index;
const list = byId("tasks");
const controls = [...document.querySelectorAll("#filters [name]")];
let texts = null;
let matches = [];
let latest = 0;
let typing = false;

const chosen = () => Object.fromEntries(controls.filter((each) => each.value).map((each) => [each.name, each.value]));

function remember(number, replace) {
  const address = `#${new URLSearchParams({ ...chosen(), ...(rows[number] && { task: nameOf(rows[number]) }) })}`;
  if (address !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", address);
}

function passes(row, { show, arm, failure, trial, stream }) {
  // A trial is chosen to match the table of failures, which counts scored tasks and carries a last result forward.
  const failures = (rounds) => (!trial ? rounds : row.trouble ? [] : rounds.slice(0, trial).slice(-1));
  const fails = (rounds) => failures(rounds).some((each) => (failure ? index.failures[each] === failure : each));
  const fits = (name, place) =>
    (!arm || arm === name) &&
    (!show || show === row.trouble || row.tags[place].includes(show)) &&
    (!(failure || trial) || fails(row.rounds[place]));
  return (!stream || row.stream === Number(stream)) && index.arms.some(fits);
}

function listUpTo(count) {
  const { arm } = chosen();
  for (const number of matches.slice(list.children.length, count)) {
    const row = rows[number];
    const marks = (rounds, place) =>
      rounds.length > 0 &&
      (!arm || arm === index.arms[place]) &&
      `${index.arms[place]}\u00a0${rounds.map((failure) => (failure ? "✗" : "✓")).join("")}`;
    const summary = element("small", "", [row.trouble, ...row.rounds.map(marks)].filter(Boolean).join(", "));
    const name = nameOf(row).replace(/^(.{36}).{8,}(.{22})$/su, "$1…$2");
    const button = element("button", "", element("strong", "", name), element("span", "", row.title), summary);
    button.tabIndex = -1;
    button.onclick = async () => {
      typing = false;
      remember(number);
      await openTask(number);
      // On a phone the task is under the list, and elsewhere the reader may be far down in the task before.
      const { top } = byId("task").getBoundingClientRect();
      if (top < 0 || top > innerHeight * 0.4) byId("task").scrollIntoView();
    };
    list.append(button);
  }
  byId("more").hidden = list.children.length >= matches.length;
}

function select(place) {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  list.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  listUpTo(Math.ceil((place + 2) / PAGE) * PAGE);
  list.children[place]?.setAttribute("aria-current", "true");
  // The list is one stop for Tab, and the arrow keys move within it.
  list.children[Math.max(place, 0)]?.setAttribute("tabindex", "0");
}

async function openTask(number, notice = "No task matches.") {
  const turn = ++latest;
  select(matches.indexOf(number));
  if (!rows[number]) return byId("task").replaceChildren(element("p", "notice", notice));
  const [task] = await tasksAt([number]);
  if (turn === latest) byId("task").replaceChildren(taskView(rows[number], task, index.arms.indexOf(chosen().arm)));
}

async function listMatches() {
  if (byId("search").value) texts ??= unpack("texts").then((all) => all.map((text, number) => searchable(rows[number], text)));
  const tasks = await texts;
  const state = chosen();
  matches = [...rows.keys()].filter((number) => passes(rows[number], state));
  if (tasks && state.q?.trim()) {
    const ranks = tasks.map(ranking(state.q));
    matches = matches.filter((number) => ranks[number] >= 0).sort((one, other) => ranks[one] - ranks[other]);
  }
  byId("count").textContent = `${matches.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  byId("meaning").textContent = byId("filter").selectedOptions[0].title;
  list.replaceChildren();
  listUpTo(PAGE);
}

async function followAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  const unknown = [];
  typing = false;
  for (const control of controls) {
    const value = state.get(control.name) ?? "";
    control.value = value;
    if (control.value === value || !control.options) continue;
    unknown.push(value);
    control.value = "";
  }
  await listMatches();
  const wanted = state.get("task");
  const named = rows.findIndex((row) => nameOf(row) === wanted);
  if (unknown.length) await openTask(-1, `This report has no filter “${unknown[0]}”. The link may be to another run.`);
  else if (wanted === null) await openTask(matches[0]);
  else await openTask(named < 0 ? rows.findIndex((row) => row.id === wanted) : named, `This report has no task “${wanted}”. The link may be to another run.`);
  if (!state.size) return;
  (list.querySelector("[aria-current]") ?? byId("filter")).focus();
  byId(wanted === null ? "tasks-heading" : "task").scrollIntoView();
}

byId("filters").oninput = async (event) => {
  // The letters of one search are one step for Back.
  const replace = typing && event.target === byId("search");
  typing = event.target === byId("search");
  await listMatches();
  remember(matches[0], replace);
  await openTask(matches[0]);
};
list.onkeydown = (event) => {
  const now = [...list.children].indexOf(event.target);
  const moves = { ArrowDown: now + 1, ArrowUp: now - 1, PageDown: now + 10, PageUp: now - 10, Home: 0, End: Infinity };
  if (!(event.key in moves)) return;
  event.preventDefault();
  const place = Math.min(Math.max(moves[event.key], 0), matches.length - 1);
  remember(matches[place], true);
  openTask(matches[place]);
  list.children[place].focus();
};
// A link to the present address changes nothing, so the browser would not tell us of it.
document.onclick = (event) => {
  if (event.target.closest("a")?.href !== location.href) return;
  event.preventDefault();
  followAddress();
};
byId("more").onclick = () => listUpTo(list.children.length + PAGE);
byId("skip").onclick = () => byId("filter").focus();
window.onhashchange = followAddress;
followAddress();
