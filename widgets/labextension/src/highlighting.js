// Gives a code cell the spec language for as long as it opens with one of our cell magics.
import { StreamLanguage } from "@codemirror/language";
import { Compartment, EditorState, Prec } from "@codemirror/state";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";

import { MAGIC, specParser } from "./spec.js";

// An editor uses the first of its languages, so the kernel's returns when ours is withdrawn.
const SPEC = Prec.highest(StreamLanguage.define(specParser).extension);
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
