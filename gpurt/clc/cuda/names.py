"""The user's names as C++ identifiers: unchanged, unless that would clash."""

import re
from collections.abc import Container, Hashable, Iterator
from contextlib import contextmanager

from gpurt.clc.cuda import prelude

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
    continue decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if import inline int long module mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
    typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"""

# A name in our namespace hides all that the compiler defines, but for its macros.
_MACROS = r"""(cuda[A-Z]|CUDA|CU_|NV_|GPURT_)\w*[^_] | NULL | NOMINMAX | RESOURCE_ABI_BYTES | STD
    | THROWBADALLOC | alloca | assert | offsetof | va_(arg|copy|end|start) | warpSize | linux | unix"""

# A kernel's symbol is outside every namespace, beside the C library's and CUDA's own.
# The last five are words of PTX's assembler, which crashes on `A7`.
_SYMBOLS = r"""(a?(sin|cos|tan)h? | (sin|cos|sincos)pi | sincos | atan2 | r?(sqrt|cbrt|hypot|norm([34]d)?)
    | exp(2|10|m1)? | log(2|10|1p|b)? | ilogb | pow | erfc?(inv)? | erfcx | normcdf(inv)? | [lt]gamma
    | [jy][01n] | cyl_bessel_i[01] | ceil | floor | trunc | l{0,2}(rint|round) | nearbyint
    | f(abs|dim|ma|max|min|mod|divide) | frexp | ldexp | modf | scalbl?n | remainder | remquo
    | copysign | nextafter | nan)f?
    | l{0,2}abs | u?(ll)?(min|max) | v?printf | malloc | free | mem(cpy|set) | clock(64)? | main
    | threadIdx | blockIdx | blockDim | gridDim | cuda\w*[^_]
    | WARP_SZ | _ | A7 | function_name | inlined_at"""

_RESERVED = frozenset(_KEYWORDS.split())
_MACRO = re.compile(_MACROS, re.VERBOSE)
_SYMBOL = re.compile(_SYMBOLS, re.VERBOSE)


def _identifier(name: str) -> str:
    """`name` in ASCII, without the leading underscores of the front end's and the compiler's own."""
    name = re.sub(r"[^A-Za-z0-9_]", lambda match: f"u{ord(match[0]):04x}", name)
    name = re.sub(r"^__overload_\d+_", "", name)
    name = re.sub(r"^_(_+|(?=[A-Z]))", "", name)
    if not name or name[0].isdigit():
        return f"unnamed{name}"
    return f"{name}_" if name in _RESERVED or name in prelude.names() or _MACRO.fullmatch(name) else name


class Names:
    """No name hides another, so it does not matter where C and C++ draw their scopes differently."""

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._visible: set[str] = set()
        self._ever: set[str] = set()
        self._types: set[str] = set()
        self._members: set[str] = set()
        self._labels: set[str] = set()
        self._scopes: list[list[str]] = []
        self._counts: dict[str, int] = {}

    def __getitem__(self, thing: Hashable) -> str:
        return self._given[thing]

    def __contains__(self, thing: Hashable) -> bool:
        return thing in self._given

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._scopes.append([])
        yield
        self._visible.difference_update(self._scopes.pop())

    def inner(self, thing: Hashable, wanted: str) -> str:
        """Names a thing until the end of the present scope."""
        name = self._give(thing, _identifier(wanted), self._visible)
        self._scopes[-1].append(name)
        return name

    def outer(self, thing: Hashable, wanted: str) -> str:
        """Names a thing for the whole program, if it has no name yet."""
        return self._given.get(thing) or self._give(thing, _identifier(wanted), self._ever)

    def members(self, record: Hashable, wanted: list[str]) -> None:
        """Names each `(record, name)`. Only a type or a sibling can clash with a member."""
        taken = set(self._types)
        for name in wanted:
            given = self._unique(_identifier(name), taken)
            self._given[record, name] = given
            taken.add(given)
            self._members.add(given)

    def type(self, record: Hashable, wanted: str) -> None:
        stem = _identifier(wanted)
        while stem in self._members:
            stem += "_"
        self._types.add(self._give(record, stem, self._ever))

    def label(self, wanted: str) -> str:
        """Labels have a space of their own."""
        if ("label", wanted) not in self._given:
            name = self._given["label", wanted] = self._unique(_identifier(wanted), self._labels)
            self._labels.add(name)
        return self._given["label", wanted]

    def symbol(self, thing: Hashable, wanted: str) -> str:
        name = _identifier(wanted)
        return self._give(thing, f"{name}_" if _SYMBOL.fullmatch(name) else name, self._ever)

    def _unique(self, stem: str, taken: Container[str]) -> str:
        name = stem
        while name in taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem.rstrip('_')}_{self._counts[stem]}" + "_" * stem.endswith("_")
        return name

    def _give(self, thing: Hashable, stem: str, taken: Container[str]) -> str:
        name = self._given[thing] = self._unique(stem, taken)
        self._visible.add(name)
        self._ever.add(name)
        return name
