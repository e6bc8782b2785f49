// What surrounds every widget: its link to the kernel, and the cell that reproduces it.
import { button, html } from "./dom.js";
import { insertCell } from "./notebook.js";

// JupyterLab takes keys as its own commands unless their very target has this attribute.
// It listens on the document, so the window hears first. Saving stays its business.
window.addEventListener(
  "keydown",
  ({ target, key, ctrlKey, metaKey }) => {
    const saving = key === "s" && (ctrlKey || metaKey);
    if (target.closest?.(".irt-widget"))
      target.toggleAttribute("data-lm-suppress-shortcuts", !saving);
  },
  true,
);

const stateKey = (state) =>
  JSON.stringify(Object.entries(state ?? {}).sort(([a], [b]) => (a < b ? -1 : 1)));

export const sameState = (first, second) => stateKey(first) === stateKey(second);

/** The kernel's view if it belongs to the present state, and otherwise an empty one. */
export function currentView(model) {
  const view = model.get("view");
  return sameState(view.state, model.get("state")) ? view : {};
}

export function setState(model, changes) {
  model.set("state", { ...model.get("state"), ...changes });
  model.save_changes();
}

/** Call `draw` now, and whenever one of these synced values changes. */
export function watch(model, names, draw) {
  for (const name of names) model.on(`change:${name}`, draw);
  draw();
}

export function mount(model, el, name, ...parts) {
  const standIn = `.irt-static-${model.get("setup").id}`; // hidden for as long as the widget lives
  const inJupyter = `.jp-OutputArea:has(.irt-widget) .jp-OutputArea-child:has(${standIn})`;
  const root = html(
    "div",
    { class: "irt-widget", role: "group", "aria-label": name },
    html("style", {}, `${inJupyter}, ${standIn}:not(.jp-OutputArea *) { display: none }`),
    ...parts,
    cellPanel(model),
  );
  el.append(root);
  return root;
}

function cellPanel(model) {
  const code = html("pre", { tabindex: 0, "aria-label": "The cell" });
  const said = html("span", { class: "irt-muted", role: "status" });
  const details = html("details", {}, html("summary", {}, "The cell that reproduces this"), code);
  const byHand = (message) => {
    details.open = true;
    getSelection().selectAllChildren(code);
    return message;
  };
  const insert = button("Insert cell", async () => {
    const done = await insertCell(insert, code.textContent);
    said.textContent = done
      ? "Inserted below."
      : byHand("No cell can be added here: copy it instead.");
  });
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      said.textContent = "Copied.";
    } catch {
      said.textContent = byHand("The browser withholds the clipboard: copy the selected text.");
    }
  });
  watch(model, ["state", "view"], () => {
    const { cell } = currentView(model);
    if (cell !== undefined) code.textContent = cell;
    insert.disabled = copy.disabled = !cell;
    said.textContent = model.get("setup").note ?? "";
  });
  return html(
    "div",
    { class: "irt-footer" },
    details,
    html("div", { class: "irt-bar" }, said, insert, copy),
  );
}
