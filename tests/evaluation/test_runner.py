import json
from dataclasses import replace
from functools import partial

import pytest

from mirage import MirageError
from mirage.evaluation import ContextOverflow, Query, Reply, Solver
from mirage.evaluation.log import Header, appending, read_run
from mirage.evaluation.runner import Sample, run_samples

HEADER = Header(benchmark="toy", name="toy", settings={"seed": 0, "tasks": ("a",)}, solver={"solver": "echo"})
SAMPLES = [
    Sample(id=f"{n:02}", size=n % 3, truth=n, facts={"pair": (n, n)}, query=partial(Query, str(n), hints={"truth": n}))
    for n in range(30)
]


class Echo(Solver):
    def __init__(self, faults=None, batch_size=1):
        self.faults, self.batch_size, self.seen = faults or {}, batch_size, []

    def solve(self, query):
        self.seen.append(query)
        if fault := self.faults.get(query.prompt):
            raise fault
        return Reply(f"{query.prompt} {query.seed}", confidence=0.5)


def run(folder, solver, samples=SAMPLES, header=HEADER, **options):
    run_samples(folder, header, samples, lambda: solver, **options)
    return [replace(record, seconds=0, peak_mb=None) for record in read_run(folder).records]


def test_a_killed_run_resumes_where_it_stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "killed", Echo({"12": KeyboardInterrupt()}))
    with (tmp_path / "killed" / "records-1-of-1.jsonl").open("a") as log:
        log.write('{"id": "12", "si')
    assert run(tmp_path / "killed", second := Echo()) == run(tmp_path / "whole", Echo())
    assert len(second.seen) == 30 - 4
    assert len(run(tmp_path / "killed", None)) == 30  # a finished run loads no solver


def test_shards_and_batches_give_the_records_of_one_process(tmp_path):
    solver = Echo(batch_size=4)
    for shard in (3, 1, 2):
        records = run(tmp_path / "split", solver, shard=(shard, 3))
    assert records == run(tmp_path / "whole", Echo())
    assert len(solver.seen) == 30


def test_failures_are_recorded_by_kind_and_only_errors_are_retried(tmp_path):
    faults = {"1": ContextOverflow("long"), "2": RuntimeError("CUDA out of memory"), "3": ValueError("odd")}
    statuses = {record.truth: record.status for record in run(tmp_path, Echo(faults))}
    assert [statuses[n] for n in range(4)] == ["ok", "context_overflow", "out_of_memory", "error"]
    records = run(tmp_path, second := Echo())
    assert [query.prompt for query in second.seen] == ["3"]
    assert sum(record.status == "ok" for record in records) == 28


def test_a_failed_batch_is_asked_again_one_by_one(tmp_path):
    class Brittle(Echo):
        def solve_batch(self, queries):
            raise MemoryError

    assert {record.status for record in run(tmp_path, Brittle(batch_size=8))} == {"ok"}


def test_a_solver_that_always_fails_is_stopped(tmp_path):
    with pytest.raises(MirageError, match=r"20 errors in a row.*must define solve"):
        run(tmp_path, Solver())


def test_errors_that_recur_do_not_keep_a_run_from_its_other_questions(tmp_path):
    faults = {str(n): ValueError("refused") for n in range(30) if n % 3 < 2}  # the 20 smallest
    with pytest.raises(MirageError, match="20 errors in a row"):
        run(tmp_path, Echo(faults))
    assert sum(record.status == "ok" for record in run(tmp_path, Echo(faults))) == 10


def test_a_start_that_gave_no_reply_gives_way_to_mended_settings(tmp_path):
    mended = replace(HEADER, solver={"solver": "mended"})
    run(tmp_path, Solver(), SAMPLES[:5])
    with appending(tmp_path, (2, 2)), pytest.raises(MirageError, match="holds another run"):
        run(tmp_path, Echo(), header=mended)  # not while it is under way
    assert [record.status for record in run(tmp_path, Echo(), SAMPLES[:2], mended)] == ["ok"] * 2


def test_a_batch_with_too_few_results_is_asked_again_one_by_one(tmp_path):
    solver = Echo(batch_size=4)
    solver.solve_batch = lambda queries: ["Yes"]
    assert run(tmp_path / "short", solver) == run(tmp_path / "whole", Echo())


def test_an_image_that_is_named_twice_is_retrieved_once(tmp_path):
    solver = Solver()
    solver.solve = lambda query: Reply("Yes", retrieved=[1, 0, 1])
    [record] = run(tmp_path, solver, [replace(SAMPLES[0], query=partial(Query, "?", ["a", "b"]))])
    assert (record.retrieved, record.retrieved_files) == ([1, 0], ["b", "a"])


@pytest.mark.parametrize(
    "result",
    [None, Reply(None), Reply("", retrieved=[0]), Reply("", retrieved=["a.jpg"]), Reply("", details={(1, 2): 3})],
)
def test_a_malformed_reply_is_an_error(tmp_path, result):
    solver = Solver()
    solver.solve = lambda query: result
    assert [record.status for record in run(tmp_path, solver, SAMPLES[:1])] == ["error"]


@pytest.mark.parametrize("oracle", [False, True])
def test_only_an_oracle_gets_hints(tmp_path, oracle):
    solver = Echo()
    solver.oracle = oracle
    run(tmp_path, solver)
    assert {bool(query.hints) for query in solver.seen} == {oracle}


def test_a_folder_is_never_shared_with_other_work(tmp_path):
    folder = tmp_path / "run"
    run(folder, Echo(), SAMPLES[:5])
    with pytest.raises(MirageError, match="solver is 'echo', not 'other'"):
        run(folder, Echo(), header=replace(HEADER, solver={"solver": "other"}))
    with pytest.raises(MirageError, match="another question under the id 00"):
        run(folder, Echo(), [replace(SAMPLES[0], truth=9)])
    with pytest.raises(MirageError, match="holds other files"):
        run(tmp_path, Echo())
    with appending(folder, (1, 1)), pytest.raises(MirageError, match="Another process"):
        run(folder, Echo())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_saved_by_an_editor_resumes(tmp_path, encoding):
    run(tmp_path / "edited", Echo(), SAMPLES[:5])
    for path in (tmp_path / "edited").glob("*.json*"):
        path.write_text(path.read_text().rstrip(), encoding=encoding, newline="\r\n")
    assert run(tmp_path / "edited", Echo()) == run(tmp_path / "whole", Echo())


def test_a_newer_or_damaged_log_is_refused(tmp_path):
    run(tmp_path, Echo())
    (tmp_path / "records-1-of-1.jsonl").write_text("{}\n")
    with pytest.raises(MirageError, match=r"Line 1 of .* is damaged"):
        read_run(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(MirageError, match="newer"):
        read_run(tmp_path)
