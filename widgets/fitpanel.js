// The state of the fit, its criteria against the starting model, NUTS, and the history.
import { button, fixed, html, refill, signed } from "./dom.js";
import { currentView, setState, watch } from "./frame.js";

const METHODS = { ml: "Fitted by ML", fixed: "Fitted with fixed effects", nuts: "Sampled by NUTS" };

function difference(value) {
  const kind = value < -0.05 ? "irt-better" : value > 0.05 ? "irt-worse" : "irt-muted";
  return html("span", { class: kind }, signed(value, 1));
}

const baseline = (history) => history.find((entry) => entry.start) ?? history[0];

export function fitPanel(model) {
  const status = html("span", { class: "irt-status", role: "status" });
  const bar = html("progress", { "aria-label": "Progress" });
  const figures = html("div", { class: "irt-figures" });
  const problems = html("div", { class: "irt-problem", role: "alert" });
  const sampling = () => model.get("state").method === "nuts" && !currentView(model).fit;
  const nuts = button("", () =>
    setState(model, { method: sampling() ? model.get("setup").method : "nuts" }),
  );

  function drawStatus() {
    const { state, fit, error } = currentView(model);
    const { stage, done, steps } = model.get("progress");
    const busy = !fit && !error;
    const working = sampling() ? `NUTS: ${stage || "starting"}…` : "Fitting…";
    const text = fit ? METHODS[fit.method] : error ? "No fit" : working;
    if (status.textContent !== text) status.textContent = text;
    status.dataset.status = fit ? "fitted" : error ? "error" : state ? "busy" : "unanswered";
    bar.style.visibility = busy ? "visible" : "hidden";
    if (busy && steps) bar.value = done / steps;
    else bar.removeAttribute("value");
  }

  function drawFigures() {
    const { state, fit, error, cell } = currentView(model);
    const start = baseline(model.get("history"));
    const figure = (name) =>
      html(
        "div",
        {},
        html("small", {}, name.toUpperCase()),
        html("b", { "data-figure": name }, fit ? fixed(fit[name], 1) : "–"),
        html(
          "small",
          {},
          fit && start ? [difference(fit[name] - start[name]), " vs start"] : "\xa0",
        ),
      );
    const size = fit
      ? `Log-likelihood ${fixed(fit.log_likelihood, 1)}, ${fit.parameters} parameters`
      : "\xa0";
    refill(figures, figure("aic"), figure("bic"), html("small", {}, size));
    problems.textContent = error ?? fit?.problems.join(" ") ?? "";
    nuts.textContent = sampling() ? "Cancel" : "Run NUTS";
    nuts.ariaDisabled = Boolean(!sampling() && state && !cell) || fit?.method === "nuts";
  }

  watch(model, ["state", "view", "progress"], drawStatus);
  watch(model, ["state", "view", "history"], drawFigures);
  return html(
    "div",
    { class: "irt-fit" },
    html("div", { class: "irt-bar" }, status, model.get("setup").nuts && nuts),
    bar,
    figures,
    problems,
  );
}

export function historyPanel(model) {
  const list = html("div", { class: "irt-history", role: "group", "aria-label": "Models tried" });
  const heading = html(
    "div",
    { class: "irt-entry irt-muted" },
    ["", "Models tried", "ΔAIC", "ΔBIC"].map((text) => html("span", {}, text)),
  );
  watch(model, ["state", "view", "history"], () => {
    const history = model.get("history");
    const [start, shown] = [baseline(history), currentView(model).entry];
    const rows = history.map(({ label, aic, bic }, entry) =>
      html(
        "button",
        {
          class: "irt-entry",
          title: `Restore: ${label}`,
          "data-key": entry,
          "aria-current": entry === shown,
          onclick: () => model.send({ do: "restore", entry }),
        },
        html("span", { class: "irt-muted" }, entry + 1),
        html("span", {}, history[entry] === start ? `Start: ${label}` : label),
        difference(aic - start.aic),
        difference(bic - start.bic),
      ),
    );
    refill(list, rows.reverse());
    heading.hidden = !rows.length;
  });
  return html("div", {}, heading, list);
}
