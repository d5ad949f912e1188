"""The search's last step, which turns a cut such as `income > 932 or missing` into `income is missing`.

A few known rows that happen to resemble the missing ones always lower the objective by joining them. Every
new value beyond the threshold would then get the missing rows' estimate, on the strength of those few.
"""

from libc.math cimport INFINITY

from fasttree._core.enums cimport RIGHT, THRESHOLD
from fasttree._growth.local.objective cimport Objective
from fasttree._growth.local.regrow cimport Regrower
from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Rule, Subtree, join, rule_of


cdef enum:
    # The known rows on the missing ones' side stay if they number this many, or one for so many missing.
    ENOUGH_KNOWN = 20
    MISSING_PER_KNOWN = 10


def isolate_missing(Regrower regrower, Rows rows, Subtree tree):
    """The tree without such cuts, and with no more leaves. It uses up `rows`."""
    cdef Subtree known, missing, changed
    cdef Rule rule
    while (rule := rule_instead(regrower.objective, rows, tree)) is not None:
        known, missing = (tree.left, tree.right) if tree.rule.split.missing else (tree.right, tree.left)
        # If a split below parted the few rows from the missing ones, its leaf is free to be used again.
        changed = regrower.regrow(rows, join(tree.leaf, rule, 0, known, missing), tree.n_leaves)
        # The cut may have been worth making only for those few rows.
        tree = changed if changed.rule is rule else regrower.measure(rows, known)
    if tree.rule is None:
        return tree
    rows.mark(&tree.rule.split)
    left, right = rows.partition()
    return join(
        tree.leaf, tree.rule, tree.penalty, isolate_missing(regrower, left, tree.left),
        isolate_missing(regrower, right, tree.right),
    )


cdef Rule rule_instead(Objective objective, Rows rows, Subtree tree):
    """The rule that sends the missing rows alone to the right, if it is to replace the tree's first."""
    if tree.rule is None:
        return None
    cdef Rule rule = rule_of(&tree.rule.split, tree.rule.arena)
    # An infinite threshold serves for levels too, since all their codes are below it.
    rule.split.condition.kind, rule.split.condition.threshold, rule.split.missing = THRESHOLD, INFINITY, RIGHT
    cdef Py_ssize_t n_missing = rows.mark(&rule.split)
    cdef Py_ssize_t n_known = (tree.right if tree.rule.split.missing else tree.left).leaf.n_rows - n_missing
    if not (0 < n_known < ENOUGH_KNOWN and MISSING_PER_KNOWN * n_known < n_missing):
        return None
    rows = rows.copy(False)
    rows.mark(&rule.split)
    return rule if objective.is_large_enough(objective.measure(rows.partition()[1])) else None
