// Gives a code cell the spec language for as long as it opens with one of our cell magics.
import { highlightingFor, StreamLanguage } from "@codemirror/language";
import { Compartment, EditorState, Prec } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { highlightTree } from "@lezer/highlight";

import { MAGIC, specParser } from "./spec.js";

// JupyterLab offers an editor's tokens as completions, and cuts the kernel's to fit the token at
// the cursor. So the cell's language has no tokens, and the colours come from a parse of their own.
const TOKENLESS = StreamLanguage.define({
  name: "irtmagic",
  languageData: { commentTokens: { line: "#" } },
  token: (stream) => void stream.skipToEnd(),
});
const { parser } = StreamLanguage.define(specParser);

const colours = EditorView.decorations.of(({ state }) => {
  const marks = [];
  const theme = { style: (tags) => highlightingFor(state, tags) };
  highlightTree(parser.parse(state.doc.toString()), theme, (from, to, classes) => {
    marks.push(Decoration.mark({ class: classes }).range(from, to));
  });
  return Decoration.set(marks);
});

// An editor uses the first of its languages, so the kernel's returns when ours is withdrawn.
const SPEC = [Prec.highest(TOKENLESS.extension), colours];
const NONE = [];
const override = new Compartment();

const languageFor = (source) => (MAGIC.test(source) ? SPEC : NONE);

const followEdits = EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
  if (!docChanged) return null;
  const wanted = languageFor(newDoc.sliceString(0, 200));
  return wanted === override.get(startState) ? null : { effects: override.reconfigure(wanted) };
});

export const highlighting = {
  id: "irtmagic:highlighting",
  description: "Highlights %%qmatrix and %%fmp cells.",
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate(app, registry) {
    registry.addExtension({
      name: "irtmagic:highlighting",
      factory({ model }) {
        if (model.type !== "code") return null;
        const atFirst = override.of(languageFor(model.sharedModel.getSource()));
        return EditorExtensionRegistry.createImmutableExtension([atFirst, followEdits]);
      },
    });
  },
};
