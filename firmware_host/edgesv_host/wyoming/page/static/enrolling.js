// Enrolling through a satellite or from files, and the test command that ends it.

import { offerLearning } from "./choices.js";
import { ask, button, call, change, h, inform, playButton } from "./parts.js";
import { addRequest } from "./requests.js";
import { saveSpeech } from "./saving.js";

const SPOTS = [
  "Stand where you most often talk to the assistant.",
  "Now move to another place from which you use it.",
  "Now go to the farthest such place.",
];
const ENDINGS = {
  expired: "It was left for too long",
  forgotten: "That voice was forgotten",
  restarted: "The edgesv service was restarted",
};
const SEEN = "edgesv-enrollment";
let latest, test = null;

/** Notes the proxy's state, and says so if an enrollment that this browser has shown ended unsaved. */
export function followEnrollment(state) {
  latest = state;
  const { session } = state;
  const seen = JSON.parse(localStorage.getItem(SEEN));
  const ending = seen && ENDINGS[session ? session.id === seen.id && session.ended : "restarted"];
  if (ending) inform(`The enrollment of ${seen.name} has ended`, [`${ending}, so nothing of it was saved`]);
  if (session && !session.ended) localStorage.setItem(SEEN, JSON.stringify({ id: session.id, name: session.name }));
  else localStorage.removeItem(SEEN);
}

async function finish(name, send) {
  const whose = await saveSpeech(name, send);
  if (!whose) return false;
  test = { name: whose, earlier: latest.requests.map((request) => request.id) };
  scrollTo(0, 0);
  offerLearning(latest.learning);
}

/** With `existing`, it adds to that voice. */
export function beginEnrollment(existing = null) {
  const add = existing !== null;
  const files = h("input", { type: "file", name: "file", multiple: true, accept: "audio/*,.m4a,.webm,.opus" });
  const satellites = Object.entries({ "": "The first that speaks", ...latest.satellites });
  const options = satellites.map(([value, name]) => h("option", { value }, name));
  const content = [
    !add && h("label", "Name", h("input", { name: "name", required: true, maxLength: 200, autocomplete: "off" })),
    h("p", "A satellite is best: a voice is recognized most surely on the microphone that it was enrolled with."),
    options.length > 2 && h("label", "Satellite", h("select", { name: "satellite" }, options)),
    h("label", "Or files, with 20 s or more of this person alone", files),
  ];
  // One button does either, so that Enter does too.
  files.onchange = () => {
    files.form.querySelector("button.primary").textContent = files.files.length ? "Upload" : "Use a satellite";
  };

  async function begin(values) {
    const name = existing ?? values.get("name").trim();
    if (files.files.length) {
      return finish(name, (answers) => {
        const form = new FormData();
        for (const [key, value] of Object.entries({ name, add, ...answers })) if (value) form.set(key, value);
        for (const file of files.files) form.append("file", file);
        return call("upload", form);
      });
    }
    await call("start", { name, add, satellite: values.get("satellite") ?? "" });
    test = null;
    scrollTo(0, 0);
  }

  ask(add ? `Add speech to ${existing}` : "Add a person", content, [["Use a satellite", begin]]);
}

function save({ name, takes }) {
  const ids = takes.map((take) => take.id);
  const confirm = () => finish(name, (answers) => call("save", { ids, ...answers }));
  const warning = h("p", "Anyone else who is in these sentences could be let in as well.");
  ask(`Was all of that ${name}, and no one else?`, warning, [["Yes, save", confirm]], "Back");
}

function cancel({ takes }) {
  if (!takes.length) return change("cancel");
  const warning = h("p", "What has been recorded so far is deleted.");
  ask("Discard this enrollment?", warning, [["Discard", () => call("cancel", {}), ".danger"]], "Back");
}

function sessionCard(session) {
  const { name, listening, spot, speech_seconds: seconds, target_seconds: target, takes } = session;
  const full = spot === null;
  const rows = takes.map(({ id, number, text }) =>
    h(
      "li.row",
      h("span", `${number}: `, h("q", text.trim() || "no words were made out")),
      h("div.actions", playButton("play_take", { id }), button("Drop", () => change("drop_take", { id }))),
    ),
  );
  const instruction = listening
    ? [
        h("p.why", `Spot ${spot + 1} of ${SPOTS.length}. ${SPOTS[spot]}`, spot > 0 && session.any_satellite && " It may be at another satellite."),
        h("p", "Say the wake word, and then this in your everyday voice:"),
        h("blockquote", session.sentence),
        h("p.quiet", "Meanwhile the satellite runs no commands, and may answer that it did not understand."),
      ]
    : h("p", full ? "That is enough. Check the sentences, and save." : "Paused: the satellite takes commands again.");
  return h(
    "div.card.active",
    h("h2", `Enrolling ${name}`),
    instruction,
    h("progress", { max: target, value: seconds, ariaLabel: "Speech so far" }),
    h("p.quiet", `${Math.floor(seconds)} of ${target} s of speech`),
    h("ul", rows),
    h(
      "div.actions",
      session.enough && button("Save", () => save(session), full ? ".primary" : ""),
      !listening && !full && button("Go on", () => change("resume"), ".primary"),
      button("Cancel", () => cancel(session)),
    ),
  );
}

function testCard({ name, request }) {
  const recognized = request?.speaker === name;
  const isAdded = request?.added_to === name;
  const close = () => {
    test = null;
    document.dispatchEvent(new Event("changed"));
  };
  const verdict = recognized ? `That was recognized as ${name}.` : isAdded ? "Added. Try once more." : `That was not recognized as ${name}.`;
  return h(
    "div.card.active",
    h("h2", `Try it, ${name}`),
    h("p", "Say the wake word and a real command, such as “What time is it?”"),
    request && h("p.why", { role: "status" }, verdict),
    h(
      "div.actions",
      request && !recognized && !isAdded && button("That was me", () => addRequest(request, [name]), ".primary"),
      button(recognized ? "Done" : "Skip", close, recognized ? ".primary" : ""),
    ),
  );
}

/** What to show above all else, as [data, build], if anything. */
export function activeCard({ session, requests }, names) {
  if (session && !session.ended) return [session, () => sessionCard(session)];
  if (!test || !names.includes(test.name)) return [null, () => null];
  const since = requests.filter(({ id, reason }) => !test.earlier.includes(id) && reason !== "no_speech");
  const request = since.find(({ speaker }) => speaker === test.name) ?? since.find(({ speaker }) => !speaker);
  const data = { name: test.name, request };
  return [data, () => testCard(data)];
}
