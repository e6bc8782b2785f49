// Curves over theta, as SVG.
import { drawnCategories, information, probabilities, THETA } from "./curves.js";
import { fixed, html, range, svg } from "./dom.js";

const MARGIN = { left: 40, right: 8, top: 8, bottom: 22 };

// Okabe and Ito's seven colours are in the style sheet. More series take a ramp of hues in their
// order, on which neighbours differ in lightness too.
const colour = (index, count) =>
  count > 7
    ? `color: oklch(${index % 2 ? 0.74 : 0.54} 0.15 ${310 - (285 * index) / (count - 1)})`
    : `color: var(--irt-series-${index})`;

export function path(of, x, y) {
  return "M" + THETA.map((theta) => `${x(theta).toFixed(1)},${y(of(theta)).toFixed(1)}`).join("L");
}

function ticks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((each) => (high - low) / (each * power) <= 5);
  const digits = Math.max(0, -Math.floor(Math.log10(step)));
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((n) => [(first + n) * step, digits]);
}

/**
 * `lines` are {of, series, kind}, with `of` a function of theta. `points` are {theta, value,
 * expected, series}: a circle at `value` and a cross at `expected`.
 * `count` is the number of series.
 */
export function chart({
  title,
  size: [width, height],
  limits: [low, high],
  lines,
  points = [],
  legend = [],
  count = legend.length,
}) {
  const x = (theta) =>
    MARGIN.left +
    ((theta - THETA[0]) / (THETA.at(-1) - THETA[0])) * (width - MARGIN.left - MARGIN.right);
  const share = (value) => Math.max(-1, Math.min(2, (value - low) / (high - low)));
  const y = (value) =>
    height - MARGIN.bottom - share(value) * (height - MARGIN.top - MARGIN.bottom);
  const style = (series) => colour(series, count);
  const inner = height - MARGIN.bottom + 2;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ticks(low, high).flatMap(([value, digits]) => [
      svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(value), y2: y(value) }),
      svg(
        "text",
        { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" },
        fixed(value, digits),
      ),
    ]),
    range(7).map((n) =>
      svg("text", { x: x(n - 3), y: height - 5, "text-anchor": "middle" }, fixed(n - 3, 0)),
    ),
    svg("text", { x: width - MARGIN.right, y: height - 5, "text-anchor": "end" }, "θ"),
    // A nested svg clips the curves that leave the frame.
    svg(
      "svg",
      { width, height: inner },
      lines.map(({ of, series, kind }) =>
        svg("path", { d: path(of, x, y), class: kind, style: style(series) }),
      ),
    ),
    points.flatMap(({ theta, value, expected, series }) => [
      svg("circle", { cx: x(theta), cy: y(value), r: 3.5, style: style(series) }),
      svg("path", {
        d: `M${x(theta) - 5},${y(expected)}h10m-5,-5v10`,
        class: "irt-expected",
        style: style(series),
      }),
    ]),
  );
  const keys = legend.map((label, series) =>
    html("span", {}, html("i", { style: style(series) }), label),
  );
  return html(
    "figure",
    { class: "irt-chart" },
    html("figcaption", {}, html("b", {}, title), keys),
    drawing,
  );
}

/** An item's category curves, over any `observed` proportions and a dashed `reference` item. */
export function categoryChart({ title, size, item, labels, observed = [], reference }) {
  const categories = drawnCategories(item);
  const linesOf = (each, kind) =>
    categories.map((c, series) => ({ of: (theta) => probabilities(each, theta)[c], series, kind }));
  return chart({
    title,
    size,
    limits: [0, 1],
    lines: [
      ...(reference ? linesOf(reference, "irt-reference") : []),
      ...linesOf(item, "irt-curve"),
    ],
    points: observed.flatMap(({ theta, proportions, expected }) =>
      categories.map((c, series) => ({
        theta,
        value: proportions[c],
        expected: expected[c],
        series,
      })),
    ),
    legend: categories.length > 1 ? labels : [],
  });
}

export function informationChart({ size, item, reference }) {
  const drawn = [
    [reference, "irt-reference"],
    [item, "irt-curve"],
  ].filter(([each]) => each);
  const lines = drawn.map(([each, kind]) => ({
    of: (theta) => information(each, theta),
    series: 0,
    kind,
  }));
  const highest = Math.max(0.1, ...lines.flatMap(({ of }) => THETA.map(of)));
  return chart({ title: "Information", size, limits: [0, 1.05 * highest], lines });
}
