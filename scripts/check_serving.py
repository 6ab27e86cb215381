"""Exercise an install for serving. `make test-serving` runs this with that venv's Python.

With `--write FOLDER`, and the Python of a full install, it first makes the models to be served.
"""

import argparse
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import w2v_torch as w2v

LEFT_OUT = ["torch", "hydra", "omegaconf", "tensorboard", "matplotlib", "sklearn", "pandas"]
WORDS = [f"{start}{end}" for start in ("cat", "tea") for end in range(150)]
TEXTS = [f"{word} {word[:3]}" for word in WORDS]
LABELS = [word[:3] for word in WORDS]
CLASSIFIERS = ["classifier.safetensors", "fasttext.ftz"]


def answers(folder: Path) -> dict[str, list]:
    found = {"embed": w2v.load(folder / "vectors.safetensors").embed(TEXTS[:5]).tolist()}
    for name in CLASSIFIERS:
        classifier = w2v.load(folder / name)
        assert classifier.predict(TEXTS) == LABELS
        found[f"{name} predict"] = classifier.predict_proba(TEXTS).tolist()
        found[f"{name} explain"] = [push for _, push in classifier.explain(TEXTS[0])]
    return found


def write(folder: Path) -> None:
    import fasttext

    folder.mkdir(parents=True, exist_ok=True)
    w2v.train(TEXTS, LABELS, device="cpu").save(folder / "classifier.safetensors")
    w2v.train(TEXTS, dim=8, epochs=1, device="cpu").save(folder / "vectors.safetensors")
    rows = list(zip(LABELS, TEXTS, strict=True))
    (folder / "rows.csv").write_text("label,text\n" + "".join(f"{a},{b}\n" for a, b in rows))
    (folder / "rows.txt").write_text("".join(f"__label__{a} {b}\n" for a, b in rows))
    model = fasttext.train_supervised(str(folder / "rows.txt"), dim=4, lr=1, thread=1, verbose=0)
    model.quantize()
    model.save_model(str(folder / "fasttext.ftz"))
    (folder / "answers.json").write_text(json.dumps(answers(folder)))


def command(folder: Path, line: str, status: int = 0) -> list[str]:
    program = Path(sys.executable).with_name("w2v")
    done = subprocess.run([program, *line.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, f"w2v {line}:\n{done.stderr}"
    return (done.stderr if status else done.stdout).splitlines()


def check(folder: Path) -> None:
    assert not list(filter(find_spec, LEFT_OUT)), "this is not an install for serving"
    expected = json.loads((folder / "answers.json").read_text())
    for name, found in answers(folder).items():
        np.testing.assert_allclose(found, expected[name], atol=1e-5, err_msg=name)

    for name in CLASSIFIERS:
        rows = command(folder, f"predict {name} rows.csv --explain")
        assert [row.split("\t")[0] for row in rows] == LABELS
    for line in [
        "--version",
        "top fasttext.ftz",
        "shrink classifier.safetensors small.safetensors rows.csv --megabytes 0.01",
        "evaluate classifier.safetensors rows.csv",
        "neighbors vectors.safetensors cat",
    ]:
        assert command(folder, line)
    for line in ["train", "plot vectors.safetensors"]:
        [error] = command(folder, line, status=1)
        assert "is not installed" in error, error
    print("The install for serving loads, predicts, explains and embeds.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    if arguments.write:
        write(arguments.folder)
    else:
        check(arguments.folder)
