"""The HTML page, and the figures in reports."""

from html.parser import HTMLParser

import numpy as np
import pytest
from survey_tools import customers, fit, pd

from ckmeans.segment.wording import format_means

pytest.importorskip("jinja2")


class Page(HTMLParser):
    def __init__(self, model, folder):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), set(), []
        model.report(folder / "report.html")
        self.feed((folder / "report.html").read_text("utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.pieces.append(data)


def test_the_page_has_every_part(tmp_path):
    kinds, table = customers(200)
    table = table.assign(shop=np.take(["Oak", "Elm"], kinds % 2), id=range(200))
    model = fit(table, "auto", 1 + kinds, profile=["shop"])
    text = Page(model, tmp_path).text
    for group, share in enumerate(model.describe()["share"]):
        assert f"Group {group} {share:.0%} {model.cluster_sizes_[group]} rows stable" in text
    assert f"4, chosen {model.k_scores_['silhouette'][2]:.3f}" in text
    assert "shop Elm 100% 0% 100% 0% 60%" in text
    for words in "weighted", "last_visit early", "logarithmic scale", "id : identifier":
        assert words in text


def test_the_page_asks_for_nothing_and_keeps_text_as_text(tmp_path):
    texts = ['<script>alert("x")</script>', "<img src=x> {{ 7 * 7 }}", '" onclick="x']
    table = pd.DataFrame({texts[0]: texts[1:] * 10, "x": [1.5, 9] * 10, "<u>": texts[:2] * 10})
    page = Page(fit(table, 2, profile=["<u>"]), tmp_path)
    assert all(text in page.text for text in [*texts, "<u>"])
    assert not page.tags & {"script", "img", "link", "u"}
    assert not page.attributes & {"src", "href", "onclick"}
    assert "url(" not in page.text and "@import" not in page.text


def test_a_centred_column_has_a_mean_of_zero():
    values = np.random.default_rng(1).normal(size=70) + 7 * (np.arange(70) % 2)
    assert fit(pd.DataFrame({"z": values - values.mean()}), 2).traits(0)[0].overall == 0
    assert format_means([-0.93, 2.1e-8]) == ["-0.93", "0"]
    assert format_means([3e-9, 2.1e-8]) == ["3e-09", "2.1e-08"]
    assert format_means([2007.26, 2008.5]) == ["2007.3", "2008.5"]
