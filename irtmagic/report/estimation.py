"""How a fit was estimated and whether it converged, in plain words."""

from collections.abc import Sequence

import pandas as pd

from irtmagic.errors import listing
from irtmagic.estimation.results import LARGEST_RHAT, SMALLEST_ESS, Maximum, Sample

UNCONVERGED = "This fit has not converged, so do not rely on its numbers."


def problems(result: Maximum | Sample, items: Sequence[str]) -> list[str]:
    """What is wrong and what to do about it; nothing for a fit that converged."""
    if result.converged:
        return []
    if isinstance(result, Sample):
        cause = _sampler_problem(result)
    elif result.runaway:
        cause = (
            f"The slopes of {listing(items[j] for j in result.runaway)} are so steep that they may "
            "have no maximum: the data are too few for this model, or the items nearly repeat. Use "
            "method 'nuts', whose priors keep slopes finite, or a simpler model."
        )
    elif not result.settled:
        cause = (
            "The likelihood was still rising when the search ended, which happens when the data "
            "barely determine the model. Use method 'nuts', or a simpler model."
        )
    else:
        cause = (
            f"The finest integration over the traits is still off by {result.integration_error:.2g}"
            " in the log-likelihood. Use method 'nuts', or a simpler model."
        )
    return [f"{UNCONVERGED} {cause}"]


def prior_note(priors: Sequence[str], moved: pd.DataFrame, estimates: int) -> str:
    """Say that these `priors` move some of so many `estimates`, the furthest first in `moved`."""
    (name, (ours, default)), *_ = moved[["estimate", "default"]].iterrows()
    return (
        f"The priors on {', '.join(priors)} move {len(moved):,} of {estimates:,} estimates by more "
        f"than their uncertainty: {name} is {ours:.2f}, and about {default:.2f} under the default "
        "priors, which follow the data."
    )


def _sampler_problem(sample: Sample) -> str:
    mixing, draws, found = sample.mixing, sample.parameters.shape[1], []
    if mixing.largest_rhat > LARGEST_RHAT:
        found.append(f"the chains disagree (R-hat {mixing.largest_rhat:.3f}, above {LARGEST_RHAT})")
    if mixing.smallest_ess < SMALLEST_ESS:
        found.append(f"only {mixing.smallest_ess:.0f} draws are effective ({SMALLEST_ESS} needed)")
    if not found:
        return (
            f"{sample.divergences:,} transitions diverged, so part of the posterior was not "
            "explored. Use narrower priors or a simpler model."
        )
    return (
        f"After {draws:,} draws a chain, {' and '.join(found)}. Ask for more draws or leave their "
        "number to the sampler; if that is not enough, simplify the model or narrow the priors."
    )


def facts(result: Maximum | Sample, penalised: bool, seed: int) -> dict[str, str]:
    verdict = "Converged" if result.converged else "Not converged"
    if isinstance(result, Maximum) and result.theta is not None:
        kind = "posterior mode (MAP)" if penalised else "maximum likelihood"
        method = f"Fixed effects: {kind}, with each person's θ taken as known"
        return {"Method": method, "Convergence": verdict}
    if isinstance(result, Maximum):
        return {
            "Method": "Marginal posterior mode (MAP)"
            if penalised
            else "Marginal maximum likelihood",
            "Integration": f"{result.integration.capitalize()}; a finer rule changes the "
            f"log-likelihood by {result.integration_error:.2f}",
            "Convergence": verdict,
        }
    chains, draws, _ = result.parameters.shape
    return {
        "Method": f"NUTS, {chains} × {draws:,} draws after {result.warm_up} of warm-up, "
        f"seed {seed}",
        "Integration": f"A grid of {result.nodes:,} nodes; its error in the log-likelihood has an "
        f"SD of {result.integration_error:.2f} over the draws"
        if result.nodes
        else "None: the traits were sampled jointly with the items, which is exact",
        "Convergence": f"{verdict}: largest R-hat {result.mixing.largest_rhat:.3f}, smallest bulk "
        f"ESS {result.mixing.smallest_ess:,.0f}, {result.divergences:,} divergences",
    }
