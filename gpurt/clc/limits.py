"""Limits on a program's size and nesting. `docs/opencl-c.md` states them."""

MAX_TOKENS = 1_000_000
"""Tokens read from files, plus tokens that macros copy or produce."""

MAX_CHARACTERS = 32 << 20
"""Characters of the tokens that macros make, and of the preprocessed program."""

MAX_INCLUDE_DEPTH = 64
MAX_INCLUDES = 10_000

MAX_MACRO_DEPTH = 100
"""Macro calls inside the arguments of macro calls."""

MAX_BRACKETS = 200

MAX_CHAIN = 4096
"""Links of one chain, such as `a + b + ...` or `else if`. It keeps clang within its stack."""

MAX_DEPTH = 200
"""Levels of the typed tree, summed along any chain of calls. It lets a pass over the tree recurse."""

MAX_TYPE_DEPTH = 32

MAX_MEMBERS = 65_536
"""Members of a struct, with those of the structs in it; and values in all of a program's `a ... b` ranges."""

MAX_VARIABLE_BYTES = 256 << 20
"""A type may be larger, since a pointer to it takes no room."""
