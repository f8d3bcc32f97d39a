"""The page for a committee."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, export
from tests.export.cases import TEXTS
from tests.helpers import mixed


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            (_, _), (_, source) = attributes
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.images.append("".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.text += data + " "


def test_the_page_has_every_part_and_users_text_stays_text():
    rng, name = np.random.default_rng(0), '<b x="$a$">\x01&amp;日'
    X = pd.DataFrame({name: rng.normal(size=600), "<i>": np.resize(TEXTS, 600)})
    y = np.where(X[name] + (X["<i>"] == TEXTS[-1]) * 3 > 0, "</td><script>", "$no")
    model = BoostedGPClassifier(monotonic_cst={name: 1}, max_terms=4, random_state=0).fit(X, y)
    source = export.to_html(model.set_params(monotonic_cst=None), X, y, title="<u>Ours")
    page, shown = Page(source), name.replace("\x01", "\\x01")
    assert source.isascii() and not page.tags & {"b", "i", "u", "script", "link"}
    for part in (
        "<u>Ours",
        f"never falls as these grow {shown}",
        "Most terms 4",
        f"Accuracy on the rows of this report {model.score(X, y):.4g}",
        "Training rows 600",
        f"scikit-learn {sklearn.__version__}",
        *model.terms_["text"],
    ):
        assert part in page.text
    assert len(page.images) == 4
    assert all(part in "".join(page.images) for part in (shown, TEXTS[-1], "observed", "log loss"))


@pytest.mark.parametrize("kind", [BoostedGPClassifier, BoostedGPRegressor])
@pytest.mark.slow
def test_the_digests_follow_the_data_and_the_model(kind):
    X, y = mixed(300, 3)
    y = y if kind is BoostedGPClassifier else X.age * 1.0
    model = kind(terms=["age"], max_rounds=0, random_state=0).fit(X, y)
    first, other = (
        re.findall(r"<td>([0-9a-f]{64})<", export.to_html(model, rows, y))
        for rows in (X, X.assign(age=X.age + 1))
    )
    assert first[0] != other[0] and first[1] == other[1]
