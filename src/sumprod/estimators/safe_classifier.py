"""The safe semi-supervised classifier."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.checks import generator
from sumprod.errors import SumprodError
from sumprod.estimators.classifier import Fitted, Given, SPNClassifier
from sumprod.estimators.coding import Coding
from sumprod.estimators.labels import read_labels, row_weights, target_name
from sumprod.estimators.large import in_memory
from sumprod.semisupervised.certificate import fit_certified
from sumprod.semisupervised.objectives import OBJECTIVES
from sumprod.storage.archive import Archive
from sumprod.storage.classifiers import pack_classes, unpack_classes
from sumprod.storage.records import plain, require, typed
from sumprod.table.frames import as_frame

_TRACE = ("margin", "objective", "validation")


class _Certificate(NamedTuple):
    margin: float
    best_iter: int
    supervised_iter: int
    trace: FloatArray  # flat


class SafeSPNClassifier(SPNClassifier):
    """Learns from unlabelled rows too, and says what they gain at worst (Trapp 2020, chapter 4).

    Args:
        optimism: From 0, which maximises the worst gain over all labellings, to 1, which is EM.
        first_labels: The first soft labels: "optimistic" takes the supervised model's, and
            "dirichlet" draws them.
        unlabelled: The label that marks an unlabelled row, besides a missing one; or None.

    The other parameters are those of `SPNClassifier`, but `objective` is "generative" by default:
    only under that can unlabelled rows bring a sure gain.

    Attributes:
        supervised_: The `SPNClassifier` that was fitted to the labelled rows.
        safety_margin_: The least gain in log-likelihood over `supervised_`, in total over the
            training rows, that any labelling of the unlabelled ones gives. Under the discriminative
            objective it is of the conditional log-likelihood. It is never negative, unless there
            is optimism, or the objective is discriminative and there are validation rows.
        best_iter_: Which iterate this is; 0 if it is the supervised model.
        soft_labels_: Every training row's share in each class as this iterate was fitted. They are
            an adversary's choice, not predictions. A model file does not keep them.
        transduction_: Every training row's label, or else its predicted class. A model file does
            not keep them either.
    """

    def __init__(
        self,
        objective: str = "generative",
        *,
        optimism: float = 0.0,
        first_labels: str = "optimistic",
        unlabelled: Any = -1,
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
        super().__init__(
            objective,
            structure=structure,
            cross_validate=cross_validate,
            n_sums=n_sums,
            n_leaves=n_leaves,
            leaves=leaves,
            variance_floor=variance_floor,
            smoothing=smoothing,
            max_iter=max_iter,
            batch_size=batch_size,
            learning_rate=learning_rate,
            tol=tol,
            n_iter_no_change=n_iter_no_change,
            column_types=column_types,
            random_state=random_state,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.optimism = optimism
        self.first_labels = first_labels
        self.unlabelled = unlabelled

    @property
    def _marker(self) -> Any:
        if not isinstance(self.unlabelled, str | int | float | np.number | None):
            raise SumprodError(
                f"unlabelled must be one label or None, not {self.unlabelled!r:.60}."
            )
        return self.unlabelled

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Learn from all the rows. A row of weight w counts as w rows, in the margin too.

        Labelled validation rows, if any, pick the best iterate.
        """
        settings, rng = self._settings(), generator(self.random_state)
        X = in_memory(X, type(self).__name__)
        weights = row_weights(sample_weight, len(as_frame(X)))
        classes, labels = read_labels(y, weights, self._marker)
        given = Given(X, labels, weights, classes, target_name(y), X_val, y_val)
        with self._running("Fitting") as runner:
            supervised, imagined, rows, validation = self._supervise(given, rng, runner.share(0.3))
            start, learner = supervised.answering, OBJECTIVES[settings.objective]
            objective = learner(start.classes, imagined, settings, runner.workers)
            found = fit_certified(start, objective, rows, validation, rng, runner.share(0.7))

        self._take(supervised._replace(answering=found.answering, n_iter=max(len(found.trace), 1)))
        trace = found.trace.ravel()
        self._certify(
            supervised, _Certificate(found.margin, found.best_iter, supervised.n_iter, trace)
        )
        predicted = self.calibration_.log_posterior(found.log_joint).argmax(axis=0)
        self.soft_labels_ = found.soft_labels
        self.transduction_ = classes[np.where(labels >= 0, labels, predicted)]
        return self

    def _certify(self, supervised: Fitted, certificate: _Certificate) -> None:
        shared = {name: getattr(self, name) for name in SPNClassifier().get_params()}
        self.supervised_, self._certificate = SPNClassifier(**shared)._take(supervised), certificate
        self.safety_margin_, self.best_iter_ = certificate.margin, certificate.best_iter

    @property
    def trace_(self) -> pd.DataFrame:
        """Each iterate's margin, the same with its optimism, and its mean validation score."""
        check_is_fitted(self, "supervised_")
        trace = self._certificate.trace.reshape(-1, len(_TRACE))
        return pd.DataFrame(trace, pd.RangeIndex(1, len(trace) + 1, name="iterate"), list(_TRACE))

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        stored, arrays = super()._pack()
        outlines, more = pack_classes(self.supervised_._fitted.answering.classes, "supervised")
        stored |= {"supervised": outlines, "certificate": plain(self._certificate)}
        return stored, arrays | more

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        super()._unpack(stored, archive, coding)
        certificate: _Certificate = typed(_Certificate, stored.get("certificate"), "the margin")
        n_iterates, rest = divmod(len(certificate.trace), len(_TRACE))
        is_sane = np.isfinite(certificate.margin) and 0 <= certificate.best_iter <= n_iterates
        require(is_sane and not rest, "the margin")
        outlines = stored.get("supervised")
        start = unpack_classes(outlines, archive, coding.columns, self.calibration_, "supervised")
        supervised = self._fitted._replace(answering=start, n_iter=certificate.supervised_iter)
        self._certify(supervised, certificate)
