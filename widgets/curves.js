// The curves of an FMP item {xi, b, c, d, family}: intercepts, coefficients of the powers 1, 2,
// ..., asymptotes, and whether it is graded. They are computed here so that a slider need not wait for the kernel.
import { range } from "./dom.js";

export const THETA = range(141).map((step) => -3.5 + step / 20);

const total = (values) => values.reduce((sum, value) => sum + value, 0);
const horner = (coefficients, x) => coefficients.reduceRight((value, next) => value * x + next, 0);

export const predictor = ({ b }, theta) => theta * horner(b, theta);

/** The coefficients whose derivative is exp(ω) Π (1 − 2αθ + (α² + exp τ) θ²). */
export function greekCoefficients(omega, alpha, tau) {
  const derivative = alpha.reduce(
    (p, a, h) =>
      range(p.length + 2).map(
        (n) => (p[n] ?? 0) - 2 * a * (p[n - 1] ?? 0) + (a * a + Math.exp(tau[h])) * (p[n - 2] ?? 0),
      ),
    [Math.exp(omega)],
  );
  return derivative.map((value, n) => value / (n + 1));
}

function partialCredit(item, theta) {
  const m = predictor(item, theta);
  const logits = range(item.xi.length + 1).map((c) => c * m + total(item.xi.slice(0, c)));
  const odds = logits.map((logit) => Math.exp(logit - Math.max(...logits)));
  return odds.map((each) => each / total(odds));
}

const aboveEach = (item, theta) =>
  item.xi.map((xi) => 1 / (1 + Math.exp(-predictor(item, theta) - xi)));

function graded(item, theta) {
  const above = [1, ...aboveEach(item, theta), 0];
  return range(item.xi.length + 1).map((c) => above[c] - above[c + 1]);
}

export function probabilities(item, theta) {
  if (item.family === "graded") return graded(item, theta);
  const bare = partialCredit(item, theta);
  if (bare.length > 2) return bare;
  const right = item.c + (item.d - item.c) * bare[1];
  return [1 - right, right];
}

const mean = (shares) => total(shares.map((share, score) => share * score));

export const expectedScore = (item, theta) => mean(probabilities(item, theta));

export function information(item, theta) {
  const bare = partialCredit(item, theta);
  const slope = horner(
    item.b.map((value, n) => value * (n + 1)),
    theta,
  );
  if (item.family === "graded") {
    const density = [0, ...aboveEach(item, theta).map((p) => p * (1 - p)), 0];
    const terms = graded(item, theta).map((p, c) => (density[c] - density[c + 1]) ** 2 / (p + 1e-15));
    return slope ** 2 * total(terms);
  }
  const variance = total(bare.map((share, score) => share * (score - mean(bare)) ** 2));
  if (bare.length > 2) return slope ** 2 * variance;
  const [wrong, right] = probabilities(item, theta);
  return ((item.d - item.c) * slope * variance) ** 2 / Math.max(wrong * right, 1e-15);
}

/** The categories worth a curve: of a binary item, only the upper. */
export const drawnCategories = ({ xi }) => (xi.length === 1 ? [1] : range(xi.length + 1));
