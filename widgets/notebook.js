// Putting a new cell into the notebook, the way that a user would: the + button, then a paste.
// JupyterLab and Notebook give a widget no handle on the notebook, and a kernel can add a cell
// only in reply to an execution.

const PATIENCE = 2000; // ms

/** Insert `text` under the cell that holds `element`, and say whether that worked. */
export async function insertCell(element, text) {
  const panel = element.closest(".jp-NotebookPanel");
  const add = panel?.querySelector('[data-command="notebook:insert-cell-below"]');
  if (!add) return false;
  element.focus(); // which makes its cell the active one
  const before = new Set(panel.querySelectorAll(".jp-Cell"));
  add.click();
  for (const end = Date.now() + PATIENCE; Date.now() < end; ) {
    await new Promise(requestAnimationFrame);
    const editor = panel.querySelector(".jp-Cell.jp-mod-active .cm-content");
    if (editor && !before.has(editor.closest(".jp-Cell"))) {
      const paste = new Event("paste", { cancelable: true });
      paste.clipboardData = new DataTransfer();
      paste.clipboardData.setData("text/plain", text);
      editor.focus();
      editor.dispatchEvent(paste);
      return paste.defaultPrevented;
    }
  }
  return false;
}
