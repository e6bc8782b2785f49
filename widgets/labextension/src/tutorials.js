// The launcher card. irtmagic/server.py does the copying.
import { ICommandPalette, showErrorMessage } from "@jupyterlab/apputils";
import { ILauncher } from "@jupyterlab/launcher";
import { ServerConnection } from "@jupyterlab/services";
import { LabIcon } from "@jupyterlab/ui-components";

import svgstr from "./icon.svg";

const command = "irtmagic:open-tutorials";
const icon = new LabIcon({ name: "irtmagic:curves", svgstr });

/** Copy the tutorials into `folder`, and return the path of the start page. */
async function copyTutorials({ contents, serverSettings }, folder) {
  const response = await ServerConnection.makeRequest(
    `${serverSettings.baseUrl}irtmagic/tutorials`,
    { method: "POST", body: JSON.stringify({ folder: contents.localPath(folder) }) },
    serverSettings,
  );
  if (!response.ok) throw await ServerConnection.ResponseError.create(response);
  return (await response.json()).path;
}

/** Open the start page, with its folder in the file browser where there is one beside it. */
async function show(commands, path, hasBrowser) {
  if (hasBrowser) await commands.execute("filebrowser:go-to-path", { path });
  return commands.execute("docmanager:open", { path });
}

export const tutorials = {
  id: "irtmagic:tutorials",
  description: "Opens the irtmagic tutorials from the launcher and the command palette.",
  autoStart: true,
  optional: [ILauncher, ICommandPalette], // Notebook 7 has no launcher
  activate(app, launcher, palette) {
    app.commands.addCommand(command, {
      label: "IRT Tutorials",
      caption: "Copy the irtmagic tutorials into this folder, and open them",
      icon,
      execute: ({ cwd = "" }) =>
        copyTutorials(app.serviceManager, cwd).then(
          (path) => show(app.commands, path, Boolean(launcher)),
          (error) => void showErrorMessage("Cannot open the tutorials", error.message),
        ),
    });
    // Cards among the notebooks show this picture, and not the command's icon.
    const kernelIconUrl = `data:image/svg+xml,${encodeURIComponent(svgstr)}`;
    launcher?.add({ command, category: "Notebook", rank: 100, kernelIconUrl });
    palette?.addItem({ command, category: "irtmagic" });
  },
};
