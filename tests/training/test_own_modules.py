"""A user's module, optimizer, schedule and task get what ours get."""

import functools
import importlib
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch import nn
from torch.nn import functional as F

import w2v_torch as w2v
from tests.support import DEVICES, ROOT, TOPICS, TORCHRUN, purity, python, topical, write_lines
from w2v_torch.models import CBOW, SkipGram, SoftmaxRegression

ALONE = {"threads": 1, "device": "cpu"}
BLOCKS = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
FILES = {match[1]: code for _, code in BLOCKS if (match := re.match(r"# (\w+\.py)", code))}


@pytest.fixture
def examples(monkeypatch, tmp_path):
    """The page's files, and data for them."""
    for name, code in FILES.items():
        Path(name).write_text(code)
        monkeypatch.delitem(sys.modules, name.removesuffix(".py"), raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    write_lines("corpus.txt", topical(300)[0])
    write_lines("ratings.tsv", [f"{a[0]}\t{b[1]}\t{int(a is b)}" for a in TOPICS for b in TOPICS])
    for name, seed in (("train.csv", 0), ("test.csv", 1)):
        write_lines(name, ["text,label", *map(",".join, zip(*topical(600, seed), strict=True))])


class Dense(nn.Module):
    def __init__(self, features, classes, hidden=8):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, hidden), nn.BatchNorm1d(hidden), nn.Linear(hidden, classes)
        )

    def scores(self, rows):
        return self.layers(rows)

    def forward(self, rows, labels):
        return F.cross_entropy(self.scores(rows), labels)


class Plain(nn.Module):
    """Logistic regression, with no base class."""

    def __init__(self, features, classes):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, classes))
        self.bias = nn.Parameter(torch.zeros(classes))

    def scores(self, rows):
        return rows @ self.weight + self.bias

    def forward(self, rows, labels):
        return F.cross_entropy(self.scores(rows), labels)


class Doubled(SkipGram):
    def embed(self, words):
        return 2 * self.input(words)


class Sparse(SkipGram):
    def __init__(self, vocabulary_size, dim):
        super().__init__(vocabulary_size, dim, sparse=True)


def test_the_page_on_extending_runs(examples, run):
    assert len(FILES) == 3 and all(code.count("\n") <= 40 for code in FILES.values())
    for language, code in BLOCKS:
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            assert run(*shlex.split(line)[1:])
    assert purity(w2v.load("runs/words")) > 0.9 and purity(w2v.load("runs/glove")) > 0.9
    assert "accuracy 1.000" in run(
        "evaluate", "runs/labels", "test.csv", "--module", "my_labels.HiddenLayer"
    )


def test_a_subclass_trains_by_its_own_forward():
    class Contrary(SoftmaxRegression):
        def forward(self, rows, labels):
            return F.cross_entropy(self.scores(rows), (labels + 1) % 6)

    for optimizer in ("sgd", "adam"):
        classifier = w2v.train(
            *topical(200), model=Contrary, optimizer=optimizer, epochs=3, max_n=0
        )
        assert classifier.predict(" ".join(TOPICS[2])) == "t3"


def test_what_embed_gives_is_saved_and_needs_no_class():
    trained = w2v.train(topical(100)[0], model=Doubled, dim=7, epochs=1, out="run")
    np.testing.assert_array_equal(w2v.load("run").vectors, 2 * trained.module.input.weight.data)
    with pytest.raises(w2v.W2VError, match="module="):
        w2v.load("run").module  # noqa: B018
    again = w2v.Vectors.from_module(w2v.load("run", module=Doubled).module, trained.words)
    np.testing.assert_array_equal(again.vectors, trained.vectors)


def test_a_subclass_that_changes_nothing_trains_as_ours_does():
    class Same(CBOW):
        pass

    options = {"optimizer": "sgd", "backend": "autograd", "vectors": "sum", "dim": 7, "epochs": 2}
    ours, theirs = (w2v.train(topical(60)[0], model=m, **options, **ALONE) for m in (CBOW, Same))
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weight_decay_and_class_weights_mean_what_they_mean_for_ours(class_weight):
    texts, labels = topical(80, length=2)
    options = {"optimizer": "lbfgs", "weight_decay": 0.01, "class_weight": class_weight, "max_n": 0}
    ours, theirs = (
        w2v.train(texts, labels, model=m, **options) for m in (SoftmaxRegression, Plain)
    )
    np.testing.assert_allclose(theirs.predict_proba(texts), ours.predict_proba(texts), atol=1e-4)
    options |= {"optimizer": "adam", "lr": 0.05, "epochs": 150, "batch_size": 80}
    stepped = w2v.train(texts, labels, model=Plain, **options)
    np.testing.assert_allclose(stepped.predict_proba(texts), ours.predict_proba(texts), atol=0.02)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adamw", "rmsprop"])
def test_a_users_modules_learn_under_every_optimizer(examples, optimizer, device):
    options = {"optimizer": optimizer, "weight_decay": 1e-4, "device": device, "epochs": 3}
    gated = importlib.import_module("my_words").GatedSkipGram
    assert purity(w2v.train("corpus.txt", model=gated, dim=12, **options)) > 0.9
    classifier = w2v.train("train.csv", model=Dense, max_n=0, batch_size=50, **options)
    assert w2v.evaluate(classifier, "test.csv")["accuracy"] > 0.95


def test_a_classifier_that_is_not_linear_explains_itself():
    classifier = w2v.train(
        *topical(300), model=Dense, max_n=0, word_ngrams=1, batch_size=30, epochs=9
    )
    assert classifier.explain(f"{TOPICS[0][0]} {TOPICS[1][0]}", "t1")[0][0] == TOPICS[1][0]
    assert {name for name, _ in classifier.top_features("t2", k=5)} <= set(TOPICS[2])


@pytest.mark.parametrize("model", ["softmax_regression", "multinomial_nb", Plain])
def test_a_module_goes_back_into_a_classifier(model):
    texts, labels = topical(100)
    classifier = w2v.train(texts, labels, model=model, max_n=0)
    module, before = classifier.module, classifier.predict_proba(texts)
    np.testing.assert_allclose(w2v.Classifier.from_module(module).predict_proba(texts), before)
    if model == "multinomial_nb":
        return
    optimizer = torch.optim.Adam(module.parameters(), lr=1.0)
    rows = torch.tensor(classifier.features(texts).toarray())
    for _ in range(30):
        optimizer.zero_grad()
        module(rows, torch.zeros(100, dtype=int)).backward()
        optimizer.step()
    w2v.Classifier.from_module(module).save("tuned.safetensors")
    assert set(w2v.load("tuned.safetensors", module=type(module)).predict(texts)) == {"t0"}
    np.testing.assert_array_equal(classifier.predict_proba(texts), before)


class NoEmbed(nn.Module):
    def __init__(self, vocabulary_size, dim):
        super().__init__()

    def forward(self, center, context, noise):
        return center.sum()


class Needy(SkipGram):
    def __init__(self, vocabulary_size, dim, gates, **others):
        super().__init__(vocabulary_size, dim, **others)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": NoEmbed}, r"no `embed`; it needs forward\(center, context, noise\) and embed"),
        ({"model": "nowhere.Model"}, "cannot be imported"),
        ({"model": dict}, "torch.nn.Module"),
        ({"model": Needy}, r"\+model.gates="),
        ({"model": Needy, "gates": 1, "gatse": 2}, "did you mean 'gates'"),
        ({"model": Needy, "gates": nn.ReLU}, "numbers, text or lists"),
        ({"model": Sparse, "optimizer": torch.optim.RMSprop}, "sparse=False"),
        ({"optimizer": torch.optim.RMSprop, "momentum": -1}, "Invalid momentum"),
        ({"optimizer": "adam", "momentum": 0.9}, "momentum"),
        ({"optimizer": torch.optim.LBFGS}, "takes sgd"),
        ({"schedule": torch.optim.lr_scheduler.StepLR}, "a schedule is a function"),
        ({"model": Plain, "margin": 3}, "takes no `margin`"),
        ({"model": "lsa", "schedule": "cosine"}, "only counts"),
        ({"model": "lsa", "callback": print}, "only counts"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_train_is_refused_before_the_data_is_read(keywords, message):
    def unread():
        raise AssertionError("it was read")
        yield

    with pytest.raises(w2v.W2VError, match=message):
        w2v.train(unread(), **keywords)


def test_a_forward_that_fails_is_told_what_it_was_given(tmp_path):
    class Careless(SkipGram):
        def forward(self, center, context, noise):
            return self.input(context).sum()

    with pytest.raises(w2v.W2VError, match="-1 in empty places.*index out of range"):
        w2v.train(topical(30)[0], model=Careless, device="cpu", out="run")
    assert not list(tmp_path.iterdir())


def test_a_run_never_causes_an_import(examples, run):
    Path("trap.py").write_text("open('imported', 'w').close()")
    hidden = importlib.import_module("my_labels").HiddenLayer
    hidden.__module__ = "trap"
    w2v.train("train.csv", model=hidden, max_n=0, out="run", callback=lambda _: True)
    for command in ("predict run test.csv", "resume run", "train --config-dir run out=again"):
        assert "never causes an import" in run(*command.split(), status=1)
    values = yaml.safe_load(Path("run/config.yaml").read_text())
    for changed in (
        {"optimizer": {"name": "trap.Optimizer"}},
        {"schedule": {"_target_": "trap.f"}},
    ):
        Path("run/config.yaml").write_text(yaml.safe_dump(values | changed))
        assert "import" in run("resume", "run", "--module", "my_labels.HiddenLayer", status=1)
        assert "import" in run(
            "train", "-cd", "run", "model._target_=my_labels.HiddenLayer", status=1
        )
    assert not Path("imported").exists()


def test_a_module_in_a_config_folder(examples, run):
    Path("mine/model").mkdir(parents=True)
    Path("my_labels.py").rename("mine/my_labels.py")
    write_lines(
        "mine/model/hidden.yaml", ["_target_: my_labels.HiddenLayer", "hidden: 5", "max_n: 0"]
    )
    run(
        "train", "-cd", "mine", "model=hidden", "data.path=train.csv", "trainer.epochs=1", "out=run"
    )
    module = w2v.load("run", module="my_labels.HiddenLayer").module
    assert module.first.embedding_dim == 5


def test_an_optimizer_and_a_schedule_of_ones_own_are_given_again_to_resume():
    class Signs(torch.optim.Optimizer):
        def __init__(self, parameters, lr=0.01, scale=1.0):
            super().__init__(parameters, {"lr": lr, "scale": scale})

        def step(self):
            for group in self.param_groups:
                for parameter in group["params"]:
                    parameter.data -= group["lr"] * group["scale"] * parameter.grad.sign()

    own = {"optimizer": functools.partial(Signs, scale=2.0), "schedule": lambda done: 1 - done**2}
    texts, options = topical(60)[0], {"dim": 7, "epochs": 2, **own, **ALONE}
    w2v.train(texts, out="run", callback=lambda seen: seen["epoch"] > 1, **options)
    with pytest.raises(w2v.W2VError, match="optimizer="):
        w2v.resume("run", texts)
    np.testing.assert_array_equal(
        w2v.resume("run", texts, **own).vectors, w2v.train(texts, **options).vectors
    )


def test_a_task_with_any_result_trains_as_torch_alone_would():
    x = torch.randn(64, 3, generator=torch.Generator().manual_seed(0))

    class Regression(w2v.Task):
        def loss(self, rows):
            return F.mse_loss(self.module(x[rows])[:, 0], x[rows].sum(1))

    for kind, own in ((torch.optim.AdamW, {}), (torch.optim.SGD, {"momentum": 0.5})):
        ours, theirs = nn.Linear(3, 1, bias=False), nn.Linear(3, 1, bias=False)
        theirs.load_state_dict(ours.state_dict())
        keys = {"lr": 0.1, "weight_decay": 0.1, **own}
        options = {"batch_size": 64, "epochs": 9, "schedule": "constant", "out": kind.__name__}
        w2v.Trainer(Regression(ours, 64), optimizer=kind, **keys, **options, **ALONE).run()
        optimizer = kind(theirs.parameters(), **keys)
        for _ in range(9):
            optimizer.zero_grad()
            F.mse_loss(theirs(x)[:, 0], x.sum(1)).backward()
            optimizer.step()
        torch.testing.assert_close(w2v.load(kind.__name__).state_dict(), theirs.state_dict())


def test_two_ranks_train_a_users_module(examples):
    keys = ["model._target_=my_words.GatedSkipGram", "data.path=corpus.txt", "model.dim=12"]
    keys += ["trainer.epochs=4", "trainer.device=cpu", "out=run"]
    done = python(*TORCHRUN, "-m", "w2v_torch", "train", *keys)
    assert done.returncode == 0 and "each of 2 processes" in done.stderr, done.stderr
    assert purity(w2v.load("run")) > 0.9
