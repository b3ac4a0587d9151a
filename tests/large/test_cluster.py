import os
import signal

import dask
import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_array_equal

import sumprod
from sumprod import SumprodError
from sumprod.fitting import cluster_store
from tests.large.conftest import MODELS, sorted_table


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with (
        # Or the cluster would drop a killed worker that is slow to start again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as found,
    ):
        yield found


def frame_of(table):
    return dd.from_pandas(table, chunksize=777)


def test_a_dask_fit_is_the_fit_in_memory(new_model, table, scores, client):
    assert_array_equal(new_model().fit(frame_of(table)).score_samples(table[::50]), scores)


def test_a_file_is_dealt_to_the_workers(table, client, tmp_path):
    table.to_parquet(tmp_path / "rows.parquet")
    expected = MODELS["regions"]().fit(table).score(table)
    with sumprod.on_cluster(client.scheduler.address):
        assert MODELS["regions"]().fit(tmp_path / "rows.parquet").score(table) == expected


def test_gp_experts_are_spread_over_the_workers(table, client):
    X, y = table[::20].drop(columns="weight"), table["weight"][::20]
    model = sumprod.DSMGPRegressor(
        "se", expert_size=40, fine_tune=True, n_sum_children=2, random_state=0
    )
    expected = model.fit(X, y).predict(X, return_std=True)
    with sumprod.on_cluster(client), get_task_stream(client) as tasks:
        model.fit(X, y)
    assert len({task["worker"] for task in tasks.data}) == 2
    assert_array_equal(model.predict(X, return_std=True), expected)


def test_what_travels_in_a_sweep_does_not_grow_with_the_rows(client, monkeypatch):
    sent, seal, gather = [], cluster_store.sealed, cluster_store.gathered
    monkeypatch.setattr(
        cluster_store, "sealed", lambda task: sent.append(len(found := seal(task))) or found
    )
    monkeypatch.setattr(
        cluster_store, "gathered", lambda *a: sent.append(len(seal(found := gather(*a)))) or found
    )
    last_sweeps = []
    for n_rows in (4000, 40_000):
        MODELS["regions"](n_chains=1).fit(frame_of(sorted_table(n_rows)))
        last_sweeps.append(sum(sent[-2:]))
    assert last_sweeps[1] < 1.1 * last_sweeps[0] < 100_000


def test_an_address_with_no_scheduler_is_a_clear_error():
    with pytest.raises(SumprodError, match="No Dask scheduler"), sumprod.on_cluster("no://where"):
        pass


@pytest.mark.parametrize(
    ("name", "as_frame"), [("mixture", True), ("mixture", False), ("em", False)]
)
def test_a_killed_worker_changes_nothing(table, client, monkeypatch, name, as_frame):
    """A mixture has labels to lose as well as rows. EM loses every worker at once."""
    expected, fold, calls = (
        MODELS[name]().fit(table).score(table),
        cluster_store.ClusterStore.fold,
        [],
    )
    client.wait_for_workers(2)

    def fold_after_a_kill(self, *arguments):
        calls.append(None)
        if len(calls) == 3:
            (holder,) = client.who_has(self._shards[:1])[self._shards[0].key]
            for pid in client.run(os.getpid, workers=None if name == "em" else [holder]).values():
                os.kill(pid, signal.SIGKILL)
        return fold(self, *arguments)

    monkeypatch.setattr(cluster_store.ClusterStore, "fold", fold_after_a_kill)
    with sumprod.on_cluster(client):
        found = MODELS[name]().fit(frame_of(table) if as_frame else table).score(table)
    assert found == expected and len(calls) > 3
