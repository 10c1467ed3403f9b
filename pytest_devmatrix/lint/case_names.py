"""Finding the sizes, options, views and regimes that a rule names and no op has."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.cell import USUAL_VALUES
from ..core.errors import unknown
from ..matrix import Matrix
from ..matrix.analysis.idle_rules import own_clauses
from ..matrix.conditions.clauses import CaseClause
from ..ops import Registry


def unknown_case_names(matrix: Matrix, ops: Registry) -> Iterator[str]:
    """Yield a message for each. The loader cannot, since it would have to import every op."""
    named = [(r, c) for r, c in own_clauses(matrix.project_rules) if isinstance(c, CaseClause)]
    known = _names_of(ops) if named else {}
    for rule, clause in named:
        written = []
        if clause.name is not None:
            written.append((clause.key.removesuffix("s"), clause.name.partition(".")[0]))
        if (kind := {"values": "regime", "options.view": "view"}.get(clause.label)) is not None:
            texts = (str(text) for token, text in clause.choices.tokens if token == "text")
            written += ((kind, text) for text in sorted(texts) if text != "None")
        for kind, name in written:
            if name not in known[kind]:
                yield f"{rule.where}: rule {rule.id!r}: {unknown(kind, name, sorted(known[kind]))}"


def _names_of(ops: Registry) -> dict[str, set[str]]:
    known = {"size": set[str](), "option": set(), "view": set(), "regime": {USUAL_VALUES}}
    for listing in ops.listings:
        for spec in ops.definition(listing.name).cases("full"):
            space = spec.space
            known["size"].update(space.sizes)
            known["option"].update(spec.options_for_rules)
            known["view"].update(filter(None, space.views))
            known["regime"].update(filter(None, (spec.values, *space.values)))
    return known
