// Giving speech to a voice, with the questions that the proxy may raise, and a true word on how it went.

import { ask, h, inform, notify } from "./parts.js";

const ROOMS = "A change of room or distance can sound like that too. Go on only if you are sure.";

/** `send(answers)` calls the proxy. Gives the name that it went to, or false if a question was declined. */
export async function saveSpeech(name, send, answers = {}) {
  let saved = false;
  const again = (more) => async () => (saved = await saveSpeech(more.name ?? name, send, { ...answers, ...more }));
  try {
    const { name: whose, notes } = await (await send(answers)).json();
    if (notes.length) inform(`Saved ${whose}'s voice, but not all of it`, notes);
    else notify(`Saved ${whose}'s voice.`);
    return whose;
  } catch (failure) {
    if (failure.status !== 409) throw failure;
    const { message, resembles } = failure;
    if (resembles) {
      const cost = "One person with two voices is seldom recognized as either.";
      await ask(`Is this ${resembles}?`, [h("p", message), h("p", cost)], [
        ["No, someone else", again({ distinct: true }), ""],
        [`Yes, add to ${resembles}`, again({ name: resembles, add: true }), ""],
      ], "Back");
    } else {
      const choice = ["Yes, add it", again({ force: true }), ".danger"];
      await ask(`Is this really ${name}?`, [h("p", message), h("p.quiet", ROOMS)], [choice], "No");
    }
    return saved;
  }
}
