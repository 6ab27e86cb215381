import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
import yaml

import w2v_torch as w2v
from tests.support import ENVIRONMENT, LECTURE, ROOT, TOPICS, python, topical, write_lines
from tests.teachers import build_teacher
from w2v_torch.cli.main import main
from w2v_torch.cli.parsers import build_parsers
from w2v_torch.config.choices import choices
from w2v_torch.families.settings import all_keys

COUNTRIES = """britain germany italy spain russia belgium netherlands austria prussia japan portugal
sardinia naples denmark sweden norway"""


def test_with_no_arguments_it_learns_from_the_speeches(run):
    folder = re.search(r"saved: (.*)", run("train"))[1]
    countries = set(COUNTRIES.split())
    assert len(countries & set(run("neighbors", folder, "France").split())) >= 5
    assert "liberty" in run("neighbors", folder, "freedom")
    assert json.loads(run("evaluate", folder, "--json"))["wordsim353.tsv"]["spearman"] > 0.3


def test_help_and_the_reference_cover_every_key_verb_and_name():
    text = build_parsers()[""].format_help()
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert all(f"{key}=" in text for key in all_keys())
    options = [
        name
        for parser in build_parsers().values()
        for name in re.findall(r"--[a-z-]+", parser.format_usage())
    ]
    names = [*all_keys(), *choices("model"), *build_parsers(), *options, *w2v.__all__]
    assert [name for name in names if name not in reference] == []


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("model.dimm=3", "'model.dimm'; did you mean 'model.dim'"),
        ("+model.dimm=3", "model.dimm"),
        ("model.dim=0", "model.dim"),
        ("model.dim=1.5", "model.dim"),
        ("model.dim=(", "model.dim"),
        ("model.dim=3,4", "-m"),
        ("trainer.threads=-1", "trainer.threads"),
        ("optimizer.lr=nan", "optimizer.lr"),
        ("model=skipgarm", "skipgram"),
        ("model=lsa model.negatives=3", "does not apply"),
        ("model=lsa optimizer=adam", "does not apply"),
        ("optimizer=lbfgs", "takes sgd"),
        ("data.encoding=klingon", "data.encoding"),
        ("data.path=missing.txt", "missing.txt"),
        ("data.path=empty.txt", "no words"),
        ("model=softmax_regression data.path=empty.txt", "rows"),
        ("model=cooccurrence model.weighting=counts model.shift=2", "without model.weighting=ppmi"),
        ("model=ppmi_svd model.weighting=presence model.noise_exponent=1", "does not apply"),
        ("model=fasttext model.max_n=0 model.buckets=9", "with model.max_n=0"),
        ("model=multinomial_nb model.min_n=3", "with model.max_n=0"),
        ("model=lsa trainer.checkpoint_seconds=1", "only counts"),
        ("data=toy data.path=empty.txt", "give one of them"),
        ("data=toy data.text_column=body", "does not apply"),
        ("+optimizer.momentun=0.9", "did you mean 'momentum'"),
        ("model._target_=no.Such", "cannot be imported"),
        ("hydra/launcher=nowhere", "hydra/launcher/nowhere"),
        ("corpus.txt", "data.path=corpus.txt"),
        ("model.dim = 5", "no space"),
        ("--epochs 3", "trainer.epochs=3"),
        ("data.label_column=team", "model=softmax_regression"),
        pytest.param(
            "trainer.device=cuda",
            "no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has one"),
        ),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(run, arguments, named):
    Path("empty.txt").touch()
    [line] = run("train", *arguments.split(), status=1).splitlines()
    assert named in line
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    "name", ["ä (1).txt", "a,b.txt", "year=2020/a.txt", "~a.txt", "1.10", "${x}[1].txt", "~/a.txt"]
)
def test_a_path_is_taken_as_written(run, name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("year=2020").mkdir()
    write_lines(name.removeprefix("~/"), LECTURE)
    run("train", f"data.path={name}", "trainer.epochs=1", "out=a, (b)")
    assert len(w2v.load("a, (b)")) == 10


def test_configs_of_ones_own(run):
    Path("mine/model").mkdir(parents=True)
    write_lines("mine/model/big.yaml", ["defaults: [cbow]", "dim: 300"])
    write_lines("mine/study.yaml", ["defaults: [{model: big}, _self_]", "seed: ${model.window}"])
    shown = yaml.safe_load(run("train", "--config-dir", "mine", "model=big", "--cfg", "job"))
    assert (shown["model"]["name"], shown["model"]["dim"]) == ("cbow", 300)
    command = "train -cd mine -cn study model.window=9 optimizer=adam --cfg job"
    shown = yaml.safe_load(run(*command.split()))
    assert (shown["model"]["dim"], shown["seed"], shown["optimizer"]["name"]) == (300, 9, "adam")


def test_a_runs_config_repeats_the_run(run):
    run("train", "data=toy", "trainer.epochs=2", "trainer.device=cpu", "out=first")
    run("train", "--config-dir", "first", "out=second")
    assert (w2v.load("first").vectors == w2v.load("second").vectors).all()


def test_predict_gives_one_row_for_each_input_row(run, monkeypatch):
    texts, labels = topical(100)
    w2v.train(texts, [label.replace("t1", "=1+1") for label in labels], out="run")
    lines = [TOPICS[0][0], "", TOPICS[1][0]]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    rows = [row.split("\t") for row in run("predict", "run", "-k", "2").splitlines()]
    assert [len(row) for row in rows] == [4, 4, 4]
    assert (rows[0][0], rows[2][0]) == ("t0", "'=1+1")
    table = write_lines("new.csv", ["id;Body", *(f"1;{line}" for line in lines)])
    output = run("predict", "run", table, "--json", "--text-column", "body", "--explain")
    answers = list(map(json.loads, output.splitlines()))
    assert [answer["known_features"] > 0 for answer in answers] == [True, False, True]
    assert answers[2]["label"] == "=1+1"
    assert TOPICS[1][0] in " ".join(answers[2]["features"])


def test_predict_keeps_the_columns_that_say_which_row_it_answers(run):
    classifier = w2v.train(*topical(100), out="run")
    table = write_lines("new.csv", ["ID,text", f"007,{TOPICS[1][0]}", ",", f"=A1,{TOPICS[2][0]}"])
    rows = [row.split("\t") for row in run("predict", "run", table, "--keep", "id").splitlines()]
    assert [row[:2] for row in rows] == [["007", "t1"], ["'=A1", "t2"]]
    last = run("predict", "run", table, "--keep", "id", "--json").splitlines()[-1]
    assert json.loads(last)["kept"] == {"id": "=A1"}
    assert classifier.predict(Path(table)) == ["t1", "t2"]


def test_an_unknown_word_does_not_cost_the_others_their_answers(capsys):
    w2v.train(LECTURE, epochs=1, out="run")
    assert main(["neighbors", "run", "banana split", "great"]) == 1
    output = capsys.readouterr()
    assert "america" in output.out
    assert "data.phrases=true" in output.err


def test_queries_add_subtract_and_answer_analogies(run):
    table = [[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1], [0, -1, 0.1]]
    w2v.Vectors(["man", "woman", "king", "queen", "stone"], table).export("v.vec")
    assert run("analogy", "v.vec", "man", "woman", "king", "-k", "1").startswith("queen")
    assert run("analogy", "v.vec", "man", "woman", "king", "--method", "mul").startswith("queen")
    assert run("neighbors", "v.vec", "king", "--minus", "queen").startswith("stone")


def test_pairs_in_a_table_and_their_confusion_picture(run):
    texts = topical(121)[0]
    rows = [f"{a},{a if n % 2 else texts[n + 1]},{n % 2}" for n, a in enumerate(texts[:-1])]
    path = write_lines("pairs.csv", ["text,Other,label", *rows])
    run(
        "train",
        "model=softmax_regression",
        f"data.path={path}",
        "data.pair_column=other",
        "out=run",
    )
    assert "accuracy 1.000" in run("evaluate", "run", path, "--confusion", "confusion.png")
    assert Path("confusion.png").read_bytes().startswith(b"\x89PNG")
    assert [row[0] for row in run("predict", "run", path).splitlines()[:4]] == list("0101")


def test_export_replaces_nothing_unasked(run):
    w2v.train(LECTURE, epochs=1, out="run")
    Path("mine.vec").write_text("precious")
    assert "--force" in run("export", "run", "mine.vec", status=1)
    assert "also an input" in run("export", "run", "run/model.safetensors", "--force", status=1)
    assert ".vec" in run("export", "run", "mine.csv", status=1)
    run("export", "run", "mine.vec", "--force")
    assert len(w2v.load("mine.vec")) == 10


def test_the_tutorial_runs(run):
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    assert len(blocks) > 8
    build_teacher("sentence-transformers/all-MiniLM-L6-v2", ["cats", "drink", "tea", "coffee"])
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            assert run(*shlex.split(line, comments=True)[1:])


def test_it_runs_with_nowhere_to_cache_its_kernels(tmp_path):
    shutil.copytree(
        ROOT / "w2v_torch", "site/w2v_torch", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copytree(ROOT / "conf", "site/w2v_torch/conf")
    for package in Path("site").rglob("__init__.py"):  # permissions would not stop root
        package.with_name("__pycache__").touch()
    Path("file").touch()
    nowhere = {
        name: str(tmp_path / "file" / "x") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    }
    path = {"PYTHONPATH": f"{tmp_path / 'site'}:{ENVIRONMENT['PYTHONPATH']}"}
    done = python(
        "-m", "w2v_torch", "train", "data=toy", "out=run", env=ENVIRONMENT | nowhere | path
    )
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.rglob("*.nbi"))
