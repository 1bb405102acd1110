import pytest

from jobs.logs import store
from jobs.logs.tracking import MOST_RUNS, with_runs_in
from tests.support.fake_backend import launched, work

WANDB = "https://wandb.ai/search/ranker/runs/91x64vpg"
RUN_ID = "0123456789abcdef" * 2


@pytest.mark.parametrize(
    ("line", "found"),
    [
        (f"wandb: 🚀 View run at {WANDB}", ("W&B", "91x64vpg", "wandb.ai")),
        (f"(worker1) wandb:  View run calm sea-3 at: {WANDB}", ("W&B", "91x64vpg", "wandb.ai")),
        ("wandb: View run at http://wb.test:8080/a/b%20c/runs/lr=1", ("W&B", "lr=1", "wb.test:8080")),
        (
            f"🏃 View run big-ant-7 at: http://10.0.0.5:5000/#/experiments/3/runs/{RUN_ID}?workspace=a",
            ("MLflow", RUN_ID, "10.0.0.5:5000"),
        ),
        (f"🏃 View run a at: https://db.test/ml/experiments/3/runs/{RUN_ID}", ("MLflow", RUN_ID, "db.test")),
        (f"Logging to https://ml.test/mlflow/#/experiments/3/runs/{RUN_ID}.", ("MLflow", RUN_ID, "ml.test")),
        ("wandb: ⭐️ View project at https://wandb.ai/search/runs/", None),
        ("View run at https://ci.test/org/repo/actions/runs/42", None),
        (f"wandb: View run at \nResuming the weights at {WANDB}", None),
        ("wandb: View run at javascript://wandb.ai/a/b/runs/c", None),
        ("wandb: View run at https://wandb.ai@other.test/a/b/runs/c", None),
        (f"wandb: View run at {WANDB}{'x' * 500}", None),
    ],
)
def test_what_announces_a_run(line, found):
    runs = with_runs_in(f"step 1\n{line}\n", [], 1)
    assert [(run["tracker"], run["id"], run["host"]) for run in runs] == ([found] if found else [])


def test_the_latest_few_are_kept_once_each():
    runs = []
    for number in range(20):
        runs = with_runs_in(f"wandb: View run at {WANDB}{number // 2}\n", runs, number)
    assert [run["found_by"] for run in runs] == list(range(20 - 2 * MOST_RUNS, 20, 2))


def test_a_run_outlasts_its_line_and_shows_only_to_readers_of_the_log(org, backend, client, monkeypatch):
    for name, characters in {"HEAD": 100, "TAIL": 100, "CHUNK": 50, "PAGE": 100}.items():
        monkeypatch.setattr(store, name, characters)
    job = launched(org.engineer)
    backend.of(job).start()
    for output in ("step\n" * 100 + f"wandb: View run at {WANDB}\n" + "step\n" * 100, "step\n"):
        backend.of(job).output += output
        work(job)
    assert "wandb" not in "".join(store.whole(job))
    for user in (org.teammate, org.finance):
        client.force_login(user)
        assert (WANDB in client.get(job.get_absolute_url()).text) is (user == org.teammate)


def test_a_secret_in_a_runs_address_is_not_kept(org, backend):
    job = launched(org.engineer, more="secrets: {KEY: abcdef123456}\n")
    backend.of(job).start()
    backend.of(job).output = f"wandb: View run at {WANDB}?apiKey=abcdef123456\n"
    work(job)
    assert (job.log.length > 0, job.log.tracked_runs) == (True, [])
