import pytest

import gpurt
from gpurt_reference.profiles import PROFILES

DEVICE = next(device for device in PROFILES if device.spec == "reference:nvidia")


def floats(expression):
    return dict.fromkeys(expression.names, "float")


def type_of(text):
    expression = gpurt.Expression(text)
    return expression.type(DEVICE, floats(expression))


def test_free_names_are_all_but_functions_types_components_and_constants():
    expression = gpurt.Expression("(unsigned int)max(max, M_PI_F) +\n(float2)(y, 1e-3f).x * true + y")
    assert expression.names == ("max", "y")
    assert expression.code({"max": "p", "y": "q"}).startswith("(( unsigned int ) max ( p , M_PI_F ) + ")
    assert expression.type(DEVICE, floats(expression)) == "float"


@pytest.mark.parametrize(
    ("text", "column", "complaint"),
    [
        ("x; x", 2, "';' can't be part"),
        ("({ x })", 2, "'{' can't be part"),
        ("x // y", 3, "'//' can't be part"),
        ("x /* y */", 3, "can't be part"),
        ("x\n#define y", 1, "'#' can't be part"),
        ("x \\\n+ y", 3, "can't be part"),
        ("x ??> y", 3, "can't be part"),
        ("x %> y", 3, "can't be part"),
        ("x[1]", 2, "can't be part"),
        ("x \N{MINUS SIGN} y", 3, "can't be part"),
        ("x\0", 2, "can't be part"),
        ('printf("x")', 8, "can't be part"),
        ("x) + (y", 2, "closes none"),
        ("exp(x", 4, "never closed"),
        (" ", 1, "is empty"),
        ("x = 1", 3, "may assign to nothing"),
        ("x <<= 1", 3, "may assign to nothing"),
        ("x++", 2, "may assign to nothing"),
        ("_Pragma(x) x", 1, "not _Pragma"),
        ("x * half", 5, "'half' is a type"),
        ("x, y", None, "comma would drop"),
        ("(&x + 1 > &x)", None, "no pointer"),
        ("x + get_global_id(0)", 5, "nothing but their arguments"),
        ("x + converted(x)", 5, "undeclared identifier 'converted'"),
        ("bias + fmx(x, 0)", 8, "undeclared identifier 'fmx'"),
        ("x +\n  y % 2", 5, "invalid operands"),
        ("x + ", 3, "expected expression"),
        ("(x) y", 5, r"expected '\)'"),
        ("x if x > 0 else 0", 3, "operator is missing"),
        ("x ** 2", 3, "write pow"),
        ("1 + np.exp(x)", 5, "no members"),
        ("max(x, 0)", 1, "ambiguous; give it arguments of one type"),
        ("(float2)(x, y)", 1, "must give one number"),
    ],
)
def test_all_but_arithmetic_is_refused_with_a_caret_into_the_text(text, column, complaint):
    with pytest.raises(gpurt.BuildError, match=complaint) as caught:
        type_of(text)
    error = caught.value
    assert (error.file, error.source_line) == ("<expression>", text.split("\n")[error.line - 1])
    assert error.column == (column or error.column)
    assert str(error).endswith("| " + " " * (error.column - 1) + "^")


@pytest.mark.parametrize("text", [None, b"x", "x+" * 5000 + "x"], ids=["None", "bytes", "long"])
def test_what_is_no_short_string_is_refused(text):
    with pytest.raises(gpurt.ArgumentError, match="an expression"):
        gpurt.Expression(text)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("x > 0 && y < 1 ? exp(x) : fmax(y, 0.0f)", True),
        ("x * (x > 0)", False),
        ("(x > 0) + (y > 0) == 2 ? x : y", False),
        ("any(x > 0) ? x : y", False),
        ("length(x) * x", False),
        ("((float8)(x)).s0 + x", False),
    ],
)
def test_vectors_are_taken_only_where_they_mean_the_same(text, verdict):
    expression = gpurt.Expression(text)
    assert expression.takes_vectors(DEVICE, floats(expression)) is verdict
