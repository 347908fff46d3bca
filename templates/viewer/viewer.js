// Keys, the theme, selecting many, and keeping one's place. Every page works without this file.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const pageLink = (name) => one(`nav [data-go="${CSS.escape(name)}"]`);
const main = one("main");
const search = one("form.search");
let awaitingPage = false;

function switchTheme() {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
  // A cookie, because the port changes with each run and takes local storage with it.
  document.cookie = `afterword-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=strict`;
}

// Keys

function move(step) {
  const items = all("[data-item]");
  const at = items.indexOf(document.activeElement.closest("[data-item]"));
  items[Math.max(0, Math.min(items.length - 1, at + step))]?.focus();
}

function closeMenu() {
  const menu = one(".projects[open]");
  if (!menu) return false;
  menu.open = false;
  if (menu.contains(document.activeElement)) one("summary", menu).focus();
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const inField = target.matches("input:not([type=checkbox]), textarea, select");
  if (key === "Escape") {
    const closed = closeMenu();
    if (inField) {
      event.preventDefault(); // a browser would empty a search field
      target.blur();
    } else if (!closed && !one("#keys:popover-open")) one(".toast")?.remove();
    return;
  }
  if (key === "Enter" && search?.contains(target) && target.matches("input, select")) {
    event.preventDefault();
    return search.requestSubmit();
  }
  if (inField) return;
  const going = awaitingPage;
  awaitingPage = key === "g";
  const item = target.closest("[data-item]");
  const isOnItem = target === item || target.matches(".tick");
  if (going) pageLink(key)?.click();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "t") switchTheme();
  else if (key === "?") one("#keys")?.togglePopover();
  else if (key === "n" && main.dataset.add) location.href = main.dataset.add;
  else if (key === "/" && search) one("#query").select();
  else if (key === "/" && pageLink("m")) location.href = `${pageLink("m").href}#query`;
  else if (key === "Enter" && isOnItem && !item.href) (one("[data-key=Enter]", item) ?? one("a", item))?.click();
  else if (item && !event.repeat && ["a", "e", "r", "x"].includes(key)) one(`[data-key="${key}"]`, item)?.click();
  else return;
  event.preventDefault();
});

// An action loads the page again. The scroll position and the focus are carried over, also across a form between.

function leavePlace(control) {
  if (one("[data-step]")) return;
  const item = control.closest("[data-item]");
  const at = item ? { item: item.dataset.item, index: all("[data-item]").indexOf(item) } : arrivedAt;
  sessionStorage.place = JSON.stringify({ ...at, here: main.dataset.here, scroll: scrollY, label: control.textContent });
}

function itemAt(place) {
  const items = all("[data-item]");
  const same = place.item && items.find((item) => item.dataset.item === place.item);
  return same || items[Math.min(place.index, items.length - 1)];
}

function returnToPlace() {
  const place = JSON.parse(sessionStorage.place ?? "null");
  if (!place || one("[data-step]")) return {};
  delete sessionStorage.place;
  if (place.here !== main.dataset.here) return {};
  const item = itemAt(place);
  const same = place.item && item?.dataset.item === place.item && item;
  const controls = same ? all("button, .button", same) : item ? [] : all("button:enabled, .button", main);
  const control = controls.find((control) => control.textContent === place.label);
  (control ?? item ?? one(".toast button") ?? one("#dismiss"))?.focus({ preventScroll: true });
  scrollTo(0, place.scroll);
  return { item: place.item, index: place.index };
}

document.addEventListener("submit", (event) => {
  if (event.target.method === "post") leavePlace(event.submitter ?? event.target);
  if (event.target === search) search.elements.more.disabled = !one("details", search).open;
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.closest("[data-returns]")) leavePlace(target);
  if (!target.closest(".projects")) closeMenu();
  if (target.id === "theme") switchTheme();
  if (target.id === "dismiss") {
    event.preventDefault();
    one(".toast").remove();
  }
});

// Selecting many

function showSelection(form, changed) {
  const ticks = all(`.tick[form="${form.getAttribute("id")}"]`); // `form.id` would be the fields of that name
  const every = one("[data-all]", form);
  if (changed === every) for (const tick of ticks) tick.checked = every.checked;
  const count = ticks.filter((tick) => tick.checked).length;
  every.checked = count > 0 && count === ticks.length;
  every.indeterminate = count > 0 && count < ticks.length;
  one("span", form).textContent = count ? `${count} selected` : "Select all";
  form.classList.toggle("idle", !count);
  for (const button of all("button", form)) button.disabled = !count;
}

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches(".selection")) showSelection(target.form, target);
  // With the keyboard a change is often one step of several, so there Enter applies it.
  if (search?.dataset.pointed && target.form === search && target.matches("select, [type=checkbox], [type=date]")) {
    search.requestSubmit();
  }
});
search?.addEventListener("pointerdown", () => (search.dataset.pointed = "yes"));
search?.addEventListener("keydown", () => delete search.dataset.pointed);

// Each page keeps the item that last had the keyboard, for Back, Forward and a reload.
main.addEventListener("focusin", ({ target }) => {
  const item = target.closest("[data-item]");
  if (!item) return;
  const places = Object.entries(JSON.parse(sessionStorage.focused ?? "{}")).slice(-50);
  places.push([main.dataset.here, { item: item.dataset.item, index: all("[data-item]").indexOf(item) }]);
  sessionStorage.focused = JSON.stringify(Object.fromEntries(places));
});

function focusAgain() {
  const place = JSON.parse(sessionStorage.focused ?? "{}")[main.dataset.here];
  const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  if (place && isReturn && document.activeElement === document.body) itemAt(place)?.focus({ preventScroll: true });
}

// A page that Back brings out of the browser's memory has the fields as they were left, and rows that may be gone.
addEventListener("pageshow", (event) => event.persisted && location.reload());

for (const form of all(".selection")) showSelection(form);
const arrivedAt = returnToPlace();
focusAgain();
const address = new URL(location);
if (address.searchParams.has("said")) {
  address.searchParams.delete("said"); // a message is shown once
  history.replaceState(null, "", address);
}
