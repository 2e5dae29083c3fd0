from eval.counting import question_about, score, summarise
from mirage import Answer
from mirage.answering.inference.scan import scan
from mirage.plans import Count, Shows
from tests.answering.inference.tables import certain


def test_the_measure_reads_the_scans_value_and_interval():
    outcome = scan(Count(Shows("dog")), certain([{"dog"}] * 1200 + [set()]))
    answer = Answer(question=question_about("dog"), text="", found=True, value=outcome.value, interval=outcome.interval)
    unscanned = Answer(question=question_about("apple"), text="Many.", found=True)
    rows = [score(answer, 1200), score(answer, 1000), score(unscanned, 5)]
    assert [(row["range"], row["error"], row["held"]) for row in rows] == [
        ([1200, 1200], 0, True),
        ([1200, 1200], 0.2, False),
        (None, 1, False),
    ]
    summary = summarise(rows)
    assert (summary["median_error"], summary["with_a_range"], summary["range_held"]) == (0.2, 2, 1)
