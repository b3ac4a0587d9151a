"""How many chains to run, for how long, and which of their trees to keep."""

import math
from collections.abc import Sequence

from sumprod.errors import SumprodError
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.settings import Settings
from sumprod.nonparametric.work import sweep_work

MAX_KEPT_NODES = 2**23  # in all the draws together
MAX_DRAWS = 10**4

_MOST_CHAINS, _MOST_SWEEPS_A_CHAIN, _MOST_SWEEPS = 8, 500, 2000  # at an effort of 1
_MOST_DRAWS_A_CHAIN, _MOST_DRAWS = 25, 100
_FEWEST_SWEEPS_A_DRAW = 2
_SWEEPS_WORTH_A_CHAIN = 6  # Chains stay far apart, so another gains more than further sweeps.
_KEPT_LEAVES = 2700  # times the root of the columns. Every query visits them all.
_TALLIES_A_LEAF = 512


def _within(amount: float, least: int, greatest: float) -> int:
    return int(max(min(amount, greatest), least))


def _trees_worth_keeping(settings: Settings, chain: Chain) -> float:
    allowed = _KEPT_LEAVES * math.sqrt(settings.effort * len(chain.prior.domains))
    return allowed / (len(chain.state.leaf_rows) + chain.state.n_tallies / _TALLIES_A_LEAF)


def count_chains(settings: Settings, scout: Chain) -> int:
    """Return the number of chains, given one whose rows have been seated."""
    n_sweeps = settings.n_sweeps or max(_SWEEPS_WORTH_A_CHAIN, settings.fewest_sweeps)
    affordable = settings.budget / (scout.work + n_sweeps * sweep_work(scout.state, scout.prior))
    wanted = min(affordable, 2 * _trees_worth_keeping(settings, scout))
    most = math.ceil(_MOST_CHAINS * math.sqrt(settings.effort))
    n_chains = settings.n_chains or _within(wanted, 1, most)
    n_draws = n_chains * (settings.n_draws or 1)
    require_room(n_draws, n_draws * scout.state.bulk)
    return n_chains


def _count_sweeps(settings: Settings, chains: Sequence[Chain]) -> int:
    swept, effort = len(chains[0].trace), settings.effort
    work_left = settings.budget - sum(chain.work for chain in chains)
    affordable = swept + work_left / sum(sweep_work(chain.state, chain.prior) for chain in chains)
    most = min(_MOST_SWEEPS_A_CHAIN * math.sqrt(effort), _MOST_SWEEPS * effort / len(chains))
    fewest = (settings.burn_in or 0) + _FEWEST_SWEEPS_A_DRAW * (settings.n_draws or 1)
    return _within(affordable, max(fewest, swept), most)


def plan_draws(settings: Settings, chains: Sequence[Chain]) -> list[int]:
    """Return the sweeps after which each chain is to keep its tree, if trees stay as they are."""
    swept, n_sweeps = len(chains[0].trace), settings.n_sweeps
    if n_sweeps is None:
        n_sweeps = _count_sweeps(settings, chains)
    burn_in = settings.burn_in
    if burn_in is None:
        burn_in = min(n_sweeps // 2, n_sweeps - settings.fewest_sweeps)
    wanted = 1 / sum(1 / _trees_worth_keeping(settings, chain) for chain in chains)
    most = min(_MOST_DRAWS_A_CHAIN, _MOST_DRAWS / len(chains), n_sweeps - max(burn_in, swept - 1))
    n_draws = settings.n_draws or _within(round(wanted), 1, most)
    first = max(burn_in + (n_sweeps - burn_in) // n_draws, swept)
    last = max(n_sweeps, first + n_draws - 1)
    return [first + (last - first) * draw // max(n_draws - 1, 1) for draw in range(n_draws)]


def require_room(n_draws: int, n_nodes: int) -> None:
    if n_draws > MAX_DRAWS or n_nodes > MAX_KEPT_NODES:
        raise SumprodError(
            f"The model would keep {n_draws:,} draws with {n_nodes:,} nodes, over the limit of "
            f"{MAX_DRAWS:,} draws or {MAX_KEPT_NODES:,} nodes. Lower n_draws or n_chains."
        )
