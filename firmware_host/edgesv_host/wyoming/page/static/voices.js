// The voices, and how well they are told apart.

import { beginEnrollment } from "./enrolling.js";
import { ask, button, call, h, notify, playButton } from "./parts.js";

const GRADES = { good: "Good", fair: "Fair", poor: "Poor", unusable: "Unusable" };
const APART = { good: "Clearly apart", fair: "Close", poor: "Too alike" };
const unfolded = new Set();

const counted = (items, noun) => `${items.length} ${noun}${items.length === 1 ? "" : "s"}`;

/** It stays open when its card is drawn again. */
function fold(key, title, content) {
  const ontoggle = ({ target }) => (target.open ? unfolded.add(key) : unfolded.delete(key));
  return h("details", { open: unfolded.has(key), ontoggle }, h("summary", title), content);
}

function rename({ name }) {
  const field = h("label", "Name", h("input", { name: "name", value: name, required: true, maxLength: 200 }));
  const note = h("p.quiet", "Automations that use the old name will need the new one.");
  const save = (values) => call("rename", { name, new_name: values.get("name").trim() });
  ask(`Rename ${name}`, [field, note], [["Rename", save]]);
}

async function forget({ name }) {
  const warning = h("p", "This deletes the voice and its recordings. It cannot be undone.");
  if (await ask(`Forget ${name}?`, warning, [["Forget", () => call("forget", { name }), ".danger"]])) {
    notify(`Forgot ${name}.`);
  }
}

function recordings({ name, recordings: all }) {
  if (!all.length) return h("p.quiet", "No audio was kept, so nothing can be added to this voice.");
  const rows = all.map(({ id, seconds }, index) => {
    const which = { name, id };
    const remove = () =>
      ask(`Remove recording ${index + 1} of ${name}?`, h("p", "The voice is made again from the others."), [
        ["Remove", () => call("remove_recording", which), ".danger"],
      ]);
    const actions = h("div.actions", playButton("play_recording", which), all.length > 1 && button("Remove", remove));
    return h("li.row", `${index + 1}: ${seconds.toFixed(1)} s`, actions);
  });
  return fold(`recordings of ${name}`, counted(all, "recording"), h("ul", rows));
}

function lessons({ name, learned }) {
  if (!learned.length) return null;
  const rows = learned.map(({ id, seconds, time }) => {
    const when = new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return h("li.row", `${when}: ${seconds.toFixed(1)} s`, id && h("div.actions", playButton("play_recording", { name, id })));
  });
  const undo = () =>
    ask(`Undo what ${name} has learned?`, h("p", "These commands and their audio are deleted. The enrollment stays."), [
      ["Undo", () => call("unlearn", { name }), ".danger"],
    ]);
  return fold(`lessons of ${name}`, `Learned from ${counted(learned, "command")}`, [h("ul", rows), button("Undo learning", undo)]);
}

export function voiceCard(voice) {
  return h(
    "article.card",
    h("div.row", h("h3", voice.name), h(`span.badge.${voice.grade}`, GRADES[voice.grade])),
    h("p.quiet", [`${voice.speech_seconds.toFixed(0)} s of speech.`, ...voice.advice].join(" ")),
    recordings(voice),
    lessons(voice),
    h(
      "div.actions",
      voice.recordings.length > 0 && button("Add speech", () => beginEnrollment(voice.name)),
      button("Rename", () => rename(voice)),
      button("Forget", () => forget(voice)),
    ),
  );
}

export function pairList(pairs) {
  const rows = pairs.map(({ names, grade }) =>
    h("li.row", h("span", h("bdi", names[0]), " and ", h("bdi", names[1])), h(`span.badge.${grade}`, APART[grade])),
  );
  const advice =
    "Voices that are close can be taken for each other on short commands. Add speech to both, through the same " +
    "satellite, and check that no recording is the other person's.";
  return [h("ul", rows), pairs.some((pair) => pair.grade !== "good") && h("p.quiet", advice)];
}
