"""Hydra's launchers, sweepers and interpolation, and the summary of a sweep."""

import csv
from pathlib import Path

import pytest
import yaml

import w2v_torch as w2v
from tests.support import TOPICS, python, topical, write_lines

QUICK = ["data.path=corpus.txt", "model.dim=7", "trainer.epochs=2", "trainer.device=cpu"]


@pytest.fixture(autouse=True)
def data():
    texts, labels = topical(600)
    write_lines("corpus.txt", texts)
    rows = zip(texts, [label.replace("t1", "Rückgabe") for label in labels], strict=True)
    write_lines("rows.csv", ["text,label", *map(",".join, rows)])


def summary(folder="sweep"):
    with Path(folder, "summary.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_the_summary_is_sorted_and_names_the_winner(run):
    output = run("train", "-m", *QUICK, "optimizer.lr=0.0001,0.05,0.005", "out=sweep")
    trials = summary()
    assert [trial["keys"] for trial in trials] == [
        f"optimizer.lr={lr}" for lr in (0.05, 0.005, 0.0001)
    ]
    assert (
        f"best:  optimizer.lr=0.05, in {trials[0]['folder']}, with the lowest loss/held_out"
        in output
    )
    assert w2v.load(trials[0]["folder"]).settings["optimizer"]["lr"] == 0.05
    assert "already holds a sweep" in run("train", "-m", *QUICK, "seed=1,2", "out=sweep", status=1)


def test_losses_that_mean_different_things_do_not_rank_the_trials(run):
    write_lines("rated.tsv", [f"{a[0]}\t{b[1]}\t{int(a is b)}" for a in TOPICS for b in TOPICS])
    output = run("train", "-m", *QUICK, "model=cbow,skipgram", "data.test_path=rated.tsv")
    assert "with the highest quality/test" in output


def test_a_sweep_goes_on_after_an_invalid_trial(run):
    errors = run(
        "train", "data=toy", "-m", "model.dim=0,7", "model=cbow,lsa", "out=sweep", status=1
    )
    assert "2 of 4 trials failed" in errors
    runs = sorted(Path("sweep").glob("*/model.safetensors"))
    assert [w2v.load(path).settings["model"]["name"] for path in runs] == ["cbow", "lsa"]
    assert [trial["folder"][:7] for trial in summary()][2:] == ["failed:"] * 2


def test_optuna_seeks_the_figure_that_was_chosen_and_outlives_a_failure(run):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    keys = ["model=softmax_regression", "data.path=rows.csv", "model.max_n=0", "trainer.epochs=2"]
    keys += ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=8", "hydra.sweeper.sampler.seed=1"]
    keys += ["objective=quality/validation_accuracy", "optimizer.lr=choice(0,6,1e9)", "out=sweep"]
    assert "trials failed" in run("train", "-m", *keys, status=1)
    best = yaml.safe_load(Path("sweep/optimization_results.yaml").read_text())
    assert (list(best["best_params"].values()), best["best_value"]) == ([6], 1)
    assert len(summary()) == 8 and summary()[0]["keys"] == "optimizer.lr=6"


@pytest.mark.parametrize(
    ("plugin", "keys"),
    [
        ("joblib", "hydra/launcher=joblib hydra/sweeper=optuna hydra.sweeper.n_trials=2"),
        ("submitit", "hydra/launcher=submitit_local"),
    ],
)
def test_a_launcher_runs_the_trials_in_other_processes(plugin, keys):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    swept = "optimizer.lr=interval(0.01,0.1)" if "optuna" in keys else "optimizer.lr=0.01,0.1"
    done = python("-m", "w2v_torch", "train", "-m", *QUICK, *keys.split(), swept, "out=sweep")
    assert done.returncode == 0 and "best:" in done.stdout, done.stderr
    assert len({w2v.load(trial["folder"]).settings["optimizer"]["lr"] for trial in summary()}) == 2


def test_interpolation(run):
    run("train", *QUICK, "out=runs/d${model.dim}_s${seed}", "model.window=${model.dim}")
    assert w2v.load("runs/d7_s0").settings["model"]["window"] == 7
    run("train", "-m", *QUICK, "model.window=2,3", "out=runs/w${model.window}")
    assert w2v.load("runs/w3").settings["model"]["window"] == 3


def test_class_weights_may_name_any_label(run):
    keys = ["model=multinomial_nb", "data.path=rows.csv", "out=sweep"]
    run("train", "-m", *keys, "model.class_weight={Rückgabe:5,t0:2},{'t2': 0.5},balanced")
    weights = [
        w2v.load(trial).settings["model"]["class_weight"]
        for trial in sorted(Path("sweep").glob("[0-9]*"))
    ]
    assert weights == [{"Rückgabe": 5, "t0": 2}, {"t2": 0.5}, "balanced"]


def test_hparams_holds_the_swept_keys_and_no_list_of_columns(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams import metadata

    run("train", "-m", *QUICK, "model.window=2,3", "out=sweep")
    logged = EventAccumulator(summary()[0]["folder"]).Reload().PluginTagToContent("hparams")
    assert metadata.EXPERIMENT_TAG not in logged
    start = metadata.parse_session_start_info_plugin_data(logged[metadata.SESSION_START_INFO_TAG])
    assert set(start.hparams) == {"model", "model.window"}
