// Keys, the theme, undo and live parts. Every link and form also works without this script.
"use strict";

/** @typedef {{ ids: string[], said: string, back: string }} Decision */

const REFRESH_MS = 400;
let isDeciding = false;

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const shown = (selector, within) => all(selector, within).filter((it) => it.checkVisibility());

/**
 * Reads a value, after writing it if one is given. A browser may refuse storage, as in a framed report.
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 * @param {string} [value]
 */
function kept(storage, name, value) {
  try {
    if (value !== undefined) window[storage].setItem(name, value);
    return window[storage].getItem(name) ?? "";
  } catch {
    return value ?? "";
  }
}

/** @type {(next?: Decision[]) => Decision[]} */
const decisions = (next) =>
  JSON.parse(kept("sessionStorage", `decided ${all("#decided")[0]?.dataset.action}`, next && JSON.stringify(next)) || "[]");

const currentRow = () => shown("[data-row]:focus-within")[0];

/** @param {number} step */
function move(step) {
  const rows = shown("[data-row]");
  const at = rows.findIndex((row) => row === currentRow());
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.querySelector("a")?.focus();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement)) return;
  if (key === "Escape") {
    const open = shown(".reject[open]")[0];
    open?.removeAttribute("open");
    return open ? open.querySelector("summary")?.focus() : target.blur();
  }
  if (target.matches("input:not([type=checkbox], [type=radio]), textarea, select")) return;
  // A reason that is typed beside its field must not be taken for decisions.
  const reason = shown(".reject[open] input")[0];
  if (reason && key.length === 1 && key !== " ") return reason.focus();
  const step = { j: 1, s: 1, k: -1 }[key];
  // A key that is held down must not decide one package after another.
  if (event.repeat && !step) return;
  if (step && shown("[data-row]").length > 0) return move(step);
  const answers = (/** @type {HTMLElement} */ it) =>
    it.dataset.key?.split(" ").includes(key) && (it.closest("[data-row]") ?? currentRow()) === currentRow();
  const control = shown("[data-key]").find(answers);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, textarea, select")) control.focus();
  else control.click();
  if (control.matches("summary")) shown("input", control.parentElement ?? control)[0]?.focus();
}

/**
 * Whether the server took it.
 * @param {string} address
 * @param {URLSearchParams} body
 */
async function post(address, body) {
  const answer = await fetch(address, { method: "POST", body, redirect: "manual" }).catch(() => undefined);
  return answer?.type === "opaqueredirect";
}

/**
 * Remembers a decision for undo, once the server has it.
 * @param {SubmitEvent} event
 */
async function decide(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.dataset.decides) return;
  event.preventDefault();
  if (isDeciding) return;
  isDeciding = true;
  const fields = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  // Sent again as a plain form, a refusal shows its reason.
  if (!(await post(form.action, fields))) return form.submit();
  const decision = { ids: form.dataset.decides.split(" "), said: form.dataset.said ?? "", back: location.href };
  decisions([...decisions(), decision]);
  kept("sessionStorage", "row", String(shown("[data-row]").findIndex((row) => row.contains(form))));
  location.assign(fields.get("next") ?? location.href);
}

/** @param {HTMLElement} toast */
async function undo(toast) {
  const earlier = decisions();
  const last = earlier.pop();
  if (!last || isDeciding) return;
  isDeciding = true;
  for (const id of last.ids) {
    if (await post(toast.dataset.action ?? "", new URLSearchParams({ id, decision: "undo", next: location.pathname + location.search }))) continue;
    isDeciding = false;
    return toast.querySelector("span")?.replaceChildren(`Cannot undo ${id}. Is ecg serve still running?`);
  }
  decisions(earlier);
  location.assign(last.back.split("#")[0]);
}

/** Replaces each live part with what its address gives now, and keeps the focus where it was. */
async function refresh() {
  for (const part of all("[data-live]")) {
    const answer = await fetch(part.dataset.live ?? "").catch(() => undefined);
    if (!answer?.ok) {
      const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
      notice.append("This is no longer updated: ecg serve did not answer. Reload to try again.");
      part.removeAttribute("data-live");
      part.prepend(notice);
      continue;
    }
    const fresh = document.createElement("template");
    fresh.innerHTML = await answer.text();
    // A click needs its button to stay from press to release.
    if (part.matches(":active")) continue;
    const controls = "a, button, input, select, summary, [tabindex]";
    const focused = all(controls, part).find((it) => it === document.activeElement);
    const twin = all(controls, fresh.content).find((it) => it.textContent === focused?.textContent);
    part.replaceWith(fresh.content);
    twin?.focus({ preventScroll: true });
  }
  if (all("[data-live]").length > 0) setTimeout(refresh, REFRESH_MS);
}

/**
 * The report has no server to search for it.
 * @param {HTMLFormElement} form
 */
function sift(form) {
  const { q, kind, verdict } = Object.fromEntries(new FormData(form));
  const words = String(q).toLowerCase().split(/\s+/);
  for (const row of all("[data-row]")) {
    const marks = row.dataset.row?.split(" ") ?? [];
    const text = row.textContent?.toLowerCase() ?? "";
    const isMarked = [kind, verdict].every((mark) => !mark || marks.includes(String(mark)));
    row.hidden = !isMarked || !words.every((word) => text.includes(word));
  }
  for (const note of all("#no-match")) note.hidden = shown("[data-row]").length > 0;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = kept("localStorage", "theme", isDark ? "light" : "dark");
}

document.documentElement.dataset.theme = kept("localStorage", "theme");
document.addEventListener("keydown", press);
document.addEventListener("submit", decide);
addEventListener("pageshow", () => (isDeciding = false));
document.addEventListener("DOMContentLoaded", () => {
  all("#theme")[0]?.addEventListener("click", switchTheme);
  for (const toast of all("#decided")) {
    const last = decisions().at(-1);
    toast.hidden = !last || all(".actions, .filters").length === 0;
    toast.querySelector("span")?.append(last?.said ?? "");
    toast.querySelector("button")?.addEventListener("click", () => undo(toast));
  }
  for (const form of document.forms) {
    if (!form.matches(".sifts")) continue;
    form.addEventListener("input", () => sift(form));
    form.addEventListener("submit", (event) => event.preventDefault());
  }
  const row = Number(kept("sessionStorage", "row") || -1);
  kept("sessionStorage", "row", "");
  if (row >= 0) move(row + 1);
  setTimeout(refresh, REFRESH_MS);
});
