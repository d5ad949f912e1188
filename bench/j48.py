"""Fits Weka's J48 on a pandas frame, as the baseline for C4.5.

It needs a JDK and Weka: Debian's ``default-jdk-headless`` and ``weka``, or a jar named by ``WEKA_JAR``.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))

_PROGRAM = """
import weka.classifiers.trees.J48;
import weka.core.Instances;
import weka.core.Utils;

public class Fit {
    public static void main(String[] arguments) throws Exception {
        Instances train = read("train.arff");
        J48 model = new J48();
        model.setOptions(Utils.splitOptions(arguments[0]));
        long start = System.nanoTime();
        model.buildClassifier(train);
        System.out.println((System.nanoTime() - start) / 1e9 + " " + (long) model.measureNumLeaves());
        Instances test = read("test.arff");
        StringBuilder lines = new StringBuilder();
        for (int i = 0; i < test.numInstances(); i++) {
            for (double probability : model.distributionForInstance(test.instance(i))) {
                lines.append(probability).append(' ');
            }
            lines.append('\\n');
        }
        System.out.print(lines);
    }

    static Instances read(String path) throws Exception {
        Instances table = new Instances(new java.io.BufferedReader(new java.io.FileReader(path)));
        table.setClassIndex(table.numAttributes() - 1);
        return table;
    }
}
"""


class Fit(NamedTuple):
    seconds: float  # to build the classifier, pruning included; not to start Java or read the table
    leaves: int  # empty ones included
    probabilities: np.ndarray | None  # test rows x the sorted labels seen, as in `predict_proba`


def available():
    return JAR.is_file() and shutil.which("javac") is not None


def fit_j48(X, y, X_test=None, *, flags="", heap=None):
    """Fit J48 with Weka's ``flags``, such as ``"-U -M 5"``.

    Numeric columns stay numbers. Text, booleans and categoricals are nominal, in declared or else sorted
    order, and a level that only ``X_test`` has is missing. ``heap`` is Java's ``-Xmx``, such as ``"8g"``;
    by default it is three quarters of the memory, as J48 keeps a copy of the rows at every node.
    """
    if not available():
        raise RuntimeError(f"J48 needs a JDK and {JAR}. Install them, or set WEKA_JAR.")
    X, y = pd.DataFrame(X), pd.Categorical(y)
    levels = [None if _is_number(column) else pd.Categorical(column).categories for _, column in X.items()]
    test = X[:0] if X_test is None else pd.DataFrame(X_test)[X.columns]
    with tempfile.TemporaryDirectory() as folder:
        _write_arff(Path(folder, "train.arff"), X, levels, y.codes, len(y.categories))
        _write_arff(Path(folder, "test.arff"), test, levels, np.full(len(test), -1), len(y.categories))
        Path(folder, "Fit.java").write_text(_PROGRAM)
        memory = f"-Xmx{heap}" if heap else "-XX:MaxRAMPercentage=75"
        command = ["java", memory, "-Xss256m", "-cp", str(JAR.resolve()), "Fit.java", flags]
        summary, *rows = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    seconds, leaves = summary.split()
    if X_test is None:
        return Fit(float(seconds), int(leaves), None)
    seen = y.categories.get_indexer(sorted(y.unique()))
    probabilities = np.loadtxt(rows, ndmin=2)[:, seen]
    return Fit(float(seconds), int(leaves), probabilities / probabilities.sum(axis=1, keepdims=True))


def _is_number(column):
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _write_arff(path, X, levels, labels, n_classes):
    """Columns and levels are written by position, so that nothing needs quoting."""

    def nominal(codes, n_levels):
        return f"{{{','.join(map(str, range(n_levels)))}}}", pd.Series(codes, dtype="Int32").mask(codes < 0)

    columns = [
        ("numeric", column.to_numpy(float, na_value=np.nan))
        if known is None
        else nominal(known.get_indexer(column), len(known))
        for (_, column), known in zip(X.items(), levels, strict=True)
    ]
    kinds, values = zip(*columns, nominal(labels, n_classes), strict=True)
    with path.open("w") as file:
        file.write("@relation table\n")
        file.writelines(f"@attribute x{j} {kind}\n" for j, kind in enumerate(kinds))
        file.write("@data\n")
        pd.DataFrame(dict(enumerate(values))).to_csv(
            file, header=False, index=False, na_rep="?", lineterminator="\n"
        )
