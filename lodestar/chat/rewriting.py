"""Rewriting a template's tree, so that each operation calls one of the sandbox's hooks."""

from typing import Any, ClassVar

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

_OPERATORS: dict[type, str] = {nodes.Mul: "multiply", nodes.Pow: "power", nodes.Mod: "modulo"}
_KEEPING = (nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock)


class GenerationTag(Extension):
    """`{% generation %}`, with which a template marks what the assistant writes."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _hook("generated", None), lineno=line)


def _hook(name: str, first: nodes.Node | None, *others: nodes.Expr) -> nodes.Filter:
    line = first.lineno if first else 0
    return nodes.Filter(first, f"${name}", list(others), [], None, None, lineno=line)


def _written(node: nodes.Expr, is_kept: bool) -> nodes.Expr:
    """The node as a piece of output. `render` counts the pieces that reach it."""
    if is_kept:
        return _hook("keep", node)
    text = node.value if isinstance(node, nodes.Const) else getattr(node, "data", None)
    return node if isinstance(text, str) else _hook("text", node)


class Rewriter(NodeTransformer):
    """Sends through a hook whatever Jinja would leave to Python's own operators."""

    def visit(self, node: nodes.Node, is_kept: bool = False) -> Any:
        """`is_kept` says that output gathers in memory here, where `render` does not count it."""
        is_kept |= isinstance(node, _KEEPING) or getattr(node, "recursive", False)
        if isinstance(node, nodes.CallBlock) and isinstance(node.call.node, nodes.Getattr):
            raise TemplateSyntaxError("a call block needs the name of a macro", node.lineno)
        match self.generic_visit(node, is_kept):
            case nodes.Add(left=nodes.Filter(name="$add") as chain, right=term):
                chain.args.append(term)
                return chain
            case nodes.Add(left=left, right=right):
                return _hook("add", left, right)
            case nodes.BinExpr(left=left, right=right) if type(node) in _OPERATORS:
                return _hook(_OPERATORS[type(node)], left, right)
            case nodes.Sub(left=left, right=right) if (
                type(getattr(right, "value", None)) is not int
            ):
                return _hook("subtract", left, right)
            case nodes.Concat(nodes=terms):
                return _hook("concat", *terms)
            case nodes.Compare(expr=needle, ops=[nodes.Operand(op="in" | "notin") as operand]):
                found = _hook("contains", needle, operand.expr)
                return found if operand.op == "in" else nodes.Not(found, lineno=node.lineno)
            case nodes.Compare(expr=left, ops=[nodes.Operand(expr=right)]) if any(
                isinstance(side, nodes.Const | nodes.Compare) for side in (left, right)
            ):
                pass  # It takes no longer than the constant is long.
            case nodes.Compare(ops=operands):
                for operand in operands:
                    operand.expr = _hook("step", operand.expr)
            case nodes.Getitem(arg=nodes.Slice()) as cut:
                return _hook("cut", cut)
            case nodes.Getitem(node=owner, arg=nodes.Const(value=str()) as key):
                return _hook("item", owner, key)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load") as literal:
                if not all(isinstance(item, nodes.Const) for item in literal.iter_child_nodes()):
                    return _hook("made", literal)
            case nodes.Call(
                node=nodes.Getattr(node=owner, attr="get"),
                args=[nodes.Const(value=str()), *_] as given,
                kwargs=[],
                dyn_args=None,
                dyn_kwargs=None,
            ):
                return _hook("get", owner, *given)
            case nodes.Call(node=nodes.Getattr(node=owner, attr=name)) as call:
                arguments = (
                    [nodes.Const(name), *call.args],
                    call.kwargs,
                    call.dyn_args,
                    call.dyn_kwargs,
                )
                return nodes.Filter(owner, "$method", *arguments, lineno=node.lineno)
            case nodes.Output() as output:
                output.nodes = [_written(child, is_kept) for child in output.nodes]
            case nodes.For() as loop:
                loop.iter = _hook("iterated", loop.iter)
                loop.test = loop.test and _hook("step", loop.test)
                loop.body.insert(
                    0, nodes.ExprStmt(_hook("step", nodes.Const(0)), lineno=node.lineno)
                )
            case nodes.EvalContextModifier():
                raise TemplateSyntaxError("autoescape is not supported", node.lineno)
        return node
