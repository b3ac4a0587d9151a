"""The safe semi-supervised classifier."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.estimators.arguments import generator
from sumprod.estimators.classifier import Fitted, SPNClassifier
from sumprod.estimators.coding import Coding
from sumprod.estimators.labels import read_labels, target_name
from sumprod.estimators.large import in_memory
from sumprod.semisupervised.answering import Answering
from sumprod.semisupervised.classes import new_sample
from sumprod.semisupervised.objectives import OBJECTIVES
from sumprod.semisupervised.safe import fit_safe, margin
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
        init: The first soft labels: "optimistic" takes the supervised model's, and "dirichlet"
            draws them.
        unlabelled: The label that marks an unlabelled row, besides a missing one; or None.

    The other parameters are those of `SPNClassifier`.

    Attributes:
        supervised_: The `SPNClassifier` that was fitted to the labelled rows.
        safety_margin_: The least gain in log-likelihood over `supervised_`, in total over the
            training rows, that any labelling of the unlabelled ones gives. Under the discriminative
            objective it is of the conditional log-likelihood. It is never negative, unless there
            is optimism, or the objective is discriminative and there are validation rows.
        best_iter_: Which iterate this is; 0 if it is the supervised model.
        soft_labels_: Every training row's share in each class as this iterate was fitted. They are
            an adversary's choice, not predictions. A model file does not keep them.
        transduction_: Every training row's label, or else its predicted class. Nor these.
    """

    def __init__(
        self,
        objective: str = "generative",
        *,
        optimism: float = 0.0,
        init: str = "optimistic",
        unlabelled: Any = -1,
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
        super().__init__(
            objective,
            structure=structure,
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
        self.init = init
        self.unlabelled = unlabelled

    @property
    def _marker(self) -> Any:
        if not isinstance(self.unlabelled, str | int | float | np.number | None):
            raise SumprodError(
                f"unlabelled must be one label or None, not {self.unlabelled!r:.60}."
            )
        return self.unlabelled

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from all the rows. Labelled validation rows, if any, pick the best iterate."""
        settings, rng = self._settings(), generator(self.random_state)
        X = in_memory(X, type(self).__name__)
        classes, labels = read_labels(y, len(as_frame(X)), self._marker)
        with self._running("Fitting") as runner:
            supervised, imagined, rows, validation = self._supervise(
                X, labels, classes, target_name(y), X_val, y_val, rng, runner.share(0.2)
            )
            start, quiet = supervised.answering, runner.share(0)
            families = start.families
            objective = OBJECTIVES[settings.objective](
                start.classes, imagined, settings, runner.workers
            )
            sample, held_out = new_sample(families, *rows, rng), validation.sample(families, rng)
            search = fit_safe(objective, sample, held_out, rng, runner.share(0.8))

            # The certificate is made anew, by the very code that will answer queries.
            best, columns = search.best, supervised.coding.columns
            final = Answering(best.classes, columns) if best.number else start
            before = start.log_joint(rows.cells, quiet)
            after = final.log_joint(rows.cells, quiet) if best.number else before
        worst = margin(objective.terms(after) - objective.terms(before), labels)
        if search.promises and worst < 0:
            best, final, after, worst = search.supervised, start, before, 0.0

        self._take(supervised._replace(answering=final, n_iter=max(len(search.trace), 1)))
        trace = search.trace.ravel()
        self._certify(supervised, _Certificate(worst, best.number, supervised.n_iter, trace))
        self.soft_labels_ = best.targets[:, np.argsort(sample.source)].T
        self.transduction_ = classes[np.where(labels >= 0, labels, after.argmax(axis=0))]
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
        return stored | {
            "supervised": outlines,
            "certificate": plain(self._certificate),
        }, arrays | more

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        super()._unpack(stored, archive, coding)
        certificate: _Certificate = typed(_Certificate, stored.get("certificate"), "the margin")
        n_iterates, rest = divmod(len(certificate.trace), len(_TRACE))
        is_sane = np.isfinite(certificate.margin) and 0 <= certificate.best_iter <= n_iterates
        require(is_sane and not rest, "the margin")
        sizes = coding.columns, len(self.classes_)
        start = unpack_classes(stored.get("supervised"), archive, *sizes, "supervised")
        supervised = self._fitted._replace(answering=start, n_iter=certificate.supervised_iter)
        self._certify(supervised, certificate)
