"""Weka's C4.5 and RIPPER at their defaults, from Debian's `weka` package."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

JAR = Path("/usr/share/java/weka.jar")
CLASSIFIERS = {"j48": "weka.classifiers.trees.J48", "jrip": "weka.classifiers.rules.JRip"}


def run(peer, X, y, train, test):
    """The accuracy on the `test` rows, the leaves or rules, and Weka's seconds for the fit."""
    header, rows = arff(pd.DataFrame(X), y)
    with tempfile.TemporaryDirectory() as folder:
        command = ["java", "-cp", JAR, CLASSIFIERS[peer]]
        for flag, name, part in [("-t", "train.arff", train), ("-T", "test.arff", test)]:
            Path(folder, name).write_text("\n".join(header + [rows[i] for i in part]))
            command += [flag, Path(folder, name)]
        report = subprocess.check_output(command, text=True)
    n_correct = int(re.findall(r"Correctly Classified Instances +(\d+)", report)[-1])
    return {
        "seconds": float(re.search(r"to build model: ([\d.]+)", report)[1]),
        "accuracy": 100 * n_correct / len(test),
        "size": int(re.search(r"Number of (?:Rules|Leaves)\s*:\s*(\d+)", report)[1]),
    }


def arff(X, y):
    """The header and the rows of an ARFF file.

    Levels and classes become v0, v1 and so on, in the order of their appearance. The order settles
    ties, and RIPPER seeds its random numbers from the text of a row, so both affect the results.
    """
    header, columns = ["@relation table"], []
    for j, column in enumerate([*(column for _, column in X.items()), pd.Series(y)]):
        if j < X.shape[1] and pd.api.types.is_numeric_dtype(column):
            header.append(f"@attribute x{j} numeric")
            columns.append(["?" if np.isnan(value) else repr(value) for value in column.tolist()])
        else:
            codes, levels = pd.factorize(column)
            header.append(f"@attribute x{j} {{{','.join(f'v{i}' for i in range(len(levels)))}}}")
            columns.append(["?" if code < 0 else f"v{code}" for code in codes])
    return [*header, "@data"], [",".join(row) for row in zip(*columns, strict=True)]
