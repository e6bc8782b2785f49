// The curve explorer.
import { categoryChart, chart, informationChart } from "./chart.js";
import { expectedScore, greekCoefficients, predictor } from "./curves.js";
import { fixed, html, range, refill, slider } from "./dom.js";
import { connect, mount, setState, watch } from "./frame.js";

const LETTERS = { xi: "ξ", omega: "ω", alpha: "α", tau: "τ" };
const SPANS = { xi: [-5, 5, 0.05], omega: [-3, 2, 0.05], alpha: [-2, 2, 0.05], tau: [-8, 2, 0.05] };

function itemOf({ k, categories, xi, omega, alpha, tau, c, d }) {
  return {
    xi: xi.slice(0, categories - 1),
    b: greekCoefficients(omega, alpha.slice(0, k), tau),
    c,
    d,
  };
}

/** Items from the priors. The noise is used in the order of `prior_predictive`, so its curves match. */
function priorItems({ k, categories, priors }, { noise, curves }) {
  const stream = noise.values();
  const draws = (name, width) =>
    range(curves).map(() =>
      range(width).map(() => priors[name][0] + priors[name][1] * stream.next().value),
    );
  const [xi, omega, alpha, tau] = [
    draws("xi", categories - 1),
    draws("omega", 1),
    draws("alpha", k),
    draws("tau", k),
  ];
  return range(curves).map((n) =>
    itemOf({
      k,
      categories,
      xi: xi[n],
      omega: omega[n][0],
      alpha: alpha[n],
      tau: tau[n],
      c: 0,
      d: 1,
    }),
  );
}

function coefficientList(b) {
  const text = (value) =>
    Math.abs(value) < 0.001 && value
      ? value.toExponential(1).replaceAll("-", "−")
      : fixed(value, 3);
  return b.map((value, n) =>
    html("span", {}, "b", html("sub", {}, n + 1), " = ", html("b", {}, text(value))),
  );
}

function render({ model, el }) {
  const state = () => model.get("state");
  const updates = [];
  /** A slider for the value that `get` finds in the state, on show while `wanted`. */
  function control(text, name, span, get, set, wanted = () => true) {
    const row = slider(text, name, span, (value) => setState(model, set(value)));
    updates.push(() => {
      row.hidden = !wanted();
      row.show(get());
    });
    return row;
  }
  const single = (text, name, span, wanted) =>
    control(
      text,
      name,
      span,
      () => state()[name],
      (value) => ({ [name]: value }),
      wanted,
    );
  const numbered = (name, n, wanted) =>
    control(
      [LETTERS[name], html("sub", {}, n + 1)],
      `${name} ${n + 1}`,
      SPANS[name],
      () => state()[name][n],
      (value) => ({ [name]: state()[name].with(n, value) }),
      wanted,
    );
  const prior = (name, text, part, span) =>
    control(
      `${LETTERS[name]} ${text}`,
      `${name} prior ${text}`,
      span,
      () => state().priors[name][part],
      (value) => ({
        priors: { ...state().priors, [name]: state().priors[name].with(part, value) },
      }),
      () => state().k > 0 || name === "xi" || name === "omega",
    );
  const binary = () => state().categories === 2;
  const parameters = [
    state().xi.map((_, n) => numbered("xi", n, () => n < state().categories - 1)),
    single("ω", "omega", SPANS.omega),
    state().alpha.flatMap((_, n) =>
      ["alpha", "tau"].map((name) => numbered(name, n, () => n < state().k)),
    ),
    single("c, lower", "c", [0, 0.49, 0.01], binary),
    single("d, upper", "d", [0.51, 1, 0.01], binary),
  ];
  const priors = Object.keys(LETTERS).flatMap((name) => [
    prior(name, "mean", 0, SPANS[name]),
    prior(name, "SD", 1, [0.05, 3, 0.05]),
  ]);
  const [curves, coefficients, predictive] = [
    html("div"),
    html("div", { class: "irt-coefficients" }),
    html("div"),
  ];
  const side = (title, ...parts) =>
    html(
      "div",
      { class: "irt-side irt-controls", role: "group", "aria-label": title },
      html("b", {}, title),
      ...parts,
    );

  mount(
    model,
    el,
    "Curve explorer",
    html(
      "div",
      { class: "irt-bar irt-tools" },
      single("k", "k", [0, state().alpha.length, 1]),
      single("Categories", "categories", [2, state().xi.length + 1, 1]),
    ),
    html("div", { class: "irt-columns" }, curves, side("Parameters", ...parameters, coefficients)),
    html("div", { class: "irt-columns" }, predictive, side("Normal priors", priors)),
  );
  watch(model, ["state"], () => {
    const [item, { categories }] = [itemOf(state()), state()];
    for (const update of updates) update();
    refill(coefficients, coefficientList(item.b));
    refill(
      curves,
      categoryChart({
        title: binary() ? "Probability of a right answer" : "Probability of each score",
        size: [560, 210],
        item,
        labels: range(categories),
      }),
      html(
        "div",
        { class: "irt-pair irt-even" },
        chart({
          title: "Polynomial m(θ)",
          size: [280, 120],
          limits: [-8, 8],
          lines: [{ of: (theta) => predictor(item, theta), series: 0, kind: "irt-curve" }],
        }),
        informationChart({ size: [280, 120], item }),
      ),
    );
    const lines = priorItems(state(), model.get("setup")).map((each) => ({
      of: (theta) => expectedScore(each, theta),
      series: 1,
      kind: "irt-draw",
    }));
    refill(
      predictive,
      chart({
        title: `Expected scores of ${lines.length} items drawn from the priors`,
        size: [560, 190],
        limits: [0, categories - 1],
        lines,
      }),
    );
  });
}

export default { initialize: connect, render };
