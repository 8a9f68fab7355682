import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg import plotting


def test_labels_are_not_parsed_as_math():
    ax, labels = Figure().subplots(), [r"$\broken{$", "_underscore"]
    assert plotting.plot_filters([1, 0.5], dict.fromkeys(labels, (1, 2)), ax=ax) is ax
    plotting.plot_image(np.ones(3), labels[0], ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [*labels, "1/σ"]


def test_plot_picard_draws_expected_values_on_new_axes():
    ax = plotting.plot_picard(sr.diagonal([0.5, 2]), [-3, 4])
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], [[2, 0.5], [4, 3], [2, 6]])
    pyplot.close(ax.figure)


def test_binning_preserves_mean():
    ax = plotting.plot_modes({"": np.tile([0, 2], 50_000)}, bins=20, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_ydata()[-5:], 1, atol=1e-3)


def test_logarithmic_rate_is_labeled_and_drawn():
    n = np.arange(1.0, 513)
    spectra = sr.Spectra(np.exp(-0.2 * n), n**-2, np.ones(512))
    result = sr.convergence(sr.Supervised(), spectra, [1e-4, 1e-8])
    markers, line = plotting.plot_convergence({"heat": result}, ax=Figure().subplots()).lines
    assert markers.get_label().startswith("heat: logarithmic (1.0")
    np.testing.assert_allclose(np.divide(*line.get_ydata()), 2 ** float(result.logarithmic_rate))
