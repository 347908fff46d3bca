// Keys and the theme. Every page works without this file.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const place = (name) => one(`nav [data-go="${CSS.escape(name)}"]`);
let awaitingPlace = false;

function switchTheme() {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
  // A cookie, because the port changes with each run and takes local storage with it.
  document.cookie = `afterword-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=strict`;
}

function move(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.indexOf(document.activeElement.closest("[data-item]"));
  items[Math.max(0, Math.min(items.length - 1, at + step))]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  const going = awaitingPlace;
  awaitingPlace = key === "g";
  const item = target.closest("[data-item]");
  if (going) place(key)?.click();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "t") switchTheme();
  else if (key === "?") one("#keys")?.togglePopover();
  else if (key === "/" && one("#query")) one("#query").select();
  else if (key === "/" && place("m")) location.href = `${place("m").href}#query`;
  else if (key === "Enter" && target === item && !item.href) one("a.whole, a.id", item)?.click();
  else if (item && !event.repeat && "aer".includes(key)) one(`[data-key="${key}"]`, item)?.click();
  else return;
  event.preventDefault();
});

one("#theme")?.addEventListener("click", switchTheme);
one("form.search")?.addEventListener("change", (event) => {
  // With the keyboard a change is often one step of several, so there Enter applies it.
  if (event.target.name !== "q" && event.target.form.dataset.pointed) event.target.form.requestSubmit();
});
one("form.search")?.addEventListener("pointerdown", (event) => (event.currentTarget.dataset.pointed = "yes"));
one("form.search")?.addEventListener("keydown", (event) => delete event.currentTarget.dataset.pointed);
