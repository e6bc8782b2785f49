// node build.mjs FOLDER: bundle src/ in the form that JupyterLab loads prebuilt extensions in.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import webpack from "webpack";

// Every import is the running application's own copy, so no library is bundled.
const HOST = {
  "@codemirror/language": "^6.0.0",
  "@codemirror/state": "^6.0.0",
  "@codemirror/view": "^6.0.0",
  "@jupyterlab/apputils": "^4.0.0",
  "@jupyterlab/codemirror": "^4.0.0",
  "@jupyterlab/launcher": "^4.0.0",
  "@jupyterlab/services": "^7.0.0",
  "@jupyterlab/ui-components": "^4.0.0",
  "@lezer/highlight": "^1.0.0",
};

const folder = resolve(process.argv[2]);
const { name, version, description, license } = JSON.parse(readFileSync("package.json"));
rmSync(folder, { recursive: true, force: true });

const stats = await promisify(webpack)({
  mode: "production",
  entry: {},
  // Browsers keep an extension's files for good, so their names must follow their content.
  output: { path: `${folder}/static`, filename: "[name].[contenthash].js", module: false },
  module: { rules: [{ test: /\.svg$/, type: "asset/source" }] },
  plugins: [
    new webpack.container.ModuleFederationPlugin({
      name: "remoteEntry",
      library: { type: "var", name: ["_JUPYTERLAB", name] },
      exposes: { "./extension": { import: "./src/index.js", name: "extension" } },
      shared: Object.entries(HOST).map(([library, requiredVersion]) => ({
        [library]: { requiredVersion, import: false, singleton: true },
      })),
    }),
  ],
});
if (stats.hasErrors()) throw new Error(stats.toString("errors-only"));

const [entry] = stats.compilation.namedChunks.get("remoteEntry").files;
const jupyterlab = { _build: { load: `static/${entry}`, extension: "./extension" } };
const manifest = { name, version, description, license, jupyterlab };
writeFileSync(`${folder}/package.json`, `${JSON.stringify(manifest, null, 2)}\n`);
