"""A digest as one HTML page that needs nothing else: no script, font or image."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from reclaimd.reports.digest.chart import draw
from reclaimd.reports.digest.content import Digest
from reclaimd.reports.history import format_change, loss_sentences
from reclaimd.units import format_date, format_size


def render_page(digest: Digest) -> str:
    templates = Environment(
        loader=PackageLoader("reclaimd.reports.digest", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"size": format_size, "change": format_change, "date": format_date}
    chart = draw(digest.year)
    layer_of = {name: number for number, layer in enumerate(chart.layers) for name in layer.harnesses}
    return templates.get_template("page.html").render(
        digest=digest,
        chart=chart,
        colours=[layer_of.get(each.name, "none") for each in digest.week.harnesses],
        losses=loss_sentences(digest.week),
    )
