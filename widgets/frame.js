// What surrounds every widget: its link to the kernel, and the cell that reproduces it.
import { button, html } from "./dom.js";
import { insertCell, standInClass, storeStandIn } from "./notebook.js";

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

/** What goes on whether or not the widget is on screen. It sets "ended" when the kernel is lost. */
export function connect({ model }) {
  watch(model, ["stand_in"], () => storeStandIn(model));
  const kernel = model.widget_manager?.kernel;
  const end = () => model.set("ended", true);
  const onStatus = (_, status) => /restarting|dead/.test(status) && end();
  kernel?.statusChanged?.connect(onStatus);
  kernel?.disposed?.connect(end);
  return () => {
    kernel?.statusChanged?.disconnect(onStatus);
    kernel?.disposed?.disconnect(end);
  };
}

const ENDED =
  "The kernel was restarted or stopped, so this widget has ended. Its last model is below, " +
  "and Insert cell or Copy keeps it. Run the widget's cell again to start afresh.";

export function mount(model, el, name, ...parts) {
  const standIn = `.${standInClass(model)}`; // hidden for as long as the widget lives
  const inJupyter = `.jp-OutputArea:has(.irt-widget) .jp-OutputArea-child:has(${standIn})`;
  const notes = (model.get("setup").notes ?? []).map((note) => html("li", {}, note));
  const live = [
    html("style", {}, `${inJupyter}, ${standIn}:not(.jp-OutputArea *) { display: none }`),
    ...parts,
    notes.length > 0 && html("ul", { class: "irt-notes", "aria-label": "Notes" }, notes),
  ];
  const footer = cellPanel(model);
  const attributes = { class: "irt-widget", role: "group", "aria-label": name, tabindex: -1 };
  const root = html("div", attributes, live, footer);
  watch(model, ["ended"], () => {
    if (model.get("ended"))
      root.replaceChildren(html("div", { class: "irt-problem", role: "alert" }, ENDED), footer);
  });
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
  const insert = button("Insert cell", ({ detail: clicks }) => {
    if (clicks > 1) return;
    said.textContent =
      { inserted: "Inserted below.", present: "This model is below already." }[
        insertCell(model, insert, code.textContent)
      ] ?? byHand("No cell can be added here: copy it instead.");
  });
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      said.textContent = "Copied.";
    } catch {
      said.textContent = byHand("The browser withholds the clipboard: copy the selected text.");
    }
  });
  watch(model, ["state", "view", "ended"], () => {
    const { cell } = model.get("ended") ? model.get("view") : currentView(model);
    insert.ariaDisabled = copy.ariaDisabled = !cell;
    if (cell === code.textContent) return; // a fit that arrives leaves "Inserted" standing
    if (cell !== undefined) code.textContent = cell;
    said.textContent = model.get("setup").note ?? "";
  });
  return html(
    "div",
    { class: "irt-footer" },
    details,
    html("div", { class: "irt-bar" }, said, insert, copy),
  );
}
