// The group editor.
import { chart, path } from "./chart.js";
import { THETA } from "./curves.js";
import { button, fixed, html, refill, signed, svg, tileGrid } from "./dom.js";
import { fitPanel, historyPanel } from "./fitpanel.js";
import { connect, currentView, mount, setState, watch } from "./frame.js";

const along = (theta) => (theta - THETA[0]) / (THETA.at(-1) - THETA[0]);

/** The function of theta whose `values` are evenly spaced over the range of THETA. */
const through = (values) => (theta) => {
  const place = along(theta) * (values.length - 1);
  const below = Math.min(Math.floor(place), values.length - 2);
  return values[below] + (place - below) * (values[below + 1] - values[below]);
};

function miniature(curves, top) {
  const [x, y] = [(theta) => 60 * along(theta), (score) => 25 - (24 * score) / top];
  const lines = curves.map(
    (values, group) =>
      values &&
      svg("path", {
        d: path(through(values), x, y),
        style: `stroke: var(--irt-${curves.length > 1 ? `series-${group % 7}` : "muted"})`,
      }),
  );
  return svg("svg", { viewBox: "0 0 60 26", "aria-hidden": true }, lines);
}

function distributions({ name, groups }, names) {
  const density = ({ mean, sd }, theta) =>
    Math.exp(-(((theta - mean) / sd) ** 2) / 2) / (sd * Math.sqrt(2 * Math.PI));
  const row = ({ mean, se, sd }, group) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, names[group]),
      html("td", { "data-gap": group }, se == null ? "0" : `${signed(mean, 2)} (${fixed(se, 2)})`),
      html("td", {}, fixed(sd, 2)),
    );
  const headings = ["", "Gap (SE)", "SD"].map((text) => html("th", { scope: "col" }, text));
  return html(
    "div",
    { class: "irt-pair irt-even" },
    chart({
      title: `Distribution of ${name}`,
      size: [280, 140],
      limits: [0, Math.max(...groups.map((each) => density(each, each.mean))) * 1.05],
      lines: groups.map((each, series) => ({ of: (theta) => density(each, theta), series })),
      count: names.length,
    }),
    html("table", { class: "irt-evidence irt-gaps" }, html("tr", {}, headings), groups.map(row)),
  );
}

function render({ model, el }) {
  const setup = model.get("setup");
  let [chosen, fitted] = [0, null]; // the last fit stays on show during a refit
  const setAnchors = (anchors) => setState(model, { anchors, method: setup.method });
  const choose = (index) => {
    chosen = index;
    draw();
  };
  const toggle = (index) => {
    const { anchors } = model.get("state");
    chosen = index;
    setAnchors(anchors.with(index, !anchors[index]));
  };
  const picker = html(
    "select",
    { "aria-label": "Item", onchange: () => choose(picker.selectedIndex) },
    setup.items.map((name) => html("option", {}, name)),
  );
  const [main, lower] = [html("div"), html("div")];
  const tiles = setup.items.map((_, j) => button("", () => toggle(j), { class: "irt-tile" }));

  function drawTile(tile, j) {
    const kind = model.get("state").anchors[j] ? "anchor" : "free";
    tile.ariaPressed = kind === "free";
    tile.title = tile.ariaLabel = `${setup.items[j]}: ${kind}`;
    tile.classList.toggle("irt-gains", kind === "free");
    refill(
      tile,
      html("span", {}, setup.items[j]),
      fitted && miniature(fitted.curves[j], setup.tops[j]),
      html("small", {}, kind),
    );
  }

  function draw() {
    const { fit, error } = currentView(model);
    fitted = error ? null : (fit ?? fitted);
    picker.selectedIndex = chosen;
    tiles.forEach(drawTile);
    if (!fitted) {
      const text = error ? "" : "The curves follow the fit.";
      refill(main, html("div", { class: "irt-waiting irt-muted" }, text));
      return refill(lower);
    }
    const curves = fitted.curves[chosen];
    const shared = curves.length === 1;
    const lines = curves.flatMap((values, series) => (values ? [{ of: through(values), series }] : []));
    refill(
      main,
      chart({
        title: `${setup.items[chosen]}: expected score${shared ? ", the same in all groups" : ""}`,
        size: [560, 220],
        limits: [0, setup.tops[chosen]],
        lines: shared ? [{ ...lines[0], kind: "irt-shared" }] : lines,
        legend: setup.groups,
      }),
    );
    refill(
      lower,
      fitted.traits.map((trait) => distributions(trait, setup.groups)),
    );
  }

  mount(
    model,
    el,
    "Group editor",
    html(
      "div",
      { class: "irt-bar irt-tools" },
      html("label", {}, "Item", picker),
      button("Anchor all", () => setAnchors(setup.items.map(() => true))),
    ),
    html(
      "div",
      { class: "irt-columns" },
      html("div", {}, main, lower),
      html("div", { class: "irt-side" }, fitPanel(model), historyPanel(model)),
    ),
    html("small", {}, "Click an item to free it in each group, or to make it an anchor again."),
    tileGrid(tiles, setup.items),
  );
  watch(model, ["state", "view"], draw);
}

export default { initialize: connect, render };
