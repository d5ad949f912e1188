"""The tree as text, one line a node."""

import numpy as np

from .._model import Model
from .._tree import DIVIDE
from .conditions import branch_conditions, printable, surrogate_conditions


def to_text(model: Model, max_depth: int | None, max_levels: int | None) -> str:
    tree = model.tree
    lines = []
    pending = [(0, "all rows", "", "")]  # node, condition, what starts its line, what starts its children's
    while pending:
        node, condition, lead, indent = pending.pop()
        line = f"{lead}[{node}] {condition}: {describe_node(model, node)}"
        children = list(tree.children(node))
        if children and (route := describe_missing(model, node, max_levels)):
            line += f"; {route}"
        if children and tree.depths[node] == max_depth:
            line += f" ... {tree.nodes['end'][node] - node - 1:,} more nodes"
        elif children:
            for child, branch in zip(children[::-1], branch_conditions(model, node)[::-1], strict=True):
                corner, bar = ("`- ", "   ") if child == children[-1] else ("|- ", "|  ")
                pending.append((child, branch.describe(model, max_levels), indent + corner, indent + bar))
        lines.append(line)
    return "\n".join(lines)


def describe_missing(model: Model, node: int, max_levels: int | None = None) -> str:
    """What an inner node does with a missing value, unless a child's condition already says so."""
    tree, features = model.tree, model.schema.features
    name, missing = printable(features[tree.nodes["feature"][node]].name), tree.nodes["missing"][node]
    if missing < 0:
        return f"a missing {name} {'is divided among the branches' if missing == DIVIDE else 'stops here'}"
    children, routes = list(tree.children(node)), []
    for conditions in surrogate_conditions(model, node):
        routes.append(
            f"[{children[0]}] if {conditions[0].describe(model, max_levels)}, [{children[1]}] if {conditions[1].describe(model, max_levels)}"
        )
    return f"a missing {name} goes to {', else '.join(routes)}, else [{children[missing]}]" if routes else ""


def describe_node(model: Model, node: int) -> str:
    """A node's rows and its prediction: the estimate, or the class and its distribution."""
    n_rows, weight = model.tree.nodes[["n_rows", "weight"]][node].tolist()
    size = f"n={n_rows}" if weight == n_rows else f"n={n_rows}, weight={weight:.6g}"
    if model.divides and weight != n_rows:  # parts of rows are not worth counting
        size = f"n={weight:.6g}"
    nodes = np.array([node])
    estimates = model.estimates(nodes)[0]
    if not model.classes:
        return f"{size} -> {', '.join(f'{estimate:.10g}' for estimate in estimates)}"
    outputs = []
    for classes, part, label in zip(model.classes, model.outputs, model.labels(nodes)[0], strict=True):
        shares = estimates[part]
        shown = np.sort(np.argsort(-shares, kind="stable")[:10])
        listed = [f"{printable(str(classes.labels[k]))} {shares[k]:.1%}" for k in shown if shares[k] > 0]
        listed += ["..."] * int(np.count_nonzero(shares) > len(listed))
        outputs.append(f"{printable(str(classes.labels[label]))} ({', '.join(listed)})")
    return f"{size} -> {'; '.join(outputs)}"
