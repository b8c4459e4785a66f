"""Jinja for templates that users write: escaped, with no way out of the data given, and bounded.

Jinja's sandbox guards attributes, but not time or memory. So only the constructs that a letter
needs are let in, none of which can grow a value, and loops and output are counted.
"""

import operator
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

MOST_STEPS = 50_000
MOST_CHARACTERS = 4_000_000

_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign, nodes.CondExpr),
    *(nodes.Name, nodes.Const, nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.List, nodes.Tuple),
    *(nodes.Filter, nodes.Test, nodes.Keyword, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
    *(nodes.Neg, nodes.Add, nodes.Sub, nodes.Mul, nodes.Div),
)
_FILTERS = "abs capitalize count d default e escape first int last length lower title trim upper"
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_STEPS = "loop steps"  # a name that no template can spell


class TemplateFault(Exception):
    """Its message goes on from "the template"."""


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(_ARITHMETIC)

    def __init__(self, *, html: bool) -> None:
        super().__init__(autoescape=html, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self.globals.clear()
        self.filters = {name: self.filters[name] for name in _FILTERS.split()}
        self.filters |= {"round": _round, _STEPS: _counted}

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TemplateError(f"{operator} takes numbers only")
        result = _ARITHMETIC[operator](float(left), right)
        return int(result) if result.is_integer() else result


def _round(number: float, digits: int = 0) -> float:
    """Jinja's own raises ten to the power of `digits`."""
    return round(float(number), digits)


@pass_context
def _counted(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if next(context[_STEPS], None) is None:
            raise TemplateError(f"its loops take over {MOST_STEPS:,} steps")
        yield item


@lru_cache(16)
def _compiled(source: str, html: bool) -> tuple[Template, set[str]]:
    sandbox = _Sandbox(html=html)
    tree = sandbox.parse(source)
    for node in tree.find_all(nodes.Node):
        if not isinstance(node, _ALLOWED) or (isinstance(node, nodes.For) and node.recursive):
            raise TemplateSyntaxError(f"{type(node).__name__.lower()} is not allowed", node.lineno or 1)
        if isinstance(node, nodes.Filter) and node.name not in sandbox.filters:
            raise TemplateSyntaxError(f"the filter {node.name} is not allowed", node.lineno)
        built = isinstance(node, nodes.List | nodes.Tuple) and getattr(node, "ctx", "load") == "load"
        if built and not all(isinstance(item, nodes.Const) for item in node.iter_child_nodes()):
            raise TemplateSyntaxError("a list may hold constants only", node.lineno)
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, _STEPS, [], [], None, None, lineno=loop.lineno)
    tree.set_environment(sandbox)
    return sandbox.from_string(tree), meta.find_undeclared_variables(tree)


def render(source: str, content: dict[str, Any], *, html: bool) -> str:
    """`content` must be plain data. Raises TemplateFault."""
    try:
        template, names = _compiled(source, html)
        if unknown := names - content.keys():
            raise TemplateError(f"there is no {min(unknown)!r}; it may use {', '.join(content)}")
        parts, size = [], 0
        for part in template.generate(content | {_STEPS: iter(range(MOST_STEPS))}):
            parts.append(part)
            if (size := size + len(part)) > MOST_CHARACTERS:
                raise TemplateError(f"it writes over {MOST_CHARACTERS:,} characters")
    except TemplateSyntaxError as error:
        raise TemplateFault(
            f"has a mistake on line {error.lineno}: {str(error.message).rstrip('.')}."
        ) from None
    except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError, SyntaxError) as error:
        raise TemplateFault(f"fails: {str(error).rstrip('.')}.") from None
    return "".join(parts)
