"""What a user may set of a fit. None leaves a setting to be chosen from the table."""

from typing import Any, NamedTuple

from sumprod.checks import require_choice, require_number, require_whole
from sumprod.errors import SumprodError
from sumprod.gp.covariance import KERNELS

WEIGHTINGS = ("stacked", "precision", "uniform", "posterior")
MAX_EXPERT_SIZE = 10_000
MAX_SLOTS = 4096  # experts that share a row
MAX_MEMBERSHIPS = 2**27  # pairs of a site and an expert that has it
MAX_NODES = 2**22
_COUNTS = {
    "n_sum_children": (1, 256),
    "n_product_children": (2, 1024),
    "expert_size": (1, MAX_EXPERT_SIZE),
    "depth": (1, 8),
}


class Settings(NamedTuple):
    kernel: Any
    effort: float
    n_sum_children: int | None
    n_product_children: int
    expert_size: int | None
    depth: int
    weights: str
    local_scale: bool
    fine_tune: bool
    derive_inputs: bool
    cache_size: float

    @property
    def kernels(self) -> list[int]:
        """The candidates, as places in KERNELS."""
        if isinstance(self.kernel, str):
            return [k for k, name in enumerate(KERNELS) if self.kernel in (name, "auto")]
        return sorted({KERNELS.index(name) for name in self.kernel})

    def checked(self) -> "Settings":
        is_list = isinstance(self.kernel, list | tuple) and self.kernel
        for name in self.kernel if is_list else [self.kernel]:
            require_choice("kernel", name, KERNELS if is_list else ("auto", *KERNELS))
        require_choice("weights", self.weights, WEIGHTINGS)
        for name in ("local_scale", "fine_tune", "derive_inputs"):
            require_choice(name, getattr(self, name), (True, False))
        require_number("effort", self.effort, 1e-3, 1e3)
        require_number("cache_size", self.cache_size, 0, 1e9)
        counts: dict[str, Any] = {}
        for name, limits in _COUNTS.items():
            value = getattr(self, name)
            if value is not None or name in ("n_product_children", "depth"):
                require_whole(name, value, *limits)
                counts[name] = int(value)  # A narrow NumPy integer would overflow in a power.
        return self._replace(
            local_scale=bool(self.local_scale), derive_inputs=bool(self.derive_inputs), **counts
        )


def require_room(n_sites: int, n_slots: int, n_experts: float) -> None:
    """Refuse a structure that would not fit in memory, before it is built."""
    if n_slots > MAX_SLOTS or n_sites * n_slots > MAX_MEMBERSHIPS or n_experts > MAX_NODES / 8:
        raise SumprodError(
            f"Each of {n_sites:,} rows would be in {n_slots:,} experts, which makes too large a "
            "model. Lower depth or n_sum_children, or raise expert_size."
        )
