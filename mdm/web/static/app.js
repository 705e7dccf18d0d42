// Behaviour is asked for by data attributes, so that no page needs a script of its own.
//   data-key="s", "g r"   that key, or those two in turn, clicks or focuses the element
//   data-opens="ID"       opens that dialog
//   data-ticks="ID"       typing within the element ticks that control
//   data-keeps-typing     this link or button reloads the page, and what was typed into its forms stays
//   data-back, data-expands, data-all="NAME" (ticks every box of that name)
// j and k move between the elements marked data-row.

const all = (selector) => [...document.querySelectorAll(selector)];
const shortcutsOn = () => localStorage.getItem("shortcuts") !== "off";
const isTyping = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function listKeys(dialog) {
  const name = (element) => element.dataset.does ?? element.ariaLabel ?? element.textContent;
  const keys = all("main [data-key], nav [data-key]").map((element) => [element.dataset.key, name(element)]);
  if (all("[data-row]").length) keys.push(["j", "Next row"], ["k", "Previous row"]);
  keys.sort(([a], [b]) => a.length - b.length);
  const entry = ([key, does]) => [make("dt", ...key.split(" ").map((stroke) => make("kbd", stroke))), make("dd", does)];
  dialog.querySelector("dl").replaceChildren(...keys.flatMap(entry));
  dialog.querySelector("[data-shortcuts]").checked = shortcutsOn();
}

function moveRow(step) {
  const rows = all("[data-row]");
  const at = rows.findIndex((row) => row.closest("tr, li").contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
}

let prefix = "";
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isTyping(event.target) && !event.target.closest("dialog")) event.target.blur();
  // A key that is held down must not decide case after case.
  const repeated = event.repeat && !"jk".includes(event.key);
  if (repeated || event.ctrlKey || event.metaKey || event.altKey || isTyping(event.target)) return;
  if (!shortcutsOn() || document.querySelector("dialog[open]")) return;
  const key = prefix + event.key.toLowerCase();
  prefix = key === "g" ? "g " : "";
  if (key === "j" || key === "k") return moveRow(key === "j" ? 1 : -1);
  const target = all("[data-key]").find((element) => element.dataset.key === key && !element.disabled);
  if (!target) return;
  event.preventDefault();
  if (isTyping(target)) target.focus();
  else target.click();
});

document.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-opens], [data-back], [data-expands]");
  if (!control) return;
  if ("back" in control.dataset) history.back();
  if ("expands" in control.dataset) control.ariaExpanded = String(control.ariaExpanded !== "true");
  if (control.dataset.opens) {
    const dialog = document.getElementById(control.dataset.opens);
    if (dialog.id === "keys") listKeys(dialog);
    dialog.showModal();
  }
});

const isEdited = (control) =>
  ["checkbox", "radio"].includes(control.type)
    ? control.checked !== control.defaultChecked
    : control.value !== control.defaultValue;
const controls = () => all("main form[method=post] :is(input:not([type=hidden]), textarea)");
const nameOf = (control) => [control.form.action, control.name, /checkbox|radio/.test(control.type) && control.value].join();

document.addEventListener("click", async (event) => {
  const opener = event.target.closest("[data-keeps-typing]");
  const edited = new Map(opener ? controls().filter(isEdited).map((control) => [nameOf(control), control]) : []);
  if (!edited.size) return;
  event.preventDefault();
  const sent = opener.form && { method: "post", body: new URLSearchParams(new FormData(opener.form)) };
  const answer = await fetch(opener.form?.action ?? opener.href, sent);
  const main = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
  // The form's versions stay as they were read, so that a change made meanwhile is still refused as stale.
  const seen = all("main input[name=seen]");
  document.querySelector("main").replaceWith(main);
  all("main input[name=seen]").forEach((control, place) => (control.value = seen[place]?.value ?? control.value));
  for (const control of controls()) {
    const typed = edited.get(nameOf(control));
    if (typed) Object.assign(control, { value: typed.value, checked: typed.checked });
  }
});

document.addEventListener("change", ({ target }) => {
  if ("shortcuts" in target.dataset) localStorage.setItem("shortcuts", target.checked ? "on" : "off");
  if (target.dataset.all) for (const box of document.getElementsByName(target.dataset.all)) box.checked = target.checked;
});

document.addEventListener("input", ({ target }) => {
  const ticks = target.closest("[data-ticks]")?.dataset.ticks;
  if (ticks) document.getElementById(ticks).checked = true;
});

// A second press while the first is on its way would be refused as stale, and hide the first one's answer.
let sending = false;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sending) event.preventDefault();
  sending = true;
  setTimeout(() => (sending = false), 5000);
});
addEventListener("pageshow", () => (sending = false));
