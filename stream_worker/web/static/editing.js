// The served page: follows the record, plays its media, and sends the editor's changes.
const api = `/api${location.pathname}`;
const FORMATS = ["json", "csv", "srt", "vtt", "vtt-chapters", "youtube", "podcast", "ffmetadata", "otio", "html"];

let pending = Promise.resolve();

// Requests take turns, so that quick keys each act on the result of the one before.
function inTurn(task) {
  const done = pending.then(task);
  pending = done.catch(() => {});
  return done;
}

async function update() {
  const view = await request(`${api}?first=${page.lines.length}&version=${page.view?.version ?? ""}`);
  if (view && view.utterances < page.lines.length) location.reload(); // the folder was overwritten
  else if (view) show(view);
}

function edit(change, id = page.selected) {
  if (!id) return;
  inTurn(async () => {
    const body = JSON.stringify({ id, ...change(page.view.highlights.find((highlight) => highlight.id === id)) });
    await request(`${api}/edits`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    complain(null);
    await update();
  }).catch((error) => complain(`Not saved: ${error.message}`));
}

function move(edge, by) {
  edit((highlight) => {
    const side = edge === "start" ? 0 : 1;
    return { [edge]: page.view.lines[linesOf(highlight)[side] + by]?.[side] };
  });
}

function add() {
  const first = page.cursor ?? 0;
  const { lines } = page.view;
  if (!lines.length) return;
  page.selected = `e${Date.now().toString(36)}`;
  edit(() => ({ start: lines[first][0], end: lines[Math.min(first + 4, lines.length - 1)][1] }));
}

function retitle() {
  const highlight = selected();
  if (!highlight) return;
  const input = el("input", { value: highlight.title, maxLength: 200, ariaLabel: "Title" });
  input.onclick = (event) => event.stopPropagation();
  input.onkeydown = (event) => {
    if (event.key === "Escape") input.value = highlight.title;
    if (!event.isComposing && ["Enter", "Escape"].includes(event.key)) input.blur();
  };
  input.onblur = () => {
    const title = input.value.trim() || highlight.title;
    input.onblur = null;
    input.replaceWith(el("h3", {}, title));
    if (title !== highlight.title) edit(() => ({ title }), highlight.id);
  };
  $("highlights").querySelector(".selected h3").replaceWith(input);
  input.select();
}

function step(by) {
  const list = ranked();
  const next = list[list.findIndex((highlight) => highlight.id === page.selected) + by];
  if (next) select(next);
}

function moveCursor(by) {
  const line = page.view.lines[(page.cursor ?? -1) + by];
  if (line) goTo(line[0]);
}

const atCursor = (edge, side) => {
  const seconds = page.view.lines[page.cursor]?.[side];
  edit(() => ({ [edge]: seconds }));
};

const COMMANDS = {
  j: ["next", () => step(1)],
  k: ["previous", () => step(-1)],
  a: ["Accept", () => edit(() => ({ verdict: "accepted" }))],
  r: ["Reject", () => edit(() => ({ verdict: "rejected" }))],
  t: ["Retitle", retitle],
  u: ["Undo", () => edit(() => ({ verdict: null }))],
  "[": ["◂ start", () => move("start", -1)],
  "]": ["start ▸", () => move("start", 1)],
  ",": ["◂ end", () => move("end", -1)],
  ".": ["end ▸", () => move("end", 1)],
  i: ["start here", () => atCursor("start", 0)],
  o: ["end here", () => atCursor("end", 1)],
  n: ["new", add],
  ArrowUp: ["", () => moveCursor(-1)],
  ArrowDown: ["", () => moveCursor(1)],
  " ": ["play", () => (player.paused ? player.play().catch(() => {}) : player.pause())],
};

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select") || (event.key === " " && event.target.matches("button, video"));
  const shortcut = event.metaKey || (event.ctrlKey && !event.altKey); // AltGr, which some keyboards need for [, is both
  if (typing || shortcut || !page.view || !COMMANDS[event.key]) return;
  event.preventDefault();
  COMMANDS[event.key][1]();
});

page.actions = (highlight) => {
  const button = (key) => el("button", { title: `Key: ${key}`, onclick: COMMANDS[key][1] }, COMMANDS[key][0]);
  const link = (name, { start, end }) => el("a", { href: `${api}/media?start=${start}&end=${end}` }, `↓ ${name}`);
  const downloads = page.view.media ? [link("Clip", highlight), link("Moment", highlight.moment)] : [];
  return [..."art[],.", ...(highlight.review ? "u" : "")].map(button).concat(downloads);
};

// A file that the browser can play is played as it is. Anything else comes in short pieces, cut on demand.
const player = el("video", { controls: true, hidden: true, preload: "metadata" });
let pieceStart = null;
let inPieces = false;

page.play = (seconds) => {
  if (!page.view.media) return;
  if (inPieces) [pieceStart, player.src] = [seconds, `${api}/media?start=${seconds}`];
  else player.currentTime = seconds;
  player.play().catch(() => {});
};
player.onerror = () => {
  if (inPieces) return;
  inPieces = true;
  if (page.playhead !== null) page.play(page.playhead);
};
player.onloadedmetadata = () => player.classList.toggle("picture", player.videoHeight > 0);
player.onended = () => inPieces && page.play(pieceStart + player.duration);
player.ontimeupdate = () => {
  page.playhead = (pieceStart ?? 0) + player.currentTime;
  page.cursor = lineAt(page.playhead);
  mark();
};

async function download(event) {
  const address = `${api}/export/${event.target.value}`;
  event.target.selectedIndex = 0;
  const response = await fetch(address);
  if (response.ok) el("a", { href: address, download: "" }).click();
  else complain(await response.text());
}

$("player").append(player);
$("tools").append(
  el("button", { onclick: add, title: "Key: n" }, "New highlight"),
  el("select", { ariaLabel: "Export", onchange: download }, ...["Export…", ...FORMATS].map((name) => el("option", {}, name))),
  el("a", { href: "/" }, "All records"));
$("keys").append(...Object.entries(COMMANDS).filter(([, [name]]) => name).map(([key, [name]]) =>
  el("span", {}, el("kbd", {}, key.trim() || "space"), name.toLowerCase())));

poll(() => inTurn(async () => {
  await update();
  if (page.view.media && player.hidden) {
    [player.hidden, inPieces] = [false, page.view.media === "pieces"];
    if (!inPieces) player.src = `${api}/media`;
  }
}), 1000);
