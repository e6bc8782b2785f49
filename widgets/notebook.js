// The notebook that holds a widget. JupyterLab and Notebook 7 hand its document to their widget
// manager; other front ends do not, and there nothing here has any effect.

const SOURCE = "irtmagic"; // the key, in an inserted cell's metadata, of the widget's own cell

const notebookOf = (model) => model.widget_manager?.context?.model;

export const standInClass = (model) => `irt-static-${model.get("setup").id}`;

/** Every stand-in of the widget, as the cell's index, its outputs, and the place among those. */
function standIns(model) {
  return [...(notebookOf(model)?.cells ?? [])].flatMap(({ outputs }, index) =>
    Array.from({ length: outputs?.length ?? 0 }, (_, place) => ({ index, outputs, place })).filter(
      ({ place }) => String(outputs.get(place).data["text/html"]).includes(standInClass(model)),
    ),
  );
}

/** Bring the stand-ins up to date. The kernel's own updates stop arriving once the page reloads. */
export function storeStandIn(model) {
  const data = model.get("stand_in");
  for (const { outputs, place } of standIns(model)) {
    if (outputs.get(place).data["text/html"] !== data["text/html"])
      outputs.set(place, { output_type: "display_data", data, metadata: {} });
  }
}

/** What a cell that reproduces a model has in common with every other from the same widget. */
const heading = (text) => text.split("\n", 1)[0].replace(/ --method \w+/, "");

/**
 * Add a cell of `text` for the widget that holds `element`, and say "inserted", "present" or
 * "impossible". It goes below those that came before it, so that Run All ends on the newest.
 */
export function insertCell(model, element, text) {
  const notebook = notebookOf(model)?.sharedModel;
  // A widget inside a box of other widgets has no stand-in.
  const own =
    standIns(model).at(-1)?.index ?? Number(element.closest(".jp-Cell")?.dataset.windowedListIndex);
  const cells = notebook?.cells;
  if (!cells?.[own]) return "impossible";
  const from = cells[own].id;
  let last = Math.max(
    own,
    cells.findLastIndex((cell) => cell.getMetadata(SOURCE)?.from === from),
  );
  // Cells that were copied by hand have no metadata.
  while (heading(cells[last + 1]?.getSource() ?? "") === heading(text)) last += 1;
  if (last > own && cells[last].getSource() === text) return "present";
  const metadata = { [SOURCE]: { from }, trusted: true };
  notebook.insertCell(last + 1, { cell_type: "code", source: text, metadata });
  return "inserted";
}
