// The last requests: who, or why not.

import { addWithDoubt, ask, button, call, h, notify, playButton } from "./parts.js";

const REASONS = {
  no_speech: "No speech was heard.",
  too_short: "Too short to tell. A longer sentence helps.",
  unknown_voice: "Not close enough to any enrolled voice.",
  several_voices: "Someone else spoke too.",
  poor_audio: "The sound was too poor to judge.",
};
const SCALE = 12; // the gauge spans this many points on either side of what was needed

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`;

function gauge({ score, threshold, nearest }) {
  const fill = h(score >= threshold ? "div.over" : "div.under");
  fill.style.width = `${Math.max(2, Math.min(100, 50 + (50 * (score - threshold)) / SCALE))}%`;
  return [
    h("div.gauge", { ariaHidden: "true" }, fill),
    h("p.quiet", `Scored ${signed(score)} as `, h("bdi", nearest), `, and needed ${signed(threshold)}.`),
  ];
}

function claim(request, names) {
  const choices = names.map((name) => [
    name,
    async () => {
      if (!(await addWithDoubt(name, (force) => call("claim_request", { id: request.id, name, force })))) return false;
      notify(`Added to ${name}'s voice.`);
    },
  ]);
  const advice = "The recording is added to that person's voice and kept with it. Play it first if you are not sure.";
  ask("That was…", h("p", advice), choices);
}

export function requestCard(request, names, severalPorts) {
  const [grade, outcome] = request.speaker ? ["good", "Passed"] : request.passed ? ["fair", "Passed"] : ["poor", "Blocked"];
  const why = request.trimmed ? "Someone else spoke too; their words were left out." : request.note ?? REASONS[request.reason];
  const facts = [new Date(request.time).toLocaleTimeString(), `${request.speech_seconds.toFixed(1)} s of speech`];
  if (severalPorts) facts.push(request.satellite);
  const claimable = !request.added_to && names.length > 0 && request.speech_seconds > 0;
  return h(
    "article.card",
    h("div.row", h("h3", request.speaker ?? "Not recognized"), h(`span.badge.${grade}`, outcome)),
    request.text.trim() && h("p", h("q", request.text.trim())),
    why && h("p.why", why),
    request.threshold !== null && request.nearest !== null && gauge(request),
    h(
      "div.row.wrap",
      h("span.quiet", facts.join(" · ")),
      h(
        "div.actions",
        playButton("play_request", { id: request.id }),
        claimable && button("That was…", () => claim(request, names)),
      ),
    ),
    request.added_to && h("p.quiet", `Added to ${request.added_to}'s voice.`),
  );
}
