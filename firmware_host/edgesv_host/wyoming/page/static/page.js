// Polls the proxy, and redraws only what has changed.

import { learningSwitch, levelChoices, modeChoices, satelliteList, showChoices } from "./choices.js";
import { activeCard, beginEnrollment, followEnrollment } from "./enrolling.js";
import { $, call, change, h, sentence, token } from "./parts.js";
import { requestCard } from "./requests.js";
import { pairList, voiceCard } from "./voices.js";

const POLL_MS = 1000;
const drawn = new Map();
let state, store, latest = 0;

function draw(id, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  $(id).replaceChildren(...[build()].flat().filter(Boolean));
}

/** A request whose recording was removed from the voice again is free. */
function withAddition(request) {
  const voice = store?.voices.find(({ name }) => name === request.added_to);
  return voice?.recordings.some(({ id }) => id === request.recording) ? request : { ...request, added_to: null };
}

function drawAll() {
  const { satellites, identify, learning, strictness } = state;
  const requests = state.requests.map(withAddition);
  const names = store ? store.voices.filter((voice) => voice.recordings.length).map((voice) => voice.name) : [];
  $("mode").textContent = identify ? "Everyone gets through; known voices are named." : "Only enrolled voices get through.";
  $("kept").textContent = `Kept with their sound for ${state.kept_minutes} minutes, in memory only.`;
  $("clear").hidden = !requests.length;
  const [active, build] = activeCard({ ...state, requests }, names);
  $("session").hidden = !active;
  draw("session", active, build);
  draw("requests", [requests, names, satellites], () =>
    requests.length
      ? requests.map((request) => requestCard(request, names, satellites))
      : h("p.card.quiet", "None lately. If you have just spoken, check that the assistant's speech-to-text is the one named edgesv."),
  );
  draw("modes", state.mode_fixed, () => modeChoices(state.mode_fixed));
  draw("strictness", [strictness.levels, identify], () => levelChoices(strictness.levels, identify));
  $("learning-section").hidden = !learning;
  draw("learning", [learning?.fixed], () => learning && learningSwitch(learning.fixed));
  showChoices(state);
  $("satellites-section").hidden = !Object.keys(satellites).length;
  draw("satellites", satellites, () => satelliteList(satellites));
  if (!store) return;
  const empty = `No one is enrolled yet, so no one ${state.identify ? "is named" : "gets through"}.`;
  draw("voices", [store.voices, store.problems], () => [
    ...store.problems.map((problem) => h("p.card.warning", problem)),
    ...store.voices.map((voice) => voiceCard(voice)),
    !store.voices.length && h("p.card.quiet", empty),
  ]);
  $("pairs-section").hidden = !store.pairs.length;
  draw("pairs", store.pairs, () => pairList(store.pairs));
}

function show(problem, signedIn = true) {
  $("problem").hidden = !problem;
  $("problem").textContent = problem ?? "";
  $("sign-in").hidden = signedIn;
  document.querySelector("main").hidden = !signedIn || !state;
}

async function refresh() {
  const turn = ++latest; // an answer that a later one has overtaken is dropped
  try {
    const fresh = await (await call("state")).json();
    if (turn !== latest) return;
    state = fresh;
    show(state.problem && sentence(state.problem));
    followEnrollment(state);
    drawAll();
    if (store?.revision === fresh.revision) return;
    const voices = await (await call("voices")).json();
    if (turn !== latest) return;
    store = { ...voices, revision: fresh.revision };
    drawAll();
  } catch (failure) {
    if (turn === latest) show(failure.status === 401 ? null : failure.message, failure.status !== 401);
  }
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

function takeTokenFromLink() {
  if (!location.hash) return;
  token.set(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

$("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  token.set(event.target.token.value.trim());
  await refresh();
  $("sign-in-error").textContent = $("sign-in").hidden ? "" : "That is not the token.";
};
$("clear").onclick = () => change("clear_requests");
$("new-voice").onclick = () => beginEnrollment();
document.addEventListener("changed", refresh);
addEventListener("hashchange", takeTokenFromLink);
takeTokenFromLink();
poll();
