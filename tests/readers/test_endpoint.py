import base64
import io
import json

import pytest
from PIL import Image

from mirage import MirageError, MirageModel
from mirage.cli import main
from mirage.evaluation import ContextOverflow, Query
from tests import tiny
from tests.readers.endpoints import KEY, YES, says


@pytest.fixture(autouse=True)
def paired_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)


def test_a_request_holds_the_images_the_prompts_and_the_schema(server, photos):
    query = Query(
        "Where?", [str(photos / "0.png"), tiny.picture(1)], system="Be brief.", choices=["a", "b"], json_key="answer"
    )
    reply = server.solver(options={"temperature": None, "top_k": 20}).solve(query)
    assert (reply.text, reply.details) == ("Yes", {"truncated": True, "reasoning": "hm", "constrained": False})
    [(path, authorization, body)] = server.requests
    assert (path, authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert set(body) == {"model", "messages", "max_tokens", "top_k", "response_format"}
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert [part["type"] for part in body["messages"][1]["content"]] == ["image_url", "image_url", "text"]
    assert body["response_format"]["json_schema"]["schema"]["properties"]["answer"]["enum"] == ["a", "b"]


def test_rate_limits_and_server_errors_are_retried_up_to_a_limit(server):
    server.script = [(429, {}), (503, {})]
    assert server.solver(retries=2).solve(Query("?")).text == "Yes"
    server.script = [(429, {})] * 3
    with pytest.raises(MirageError, match="429"):
        server.solver(retries=2).solve(Query("?"))
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("response", "error", "message"),
    [
        ((401, {"error": {"message": f"Incorrect key: {KEY}"}}), MirageError, r"Incorrect key: \[key\]"),
        ((400, {"error": {"code": "context_length_exceeded"}}), ContextOverflow, "400"),
        ((413, {}), ContextOverflow, "413"),
        ((400, {"detail": "The prompt has 9001 tokens, but the model takes at most 8192"}), ContextOverflow, "9001"),
        ((400, {"detail": "No such adapter"}), MirageError, "No such adapter"),
        ((200, {"error": {"message": "The context length is 8192"}}), ContextOverflow, "8192"),
        ((200, {"hello": 1}), MirageError, "not a chat completion"),
        ((None, None), MirageError, "Timeout"),
    ],
)
def test_failures_are_told_apart_and_never_quote_the_key(server, response, error, message):
    server.script = [response]
    with pytest.raises(error, match=message):
        server.solver(retries=0, timeout=0.1 if response[0] is None else 60).solve(Query("?"))


@pytest.mark.parametrize(
    ("message", "gone", "new"),
    [
        ("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.", "max_tokens", {"max_completion_tokens"}),
        ("Unsupported value: 'temperature' does not support 0.5 with this model.", "temperature", set()),
        ('Invalid JSON payload received. Unknown name "seed": Cannot find field.', "seed", set()),
    ],
)
def test_a_setting_that_the_server_rejects_is_not_sent_again(server, message, gone, new):
    server.script, solver = [(400, {"error": {"message": message}})], server.solver()
    replies = [solver.solve(Query("?", temperature=0.5)) for _ in range(2)]
    first, *later = (set(body) for *_, body in server.requests)
    assert later == [first - {gone} | new] * 2
    assert [reply.details["rejected_settings"] for reply in replies] == [[gone]] * 2


def test_the_callers_own_setting_is_not_dropped(server):
    server.script = [(400, {"error": {"message": "Unsupported value: 'temperature'"}})]
    with pytest.raises(MirageError, match="temperature"):
        server.solver(options={"temperature": 0.2}).solve(Query("?"))


def test_a_request_too_large_for_the_rate_limit_is_not_retried(server):
    server.script = [(429, {"error": {"message": "Request too large for m on tokens per min (TPM): Limit 30000"}})]
    with pytest.raises(ContextOverflow, match="Limit 30000"):
        server.solver(retries=3).solve(Query("?"))
    assert len(server.requests) == 1


@pytest.mark.parametrize("content", [None, "", "\n"])
def test_a_reply_spent_on_reasoning_names_the_flag(server, content):
    server.script = [(200, {"choices": [{"message": {"content": content}, "finish_reason": "length"}]})]
    with pytest.raises(MirageError, match="--max-new-tokens"):
        server.solver().solve(Query("?"))


def test_one_failure_spares_the_rest_of_a_batch(server):
    server.script = [(400, {})]
    results = server.solver().solve_batch([Query("?")] * 3)
    assert (sum(isinstance(result, Exception) for result in results), len(server.requests)) == (1, 3)


@pytest.fixture
def served(server, tiny_folder):
    return MirageModel.from_pretrained(tiny_folder, device="cpu", vlm=f"{server.url}#big/model:7b")


def test_an_endpoint_is_sent_only_the_images_that_are_cited(server, served, photos):
    served.search(photos, "cat")
    assert served.answer(photos, "How many photos show a dog?").plan
    assert not server.requests
    server.script = [says("It is asleep.")]
    answer = served.answer(photos, "What is the dog doing?", strategy="all", k=2)
    ((_, _, body),) = server.requests
    *images, words = body["messages"][0]["content"]
    sent = [Image.open(io.BytesIO(base64.b64decode(one["image_url"]["url"].split(",")[1]))) for one in images]
    cited = [Image.open(path) for path in sorted(match.path for match in answer.evidence)]
    assert [one.tobytes() for one in sent] == [one.tobytes() for one in cited]
    assert (answer.text, body["model"], words["text"]) == ("It is asleep.", "big/model:7b", "What is the dog doing?")


def test_an_endpoint_that_takes_fewer_images_is_given_the_best(server, served, photos):
    server.script = [(400, {"error": {"message": "At most 1 image(s) may be provided"}})] * 2 + [says("Yes, it is.")]
    answer = served.answer(photos, "Is the dog asleep?", strategy="all")
    assert [len(body["messages"][0]["content"]) - 1 for *_, body in server.requests] == [6, 3, 1]
    assert (answer.text, answer.confidence, len(answer.evidence)) == ("Yes.", None, 1)
    assert "Only 1 of 6" in answer.notes[0]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((400, {"error": {"message": "image input is not supported"}}), r"(?s)not supported.*takes images"),
        ((401, {"error": {"message": f"bad key {KEY}"}}), r"(?s)refused the request.*\[key\].*OPENAI_API_KEY"),
        ((200, {"hello": 1}), "not a chat completion"),
    ],
)
def test_an_endpoint_that_cannot_answer_says_why(server, served, photos, reply, message):
    server.script = [reply]
    with pytest.raises(MirageError, match=message):
        served.answer(photos, "What is this?")


def test_an_endpoint_that_is_down_is_named(server, tiny_folder, photos, capsys):
    command = ["ask", str(photos), "What is this?", "--model", str(tiny_folder), "--vlm", f"{server.url}#m"]
    assert (main(command), capsys.readouterr().out.splitlines()[0]) == (0, "Yes")
    server.shutdown()
    server.server_close()
    assert main(command) == 1
    assert f"Cannot reach {server.url}" in capsys.readouterr().err


@pytest.mark.parametrize(("tail", "message"), [("", "model's name"), ("?key=1#m", "no password or query")])
def test_an_endpoint_is_checked_when_it_is_named(server, tiny_folder, tail, message):
    with pytest.raises(MirageError, match=message):
        MirageModel.from_pretrained(tiny_folder, vlm=server.url + tail)


def test_images_that_ollama_drops_in_silence_are_an_overflow(server):
    def counted(tokens):
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        return 200, YES[1] | {"system_fingerprint": "fp_ollama", "usage": usage}

    solver, query = server.solver(), Query("Where?", [tiny.picture(seed) for seed in range(5)])
    server.script = [counted(1300), counted(10), counted(266), counted(1040)]
    assert solver.solve(query).text == "Yes"
    with pytest.raises(ContextOverflow, match="num_ctx"):
        solver.solve(query)


@pytest.mark.parametrize(("reply", "held"), [('{"answer": "Kitchen"}', True), ("The kitchen.", False)])
def test_a_run_records_whether_the_server_kept_to_the_schema(server, tmp_path, capsys, reply, held):
    line = f"eval mmred --lengths 1 --tasks first_app --solver endpoint --url {server.url} --model m --out {tmp_path}/r"
    for count in (2, 3):  # the second goes on with the first
        server.script = [says(reply)] * 2
        assert main([*line.split(), "--per-task", str(count)]) == 0
        assert json.loads((tmp_path / "r/run.json").read_text())["settings"]["constrained"] is held
        assert ("schema ignored" not in capsys.readouterr().out) is held
    assert len(server.requests) == 3


@pytest.mark.parametrize("text", ['{ "ans', '{"answer": "Kitc'])
def test_a_reply_that_was_cut_short_may_still_have_kept_to_the_schema(server, text):
    server.script = [(200, {"choices": [{"message": {"content": text}, "finish_reason": "length"}]})]
    assert server.solver().solve(Query("?", choices=["Kitchen"], json_key="answer")).details == {"truncated": True}
