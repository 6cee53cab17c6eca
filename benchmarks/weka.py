"""Weka's RIPPER, from Debian's `weka` package."""

import re
import subprocess
import tempfile
from pathlib import Path

JAR = Path("/usr/share/java/weka.jar")


def ripper(X, y, X_test, y_test):
    """Accuracy in percent, rules, and the seconds that Weka reports for building them.

    The columns are numeric, and the classes are numbered from 0.
    """
    classes = ",".join(map(str, range(max(y.max(), y_test.max()) + 1)))
    header = [f"@attribute x{j} numeric" for j in range(X.shape[1])]
    header = ["@relation table", *header, f"@attribute class {{{classes}}}", "@data"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["java", "-cp", str(JAR), "weka.classifiers.rules.JRip"]
        for flag, rows, labels in (("-t", X, y), ("-T", X_test, y_test)):
            lines = [
                ",".join(map(repr, [*a, b])).replace("nan", "?")
                for a, b in zip(rows.tolist(), labels.tolist(), strict=True)
            ]
            path = Path(folder, f"{len(command)}.arff")
            path.write_text("\n".join(header + lines))
            command += [flag, str(path)]
        report = subprocess.check_output(command, text=True)
    return (
        float(re.findall(r"Correctly Classified Instances +\d+ +([\d.]+)", report)[-1]),
        int(re.findall(r"Number of Rules : (\d+)", report)[0]),
        float(re.findall(r"to build model: ([\d.]+)", report)[0]),
    )
