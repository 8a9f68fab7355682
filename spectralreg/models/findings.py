"""The theoretical properties of a spectral filter, as sentences for the report."""

import numpy as np

from spectralreg.analysis.continuity import assumptions, continuity
from spectralreg.analysis.cutoff import is_asymptotic
from spectralreg.analysis.range import range_condition
from spectralreg.models.filtered import FilterModel
from spectralreg.theory.families.supervised import Supervised
from spectralreg.theory.risk import reconstructed_power, risk
from spectralreg.theory.spectra import Spectra


def describe_spectral_model(model: FilterModel) -> dict[str, str]:
    spectra, data_spectra, g = model.spectra, model.data_spectra, model.filter
    resolved = np.sum(np.asarray(data_spectra.singular_values * g) > 0.5)
    findings = {
        "Resolution": f"{resolved:,} of {spectra.modes:,} modes keep over half their amplitude."
    }
    if (error := risk(abs(g), data_spectra)).total > 0:
        null_fraction = spectra.null_power / error.total
        noise_fraction = error.variance / error.total
        findings["Error"] = (
            f"Of the expected squared error, {noise_fraction:.0%} is propagated noise, "
            f"{max(1 - noise_fraction - null_fraction, 0):.0%} is detail that the filter removes, "
            f"and {null_fraction:.0%} lies in the null space of the operator."
        )
    fraction = np.mean(np.asarray(reconstructed_power(g, data_spectra) < 0.5 * spectra.power))
    findings["Oversmoothing"] = (
        f"In {fraction:.0%} of the modes, reconstructions have under half the images' power."
    )
    findings["Stability"] = (
        f"A change of norm 1 in the data changes the image by at most {abs(g).max():.3g}. "
    ) + _select_verdict_text(
        continuity(Supervised(), spectra).verdict,
        "The supervised filter would stay bounded on finer grids.",
        "On finer grids the supervised filter would grow without bound.",
        "These modes do not determine whether it would stay bounded on finer grids.",
    )
    in_range = range_condition(g, np.sqrt(spectra.power), null_power=spectra.null_power)
    findings["Range condition"] = _select_verdict_text(
        in_range.verdict if is_asymptotic(spectra) or not in_range.reachable else "undecided",
        "As far as these modes show, a typical training image is a possible reconstruction.",
        "A typical training image is not a possible reconstruction: it is rougher than any output "
        "of the model, or has a component in the null space.",
        "These modes do not determine whether a training image is a possible reconstruction.",
    )
    return findings | {"Convergence": _describe_convergence(spectra)}


def _describe_convergence(spectra: Spectra) -> str:
    hypotheses = assumptions(spectra)
    violations = {
        "some modes are zero in every training image": not hypotheses.positive_power,
        "the images' power decays too slowly": hypotheses.finite_energy.sign < 0,
        "the noise decays faster than the images' power": hypotheses.noise_dominates.sign < 0,
    }
    reasons = " and ".join(text for text, is_present in violations.items() if is_present)
    return _select_verdict_text(
        hypotheses.verdict,
        "The theorem's hypotheses hold: retrained for decreasing noise, the supervised filter "
        "recovers everything outside the null space, on any grid.",
        f"The theorem does not apply, because {reasons}.",
        "These modes do not determine whether the error vanishes with the noise on every grid: "
        + (
            "their tails are too short or too irregular."
            if is_asymptotic(spectra)
            else "the filter cuts off among the last of them, or later."
        ),
    )


def _select_verdict_text(verdict: object, holds: str, fails: str, undecided: str) -> str:
    return {"holds": holds, "fails": fails, "undecided": undecided}[str(verdict)]
