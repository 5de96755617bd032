// The last requests: who, or why not.

import { ask, button, call, h, playButton } from "./parts.js";
import { saveSpeech } from "./saving.js";

const REASONS = {
  no_speech: "No speech was heard.",
  too_short: "Too short to tell. A longer sentence helps.",
  unknown_voice: "Not close enough to any enrolled voice.",
  several_voices: "Someone else spoke too.",
  poor_audio: "The sound was too poor to judge.",
};
const SCALE = 12; // the gauge spans this many points on either side of what was needed
const NEAR = 2;

/** The ruling says which side it is on, since rounding can make a near miss look like a tie. */
function gauge({ score, threshold, nearest, speaker }) {
  const distance = Math.abs(score - threshold);
  const fill = h(speaker ? "div.over" : "div.under");
  fill.style.width = `${Math.max(2, Math.min(100, 50 + (speaker ? 1 : -1) * Math.max(1, (50 * distance) / SCALE)))}%`;
  const words = speaker ? ["Just enough like ", "Clearly like "] : ["Almost enough like ", "Nearest, but not close: "];
  return [h("div.gauge", { ariaHidden: "true" }, fill), h("p.quiet", words[+(distance > NEAR)], h("bdi", nearest))];
}

export function addRequest({ id }, names) {
  const add = (name) => () => saveSpeech(name, (answers) => call("claim_request", { id, name, ...answers }));
  const advice = "The recording is added to that person's voice and kept with it. Play it first if you are not sure.";
  ask("That was…", h("p", advice), names.map((name) => [name, add(name)]));
}

function explanation({ trimmed, note, reason, nearest, speaker, sure }) {
  if (trimmed) return "Someone else spoke too; their words were left out.";
  if (reason === "unknown_voice" && nearest === null) return "No one was enrolled to compare it with.";
  if (speaker && !sure) return "Not a sure name: it would not have passed if strangers were blocked.";
  return note ?? REASONS[reason];
}

export function requestCard(request, names, satellites) {
  const [grade, outcome] = request.sure ? ["good", "Passed"] : request.passed ? ["fair", "Passed"] : ["poor", "Blocked"];
  const why = explanation(request);
  const facts = [new Date(request.time).toLocaleTimeString(), `${request.speech_seconds.toFixed(1)} s of speech`];
  if (Object.keys(satellites).length > 1) facts.push(satellites[request.satellite]);
  const claimable = !request.added_to && names.length > 0 && request.speech_seconds > 0;
  const isScored = request.threshold !== null && request.nearest !== null && request.reason !== "too_short";
  return h(
    "article.card",
    h("div.row", h("h3", request.speaker ?? "Not recognized"), h(`span.badge.${grade}`, outcome)),
    request.text.trim() && h("p", h("q", request.text.trim())),
    why && h("p.why", why),
    isScored && gauge(request),
    h(
      "div.row.wrap",
      h("span.quiet", facts.join(" · ")),
      h(
        "div.actions",
        playButton("play_request", { id: request.id }),
        claimable && button("That was…", () => addRequest(request, names)),
      ),
    ),
    request.added_to && h("p.quiet", `Added to ${request.added_to}'s voice.`),
  );
}
