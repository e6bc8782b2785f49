// The k sliders.
import { categoryChart, informationChart, path } from "./chart.js";
import { expectedScore, THETA } from "./curves.js";
import { button, html, refill, signed, slider, svg, tileGrid } from "./dom.js";
import { fitPanel, historyPanel } from "./fitpanel.js";
import { connect, currentView, mount, setState, watch } from "./frame.js";

const lowest = (values) => values.indexOf(Math.min(...values));

function evidenceTable(item, k) {
  const entry = (values, each) =>
    html(
      "td",
      { class: each === lowest(values) && "irt-better" },
      signed(values[each], 1),
      each === lowest(values) ? " ★" : "",
    );
  return html(
    "table",
    { class: "irt-evidence" },
    html("caption", {}, "Against k = 0; ★ is best"),
    html(
      "tr",
      {},
      ["k", "ΔAIC", "ΔBIC"].map((text) => html("th", { scope: "col" }, text)),
    ),
    item.aic.map((_, each) =>
      html(
        "tr",
        { "aria-current": each === k },
        html("th", { scope: "row" }, each),
        entry(item.aic, each),
        entry(item.bic, each),
      ),
    ),
  );
}

function thumbnail(curve) {
  const [x, y] = [
    (theta) => (60 * (theta - THETA[0])) / (THETA.at(-1) - THETA[0]),
    (score) => 25 - (24 * score) / curve.xi.length,
  ];
  const d = path((theta) => expectedScore(curve, theta), x, y);
  return svg("svg", { viewBox: "0 0 60 26", "aria-hidden": true }, svg("path", { d }));
}

function render({ model, el }) {
  const setup = model.get("setup");
  // What earlier fits brought stays on show until it is replaced: on large data a fit comes first,
  // then every item's curves and marks at every k, and last the observed proportions.
  let [chosen, fitted, observed] = [0, null, null];
  let curves = setup.items.map(() => []);
  const setK = (k) => setState(model, { k, method: setup.method });
  const choose = (index) => {
    chosen = index;
    draw();
  };
  const picker = html(
    "select",
    { "aria-label": "Item", onchange: () => choose(picker.selectedIndex) },
    setup.items.map((name) => html("option", {}, name)),
  );
  const kSlider = slider("k", "k", [0, 2, 1], (k) => setK(model.get("state").k.with(chosen, k)));
  const options = ["aic", "bic"].map((value) =>
    html(
      "option",
      { value, selected: value === setup.criterion && "" },
      `by ${value.toUpperCase()}`,
    ),
  );
  const criterion = html("select", { "aria-label": "Criterion", onchange: () => draw() }, options);
  const best = button("Best k for all", () =>
    setK(fitted.map((item) => lowest(item[criterion.value]))),
  );
  const [main, lower, caption] = [html("div"), html("div", { class: "irt-pair" }), html("small")];
  const tiles = setup.items.map((_, j) => button("", () => choose(j), { class: "irt-tile" }));

  function drawTile(tile, j) {
    const [k, values] = [model.get("state").k[j], fitted?.[j][criterion.value]];
    const [curve, better] = [curves[j][k], values && lowest(values)];
    const hint = values && better !== k ? `${better > k ? "▲" : "▽"}${better}` : "";
    tile.ariaPressed = j === chosen;
    if (tile.curve === curve && tile.drawn === `${k}${hint}`) return;
    Object.assign(tile, { curve, drawn: `${k}${hint}` });
    tile.title =
      tile.ariaLabel = `${setup.items[j]}: k = ${k}${hint && `; k = ${better} fits better`}`;
    tile.classList.toggle("irt-gains", better > k);
    refill(
      tile,
      html("span", {}, setup.items[j]),
      curve && thumbnail(curve),
      html("small", {}, `k=${k} `, html("b", {}, hint)),
    );
  }

  function draw() {
    const { fit, error } = currentView(model);
    const [ks, complete] = [model.get("state").k, Boolean(fit?.items?.[0].observed)];
    if (fit?.items) [fitted, curves] = [fit.items, fit.items.map((item) => [...item.curves])];
    else fit?.curves.forEach((curve, j) => (curves[j][ks[j]] = curve));
    if (complete) observed = fit.items.map((item) => item.observed);
    const [k, own] = [ks[chosen], curves[chosen]];
    picker.selectedIndex = chosen;
    kSlider.show(k, Math.max(k, setup.max_k, own.length - 1));
    best.disabled = !fitted;
    tiles.forEach(drawTile);
    if (!own[k]) {
      refill(
        main,
        html("div", { class: "irt-waiting irt-muted" }, error ? "" : "The curves follow the fit."),
      );
      return refill(lower);
    }
    const [curve, reference, labels] = [own[k], k > 0 && own[0], setup.labels[chosen]];
    const groups = (observed?.[chosen] ?? [])
      .map((group) => ({ ...group, expected: group.expected[k] }))
      .filter((group) => group.expected);
    const title = `${setup.items[chosen]}: probability of ${labels.length > 2 ? "each answer" : labels[1]}`;
    refill(
      main,
      categoryChart({
        title,
        size: [560, 250],
        item: curve,
        labels,
        observed: groups,
        reference,
      }),
    );
    refill(
      lower,
      informationChart({ size: [360, 130], item: curve, reference }),
      fitted && evidenceTable(fitted[chosen], k),
    );
    const pending = fit?.items ? "the observed proportions" : "the items' marks";
    caption.textContent = [
      groups.length && "Circles are observed proportions, and crosses what this k expects of them.",
      reference && "Dashes are k = 0.",
      !fit && "Preview, with the other items held.",
      fit && !complete && !error && `${observed ? "Updating" : "Working out"} ${pending}…`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  mount(
    model,
    el,
    "k sliders",
    html(
      "div",
      { class: "irt-bar irt-tools" },
      html("label", {}, "Item", picker),
      kSlider,
      html("span", { class: "irt-joined" }, best, criterion),
    ),
    html(
      "div",
      { class: "irt-columns" },
      html("div", {}, main, lower, caption),
      html("div", { class: "irt-side" }, fitPanel(model), historyPanel(model)),
    ),
    html("small", {}, "All items. ▲ marks where a higher k fits better, and ▽ a lower."),
    tileGrid(tiles, setup.items),
  );
  watch(model, ["state", "view"], draw);
}

export default { initialize: connect, render };
