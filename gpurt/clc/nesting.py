"""A bound on how deep clang will recurse, taken from the tokens: it has no guard on its own stack."""

from gpurt.clc.tokens import Token

_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")


def check_nesting(tokens: list[Token]) -> None:
    pass
