// Putting a new cell into the notebook, the way that a user would: the + button, then a paste.
// JupyterLab and Notebook give a widget no handle on the notebook, and a kernel can add a cell
// only in reply to an execution.

const PATIENCE = 2000; // ms
const latest = new WeakMap(); // each element's last insertion, which Run All must reach before the next

/** Insert `text` under the cell that holds `element`, and say whether that worked. */
export async function insertCell(element, text) {
  const panel = element.closest(".jp-NotebookPanel");
  const add = panel?.querySelector('[data-command="notebook:insert-cell-below"]');
  if (!add) return false;
  for (const place of [element, latest.get(element)]) place?.focus(); // which makes its cell active
  const before = new Set(panel.querySelectorAll(".jp-Cell"));
  // Some toolbars answer to a click and some to a mousedown, but all of them to this key.
  add.dispatchEvent(new KeyboardEvent("keydown", { key: " ", bubbles: true, cancelable: true }));
  for (const end = Date.now() + PATIENCE; Date.now() < end;) {
    await new Promise(requestAnimationFrame);
    const editor = panel.querySelector(".jp-Cell.jp-mod-active .cm-content");
    if (editor && !before.has(editor.closest(".jp-Cell"))) {
      const paste = new Event("paste", { cancelable: true });
      paste.clipboardData = new DataTransfer();
      paste.clipboardData.setData("text/plain", text);
      editor.focus();
      editor.dispatchEvent(paste);
      latest.set(element, editor);
      return paste.defaultPrevented;
    }
  }
  return false;
}
