"""JUnit XML: a suite for each column, and a test case for each cell."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from gpurt_conformance.formats.table import printable
from gpurt_conformance.report import Report, Status
from gpurt_conformance.verdict import Verdict

_TAGS = {
    Status.FAIL: "failure",
    Status.CRASH: "error",
    Status.TIMEOUT: "error",
    Status.UNSUPPORTED: "skipped",
    Status.KNOWN_FAILURE: "skipped",
}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, verdict: Verdict) -> bytes:
    root = Element("testsuites", name="gpurt conformance")
    suites = {
        column.id: SubElement(root, "testsuite", name=printable(column.id)) for column in report.columns
    }
    for cell in report.cells:
        case = SubElement(suites[cell.column], "testcase", time=f"{cell.seconds:.3f}")
        case.attrib |= {"classname": printable(cell.column), "name": printable(cell.check)}
        if tag := _TAGS.get(cell.status):
            _explain(case, tag, cell.status, "\n".join(filter(None, [cell.detail, cell.case, cell.command])))
    if verdict.problems:  # A reader of this file alone must see that the run failed.
        suite = SubElement(root, "testsuite", name="the run")
        for number, problem in enumerate(verdict.problems, 1):
            case = SubElement(suite, "testcase", classname="the run", name=f"problem {number}")
            _explain(case, "failure", "problem", problem)
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTS.items()}
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def _explain(case: Element, tag: str, kind: str, text: str) -> None:
    text = printable(text)
    SubElement(case, tag, type=str(kind), message=text.partition("\n")[0]).text = text
