// Lists the tasks. The address holds the filter, the search and the open task, so a link or Back brings all three back.
const PAGE = 200;
const { arms, chunk, rows } = JSON.parse(byId("index").textContent);
const list = byId("tasks");
let texts = null;
let matches = [];
let latest = 0;

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const nameOf = ([id, seed]) => (seed === null ? id : `${id} (seed ${seed})`);
const folding = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function address(number) {
  const state = { show: byId("filter").value, q: byId("search").value, task: rows[number] && nameOf(rows[number]) };
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

function listUpTo(count) {
  for (const number of matches.slice(list.children.length, count)) {
    const [, , title, marks, tags] = rows[number];
    const outcome = marks.map((each, arm) => each && `${arms[arm]}\u00a0${each}`).filter(Boolean);
    const trouble = tags.filter((tag) => tag === "error" || tag === "unfinished");
    const summary = element("small", "", [...trouble, ...outcome].join(", "));
    const button = element("button", "", element("strong", "", nameOf(rows[number])), element("span", "", title), summary);
    button.tabIndex = -1;
    button.onclick = () => openTask(matches.indexOf(number), true);
    list.append(button);
  }
  byId("more").hidden = list.children.length >= matches.length;
}

async function openTask(place, remember) {
  const number = matches[place];
  const turn = ++latest;
  if (remember) history.replaceState(null, "", address(number));
  if (number === undefined) return byId("task").replaceChildren(element("p", "muted", "No task matches."));
  listUpTo(Math.ceil((place + 2) / PAGE) * PAGE);
  const before = list.querySelector("[aria-current]");
  before?.removeAttribute("aria-current");
  before?.setAttribute("tabindex", "-1");
  const button = list.children[place];
  button.setAttribute("aria-current", "true");
  button.tabIndex = 0; // The list is one stop for Tab, and the arrow keys move within it.
  const task = (await unpack(`chunk-${Math.floor(number / chunk)}`))[number % chunk];
  const link = `#${new URLSearchParams({ task: nameOf(rows[number]) })}`;
  if (turn === latest) byId("task").replaceChildren(taskView(nameOf(rows[number]), link, rows[number][4], arms, task));
}

async function filter(wanted, remember) {
  if (byId("search").value) await (texts ??= unpack("texts").then((all) => all.map(folding)));
  const searched = await texts;
  const tag = byId("filter").value;
  const words = folding(byId("search").value).split(/\s+/).filter(Boolean);
  const has = (number) => (word) => folding(nameOf(rows[number])).includes(word) || searched?.[number].includes(word);
  matches = [...rows.keys()].filter((number) => (!tag || rows[number][4].includes(tag)) && words.every(has(number)));
  byId("count").textContent = `${matches.length} of ${rows.length}`;
  list.replaceChildren();
  listUpTo(PAGE);
  await openTask(Math.max(matches.findIndex((number) => nameOf(rows[number]) === wanted), 0), remember);
}

async function followAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  byId("filter").value = state.get("show") ?? "";
  byId("filter").selectedIndex = Math.max(byId("filter").selectedIndex, 0);
  byId("search").value = state.get("q") ?? "";
  await filter(state.get("task"), false);
  if (!state.size) return;
  const current = list.querySelector("[aria-current]");
  (current ?? byId("filter")).focus();
  byId("tasks-heading").scrollIntoView();
}

list.onkeydown = (event) => {
  const now = [...list.children].indexOf(event.target);
  const moves = { ArrowDown: now + 1, ArrowUp: now - 1, PageDown: now + 10, PageUp: now - 10, Home: 0, End: Infinity };
  if (!(event.key in moves)) return;
  event.preventDefault();
  const place = Math.min(Math.max(moves[event.key], 0), matches.length - 1);
  openTask(place, true);
  list.children[place].focus();
};
byId("filter").onchange = byId("search").oninput = () => filter(null, true);
byId("more").onclick = () => listUpTo(list.children.length + PAGE);
byId("skip").onclick = () => byId("filter").focus();
window.onhashchange = followAddress;
followAddress();
