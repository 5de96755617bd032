// What a household chooses: whether to block, how strictly, whether to learn, and the satellites' names.

import { ask, button, call, change, h } from "./parts.js";

const MODES = {
  gate: ["Block strangers", "Only enrolled voices get through. The family sometimes has to repeat a command."],
  naming: [
    "Only name the speaker",
    "No one has to repeat anything, but guests and the television get through too, and some get a name. " +
      "Automations can still ask for a sure name.",
  ],
};
const LEVELS = {
  strict: ["Strict", "The family is missed more often."],
  balanced: ["Balanced", "Suits most homes."],
  relaxed: ["Relaxed", "The family is missed less often."],
  fixed: ["Fixed", "Set when edgesv was started."],
};
const LEARNING =
  "Each voice improves from commands that are surely its own. " +
  "This keeps the audio of up to 12 commands for each person, until you undo it.";

let saving = 0;

function choice(type, name, value, [title, remark], disabled, send) {
  const onchange = async ({ target }) => {
    saving++;
    await send(target).finally(() => saving--);
  };
  const input = h("input", { type, name, value, disabled, onchange });
  return h("label.choice", input, h("span", h("strong", title), h("span.quiet", remark)));
}

export const modeChoices = (fixed) =>
  Object.entries(MODES).map(([value, words]) =>
    choice("radio", "mode", value, words, fixed, () => change("set_mode", { value })),
  );

export const levelChoices = (levels, identify) =>
  Object.entries(levels).map(([level, rate]) => {
    const [title, remark] = LEVELS[level];
    const odds = `1 in ${Math.round(1 / rate)}`;
    const effect = `About ${odds} of a guest's commands ${identify ? "may get a name" : "may get through"}.`;
    return choice("radio", "level", level, [title, `${effect} ${remark}`], false, () => change("set_strictness", { level }));
  });

export const learningSwitch = (fixed) =>
  choice("checkbox", "learning", "on", ["Learn from commands", LEARNING], fixed, ({ checked }) =>
    change("set_learning", { value: checked ? "on" : "off" }),
  );

/** In place, so that the keyboard keeps its focus, and a choice that failed goes back. */
export function showChoices({ identify, strictness, learning }) {
  if (saving) return;
  const chosen = { mode: identify ? "naming" : "gate", level: strictness.level, learning: learning?.value };
  for (const input of document.querySelectorAll(".choice input")) input.checked = chosen[input.name] === input.value;
}

export function offerLearning(learning) {
  if (learning?.value !== "unasked") return;
  const set = (value) => () => call("set_learning", { value });
  ask("Learn from commands?", h("p", LEARNING), [["Yes, learn", set("on")], ["No", set("off"), ""]], "Later");
}

export function satelliteList(satellites) {
  const rows = Object.entries(satellites).map(([id, name]) => {
    const field = () => h("label", "Name", h("input", { name: "name", value: name, required: true, maxLength: 200 }));
    const save = (values) => call("name_satellite", { id, name: values.get("name").trim() });
    return h("li.row", h("bdi", name), button("Rename", () => ask(`Rename ${name}`, field(), [["Rename", save]])));
  });
  return [h("ul", rows), h("p.quiet", "Satellites that share one Home Assistant assistant count as one here.")];
}
