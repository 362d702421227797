"""The Jinja environment of the HTML reports."""

from pathlib import Path

import jinja2

from voxstate.evaluation.results import select_records
from voxstate.report import formatting


def render_template(template_name: str, /, **variables: object) -> bytes:
    """Render `template_name` with `variables` as UTF-8.

    Values are HTML-escaped. Using an undefined name or attribute raises jinja2.UndefinedError.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_estimate": formatting.format_estimate,
        "format_number": formatting.format_number,
        "format_verdict": formatting.format_verdict,
        "redact_directories": formatting.redact_directories,
        "select_records": select_records,
    }
    html = environment.get_template(template_name).render(formatting=formatting, **variables)
    return html.encode(errors="replace")
