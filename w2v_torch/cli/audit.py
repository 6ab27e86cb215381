"""`w2v audit`."""

import json
from argparse import Namespace
from dataclasses import replace

from w2v_torch.cli.outputs import new_path
from w2v_torch.cli.parsers import reading_options
from w2v_torch.cli.spreadsheets import check_table, id_columns, write_rows
from w2v_torch.cli.train import own_targets
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError, printable
from w2v_torch.families.scoring import reading_settings
from w2v_torch.families.settings import resolve
from w2v_torch.inference.loading import load
from w2v_torch.inference.result import check_k
from w2v_torch.storage.runs import read_values, run_folder
lazy from w2v_torch.families.classifiers import auditing

SHOWN_PAIRS = 10


def audit(arguments: Namespace) -> None:
    folder = run_folder(arguments.run)
    targets = own_targets(arguments)
    settings = resolve(read_values(folder, targets), is_stored=True)
    model = load(folder, module=targets["model"])
    if model.kind != "classifier":
        raise W2VError(f"an audit is of a classifier's labels, and {folder} is not a classifier")
    if arguments.k is not None:
        check_k(arguments.k)
    data = reading_settings(model, **reading_options(arguments))
    data = replace(
        data, group_column=settings.data.group_column, weight_column=settings.data.weight_column
    )
    data = replace(data, path=arguments.file or data.path)
    if not data.path and not data.name:
        raise W2VError(
            f"{folder} was trained on data in memory; name a file, or use w2v_torch.audit"
        )
    table = check_table(arguments.output or new_path("audit", ".csv"), data.path)
    keep = arguments.keep or id_columns(data.path, data)
    report = auditing.audit(replace(settings, data=data), Inputs(), keep)
    suspects = report["details"][: arguments.k]
    write_rows(table, suspects)
    if arguments.json:
        print(json.dumps(report))
        return
    low, high = report["interval"]
    print(
        f"cross-validated accuracy {report['accuracy']:.3f} "
        f"(95% interval {low:.3f} to {high:.3f}) on {report['rows']:,} rows"
    )
    for pair in report["confused"][:SHOWN_PAIRS]:
        print(
            f"{pair['rows']:6,} labelled {printable(pair['label'])} "
            f"look like {printable(pair['predicted'])}"
        )
    print(f"wrote {table}: {len(suspects):,} suspect rows, the likeliest to be mislabelled first")
