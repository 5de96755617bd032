// Elements, dialogs, sound and calls to the proxy. Text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);

/** h("p.quiet", {title: "..."}, "text", child): children that are false or null are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, label);

/** A file's name keeps its case. */
export const sentence = (text) =>
  text.replace(/^(?![^\s]*\.\w)./, (first) => first.toUpperCase()) + (/[.?!]$/.test(text) ? "" : ".");

export class Refusal extends Error {
  constructor(message, status, resembles) {
    super(sentence(message));
    Object.assign(this, { status, resembles });
  }
}

export const token = {
  get: () => localStorage.getItem("edgesv-token") ?? "none",
  set: (value) => localStorage.setItem("edgesv-token", value),
};

/** Paths are relative, because Home Assistant serves the page under a prefix. */
export async function call(path, body) {
  const options = { headers: { "X-Edgesv-Token": token.get() } };
  if (body) Object.assign(options, { method: "POST", body: body instanceof FormData ? body : JSON.stringify(body) });
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal("the proxy cannot be reached", 0);
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: `the answer was ${response.status}` }));
  throw new Refusal(answer.error, response.status, answer.resembles);
}

let noticeTimer;
export function notify(text) {
  $("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").textContent = ""), 5000);
}

/**
 * A dialog whose choices are [label, action, kind]. It stays open, with the cause, when an action fails or gives false.
 * Resolves to whether an action went through. While one runs, it shows that and cannot be dismissed.
 */
export function ask(title, content, choices, dismiss = "Cancel") {
  const error = h("p.poor-text", { role: "alert" });
  const buttons = choices.map(([label, , kind = ".primary"]) => h(`button${kind}`, label));
  const back = button(dismiss, () => dialog.close());
  const fields = h("fieldset", content, error, h("div.actions", buttons, back));
  back.autofocus = !fields.querySelector("input, .primary"); // Enter must not take a risky choice
  const working = h("div", { hidden: true, role: "status" }, h("progress"), h("p.quiet", "Working. This can take a while."));
  const form = h("form", h("h2", title), fields, working);
  const dialog = h("dialog", { ariaLabel: title }, form);
  const setBusy = (busy) => {
    [fields.disabled, working.hidden] = [busy, !busy];
    dialog.setAttribute("closedby", busy ? "none" : "closerequest");
  };
  dialog.addEventListener("cancel", (event) => fields.disabled && event.preventDefault());
  form.onsubmit = async (event) => {
    event.preventDefault();
    const values = new FormData(form);
    error.textContent = "";
    setBusy(true);
    try {
      if ((await choices[buttons.indexOf(event.submitter)][1](values)) !== false) dialog.close("done");
    } catch (failure) {
      if (dialog.open) error.textContent = failure.message;
      else tell(failure);
    }
    setBusy(false);
    event.submitter.focus();
    document.dispatchEvent(new Event("changed"));
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    }),
  );
}

export const inform = (title, lines) => ask(title, lines.map((line) => h("p", sentence(line))), [], "Close");

const tell = (failure) => inform("That did not work", [failure.message]);

/** For a change that needs no dialog of its own. */
export async function change(path, body = {}) {
  await call(path, body).catch(tell);
  document.dispatchEvent(new Event("changed"));
}

const player = new Audio();
let playing = null;

function stop() {
  player.pause();
  URL.revokeObjectURL(player.src);
  if (playing) playing.textContent = "Play";
  playing = null;
}
player.onended = stop;

export function playButton(path, body) {
  const self = button("Play", async () => {
    const again = playing === self;
    stop();
    if (again) return;
    playing = self;
    try {
      const sound = await (await call(path, body)).blob();
      if (playing !== self) return;
      player.src = URL.createObjectURL(sound);
      await player.play();
      self.textContent = "Stop";
    } catch (failure) {
      if (playing !== self) return;
      stop();
      tell(failure);
    }
  });
  return self;
}
