"""One circuit a class, as an estimator."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import ClassifierMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray, IntArray
from sumprod.checks import require_number, require_whole
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError
from sumprod.estimators.arguments import generator
from sumprod.estimators.class_starts import checked_structure, class_starts
from sumprod.estimators.coding import Coding
from sumprod.estimators.families import read_parametric
from sumprod.estimators.given_structures import implied_types
from sumprod.estimators.labels import match_labels, read_labels, target_name
from sumprod.estimators.large import in_memory
from sumprod.estimators.model import Model
from sumprod.estimators.streaming import streamed
from sumprod.estimators.targets import with_counters
from sumprod.estimators.training import weighted
from sumprod.fitting.smoothing import Counts
from sumprod.queries.rows import Runner
from sumprod.semisupervised.answering import Answering
from sumprod.semisupervised.axes import plain_families, tamed
from sumprod.semisupervised.classes import log_posterior
from sumprod.semisupervised.settings import Settings
from sumprod.semisupervised.supervised import Labelled, fit_supervised
from sumprod.storage.archive import Archive
from sumprod.storage.classifiers import pack_classes, pack_labels, unpack_classes, unpack_labels
from sumprod.storage.records import typed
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


class Supervised(NamedTuple):
    """A supervised fit, and what more learning needs."""

    fitted: Fitted
    imagined: list[Counts]
    rows: Labelled  # the unlabelled ones too
    validation: Labelled


class SPNClassifier(ClassifierMixin, Model):
    """One circuit for each class, under a class prior (Trapp 2020, 3.3.2).

    Args:
        objective: "generative" for the joint likelihood, by EM, or "discriminative" for that of
            the class given the row, by Adam.
        structure: A `LearnSPN`, whose settings grow each class's tree, or a `Region` for every
            class. None is LearnSPN with a depth chosen by AIC.
        n_sums: Sums in each inner region of a region graph.
        n_leaves: Leaves in each of its atomic regions.
        leaves: "auto", "gaussian", "binomial", "poisson" or "exponential", or a dict by column.
        variance_floor: A Gaussian leaf's least variance, over its column's. None chooses for each
            column from the distances between its values.
        smoothing: Usual rows added at every leaf.
        max_iter: The most epochs.
        batch_size: Rows a step, or "all". None takes all of a small table and 4,096 of a large one.
        learning_rate: Adam's step, or a batch's share of stochastic EM's statistics. None chooses.
        tol: An epoch that gains less than this a row counts as no change.
        n_iter_no_change: Stop after so many of those in a row; fewer if an epoch has many batches.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.

    Attributes:
        classes_: The labels, sorted.
        class_prior_: Their probabilities.
        target_names_: The name of `y` in a list; "class" if it had none.
    """

    def __init__(
        self,
        objective: str = "generative",
        *,
        structure: Any = None,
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

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from the rows that have a label. Validation rows, if any, pick the best epoch."""
        X = in_memory(X, type(self).__name__)
        frame, rng = as_frame(X), generator(self.random_state)
        classes, labels = read_labels(y, len(frame))
        if len(kept := np.flatnonzero(labels >= 0)) < len(labels):
            X, labels = _safe_indexing(frame.native, kept), labels[kept]
        with self._running("Fitting") as runner:
            found = self._supervise(X, labels, classes, target_name(y), X_val, y_val, rng, runner)
        return self._take(found.fitted)

    def _settings(self) -> Settings:
        known = self.get_params(deep=False)
        return Settings(**{n: known[n] for n in Settings._fields if n in known}).checked()

    @property
    def _marker(self) -> Any:
        """The label that means none, besides a missing one."""
        return None

    def _supervise(
        self,
        X: Any,
        labels: IntArray,
        classes: np.ndarray,
        name: Name,
        X_val: Any,
        y_val: Any,
        rng: Generator,
        runner: Runner,
    ) -> Supervised:
        """Survey the columns on all the rows, and fit the labelled ones."""
        settings, floor, kinds = self._settings(), self.variance_floor, self.column_types
        structure = checked_structure(self.structure, settings.smoothing)
        widths = [require_whole(n, getattr(self, n), 1, MAX_WIDTH) for n in ("n_sums", "n_leaves")]
        floor = None if floor is None else require_number("variance_floor", floor, 1e-6, 1e3)
        if isinstance(structure, Region):
            kinds = implied_types(structure, X, kinds)
        kinds = with_counters(X, kinds)
        (coding, cells, _, _), surveyed = read_parametric(
            X, None, kinds, self.leaves, runner.workers
        )
        families, columns = plain_families(surveyed, cells, floor), coding.columns
        parts = (cells, labels), self._validation(coding, classes, X_val, y_val)
        rows, validation = (Labelled(tamed(families.domains, columns, x)[0], y) for x, y in parts)
        by_class, runner = [rows.of_class(k).cells for k in range(len(classes))], runner.share(0.5)
        starts = class_starts(
            structure, coding.schema, families, by_class, widths, settings.smoothing, rng, runner
        )
        labelled = Labelled(rows.cells[labels >= 0], labels[labels >= 0])
        found, n_iter = fit_supervised(starts, labelled, validation, settings, rng, runner)
        fitted = Fitted(coding, classes, [name], Answering(found, columns), n_iter)
        return Supervised(fitted, [imagined for _, imagined in starts], rows, validation)

    def _validation(self, coding: Coding, classes: np.ndarray, X: Any, y: Any) -> Labelled:
        if X is None and y is None:
            return Labelled(np.empty((0, coding.n_modelled)), np.empty(0, np.int64))
        if X is None or y is None:
            raise SumprodError("Give both X_val and y_val, or neither.")
        cells = coding.cells(X)
        labels, others = match_labels(y, len(cells), classes, self._marker)
        if others or not (labels >= 0).any():
            raise SumprodError(
                f"y_val has {listing(others) or 'no label'}. Give it some of the classes in y: "
                f"{listing(classes.tolist())}."
            )
        return Labelled(cells[labels >= 0], labels[labels >= 0])

    def _take(self, fitted: Fitted) -> Self:
        self._fitted, self.n_iter_ = fitted, fitted.n_iter
        self.classes_, self.target_names_ = fitted.classes, fitted.target_names
        self.class_prior_ = fitted.answering.classes.prior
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
        """Return log p(class | row), with a column for each of `classes_`."""
        return log_posterior(self.predict_joint_log_proba(X).T).T

    def predict_proba(self, X: Any) -> FloatArray:
        """Return p(class | row), with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label."""
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        labels, _ = match_labels(y, len(best), self.classes_, self._marker)
        outcomes, weights = weighted(np.c_[labels >= 0, labels == best], sample_weight, 1e-300)
        n_labelled, n_right = weights @ outcomes
        return float(n_right / n_labelled) if n_labelled else np.nan

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        outlines, arrays = pack_classes(self._fitted.answering.classes, "classes")
        labels = pack_labels(self.classes_, self.target_names_)
        return {"labels": labels, "classes": outlines, "n_iter": self.n_iter_}, arrays

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        stored = typed(dict, stored, "fit")
        classes, names = unpack_labels(stored.get("labels"))
        found = unpack_classes(
            stored.get("classes"), archive, coding.columns, len(classes), "classes"
        )
        self._take(
            Fitted(coding, classes, names, found, typed(int, stored.get("n_iter"), "n_iter"))
        )
