"""One circuit a class, as an estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import ClassifierMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray, IntArray
from sumprod.checks import generator, require_number, require_whole
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError
from sumprod.estimators.class_columns import read_columns
from sumprod.estimators.class_starts import checked_structures, starters
from sumprod.estimators.coding import Coding
from sumprod.estimators.given_structures import implied_types
from sumprod.estimators.labels import match_labels, read_labels, row_weights, target_name
from sumprod.estimators.large import in_memory
from sumprod.estimators.model import Model
from sumprod.estimators.streaming import streamed
from sumprod.estimators.training import checked_weights
from sumprod.fitting.smoothing import Counts
from sumprod.queries.rows import Runner
from sumprod.semisupervised.answering import Answering
from sumprod.semisupervised.axes import without_strange
from sumprod.semisupervised.classes import Labelled, unweighted
from sumprod.semisupervised.selection import fit_selected
from sumprod.semisupervised.settings import Settings
from sumprod.storage.archive import Archive
from sumprod.storage.classifiers import (
    pack_classes,
    pack_labels,
    unpack_calibration,
    unpack_classes,
    unpack_labels,
)
from sumprod.storage.records import plain, typed
from sumprod.table.frames import as_frame
from sumprod.table.schema import Name, listing
from sumprod.table.stream import is_path
from sumprod.toolkit.regions import MAX_WIDTH, Region


class Fitted(NamedTuple):
    coding: Coding
    classes: np.ndarray
    target_names: list[Name]
    answering: Answering
    n_iter: int


class Given(NamedTuple):
    """The arguments of `fit`, with the labels read."""

    X: Any
    labels: IntArray
    weights: FloatArray
    classes: np.ndarray
    target_name: Name
    X_val: Any
    y_val: Any


class Supervised(NamedTuple):
    """A supervised fit, and what more learning needs."""

    fitted: Fitted
    imagined: Sequence[Counts]
    rows: Labelled  # the unlabelled ones too
    validation: Labelled


class SPNClassifier(ClassifierMixin, Model):
    """One circuit for each class, under a class prior (Trapp 2020, 3.3.2).

    Args:
        objective: "discriminative" for the likelihood of the class given the row, by Adam, or
            "generative" for that of both, by EM.
        structure: A `LearnSPN`, whose settings grow each class's tree, or a `Region` for every
            class. None is LearnSPN with a depth of 0, 2, or what AIC chooses.
        cross_validate: Whether held-out rows choose among those depths, stop Adam and calibrate
            the probabilities. With under 100 labelled rows, the depth is AIC's and probabilities
            are softened by a fixed rule. With False, it is AIC's and they are the circuits' own.
        n_sums: Sums in each inner region of a region graph.
        n_leaves: Leaves in each of its atomic regions.
        leaves: "auto", "gaussian", "binomial", "poisson" or "exponential", or a dict by column.
        variance_floor: A Gaussian leaf's least variance, over its column's. None chooses for each
            column from the distances between its values.
        smoothing: Usual rows added at every leaf.
        max_iter: The most epochs.
        batch_size: Rows a step, or "all". None takes all of a small table, else 512 to 4,096.
        learning_rate: Adam's step, or a batch's share of stochastic EM's statistics. None chooses.
        tol: Stop when the last epochs together have gained less than this a row.
        n_iter_no_change: How many epochs that is; as few as 3 for EM, or with many batches.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.

    Attributes:
        classes_: The labels, sorted.
        class_prior_: Their probabilities.
        calibration_: The temperature, bend and offsets that turn log p(row, class) into odds.
        target_names_: The name of `y` in a list; "class" if it had none.
    """

    def __init__(
        self,
        objective: str = "discriminative",
        *,
        structure: Any = None,
        cross_validate: bool = True,
        n_sums: int = 4,
        n_leaves: int = 4,
        leaves: Any = "auto",
        variance_floor: float | None = None,
        smoothing: float = 0.5,
        max_iter: int = 100,
        batch_size: int | str | None = None,
        learning_rate: float | None = None,
        tol: float = 1e-3,
        n_iter_no_change: int = 8,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.objective = objective
        self.structure = structure
        self.cross_validate = cross_validate
        self.n_sums = n_sums
        self.n_leaves = n_leaves
        self.leaves = leaves
        self.variance_floor = variance_floor
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Learn from the rows that have a label. A row of weight w counts as w rows.

        Validation rows, if any, pick the best epoch.
        """
        rng, X = generator(self.random_state), in_memory(X, type(self).__name__)
        frame = as_frame(X)
        weights = row_weights(sample_weight, len(frame))
        classes, labels = read_labels(y, weights)
        if len(kept := np.flatnonzero(labels >= 0)) < len(labels):
            X, labels, weights = _safe_indexing(frame.native, kept), labels[kept], weights[kept]
        given = Given(X, labels, weights, classes, target_name(y), X_val, y_val)
        with self._running("Fitting") as runner:
            return self._take(self._supervise(given, rng, runner).fitted)

    def _settings(self) -> Settings:
        known = self.get_params(deep=False)
        return Settings(**{n: known[n] for n in Settings._fields if n in known}).checked()

    @property
    def _marker(self) -> Any:
        """The label that means none, besides a missing one."""
        return None

    def _supervise(self, given: Given, rng: Generator, runner: Runner) -> Supervised:
        """Survey the columns on all the rows, and fit the labelled ones."""
        settings = self._settings()
        structures = checked_structures(self.structure, settings.smoothing)
        n_sums = require_whole("n_sums", self.n_sums, 1, MAX_WIDTH)
        n_leaves = require_whole("n_leaves", self.n_leaves, 1, MAX_WIDTH)
        floor, kinds = self.variance_floor, self.column_types
        floor = None if floor is None else require_number("variance_floor", floor, 1e-6, 1e3)
        if isinstance(self.structure, Region):
            kinds = implied_types(self.structure, given.X, kinds)
        coding, families, cells = read_columns(
            given.X, given.weights, kinds, self.leaves, floor, runner.workers
        )
        rows, validation = (
            part._replace(cells=without_strange(families.domains, coding.columns, part.cells)[0])
            for part in (
                Labelled(cells, given.labels, given.weights),
                self._validation(coding, given),
            )
        )
        choices = starters(
            structures, coding.schema, families, n_sums, n_leaves, settings.smoothing
        )
        labelled = rows.take((rows.labels >= 0) & (rows.weights > 0))
        fit = fit_selected(choices, labelled, validation, settings, rng, runner)
        answering = Answering(fit.classes, coding.columns)
        fitted = Fitted(coding, given.classes, [given.target_name], answering, max(fit.n_epochs, 1))
        return Supervised(fitted, fit.imagined, rows, validation)

    def _validation(self, coding: Coding, given: Given) -> Labelled:
        X, y, classes = given.X_val, given.y_val, given.classes
        if X is None and y is None:
            return unweighted(np.empty((0, coding.n_modelled)), np.empty(0, np.int64))
        if X is None or y is None:
            raise SumprodError("Give both X_val and y_val, or neither.")
        cells = coding.cells(X)
        labels, others = match_labels(y, len(cells), classes, self._marker)
        if others or not (labels >= 0).any():
            raise SumprodError(
                f"y_val has {listing(others) or 'no label'}. Give it some of the classes in y: "
                f"{listing(classes.tolist())}."
            )
        return unweighted(cells, labels).take(labels >= 0)

    def _take(self, fitted: Fitted) -> Self:
        self._fitted, self.n_iter_ = fitted, fitted.n_iter
        self.classes_, self.target_names_ = fitted.classes, fitted.target_names
        self.class_prior_ = fitted.answering.classes.prior
        self.calibration_ = fitted.answering.classes.calibration
        self._adopt_coding(fitted.coding)
        return self

    @property
    def circuits_(self) -> tuple[Circuit, ...]:
        """Each class's circuit, over the columns in `schema_.modelled`."""
        check_is_fitted(self, "classes_")
        return tuple(replace(own, schema=self.schema_) for own in self._fitted.answering.circuits)

    def predict_joint_log_proba(self, X: Any) -> FloatArray:
        """Return log p(row, class) as (n_rows, n_classes), with missing cells summed out."""
        if is_path(X):
            return streamed(self, X, type(self).predict_joint_log_proba)
        cells = self._coding.cells(X)
        with self._running("Predicting") as runner:
            return self._fitted.answering.log_joint(cells, runner).T

    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the calibrated log p(class | row), with a column for each of `classes_`."""
        log_joint = self.predict_joint_log_proba(X)
        return self.calibration_.log_posterior(log_joint.T).T

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the calibrated p(class | row), with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label."""
        best = self.predict_log_proba(X).argmax(axis=1)
        labels, _ = match_labels(y, len(best), self.classes_, self._marker)
        weights = 1.0 * (labels >= 0)
        if sample_weight is not None:
            weights *= checked_weights(sample_weight, len(best))
        return float(np.average(labels == best, weights=weights)) if weights.any() else np.nan

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        classes = self._fitted.answering.classes
        outlines, arrays = pack_classes(classes, "classes")
        stored = {
            "labels": pack_labels(self.classes_, self.target_names_),
            "calibration": plain(classes.calibration),
            "classes": outlines,
            "n_iter": self.n_iter_,
        }
        return stored, arrays

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        stored = typed(dict, stored, "fit")
        classes, names = unpack_labels(stored.get("labels"))
        calibration = unpack_calibration(stored.get("calibration"), len(classes))
        found = unpack_classes(
            stored.get("classes"), archive, coding.columns, calibration, "classes"
        )
        n_iter = typed(int, stored.get("n_iter"), "n_iter")
        self._take(Fitted(coding, classes, names, found, n_iter))
