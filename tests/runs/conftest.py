import pytest

from helpers.toy_tasks import parse_row, write_card


@pytest.fixture(scope="module")
def tree_card(tmp_path_factory):
    rows = [
        parse_row(f"[IN:{domain.upper()} {domain} at [SL:TIME {time} ] ]") | {"domain": domain}
        for domain in ("ride", "repair")
        for time in ("noon", "two", "ten")
    ]
    return write_card(tmp_path_factory.mktemp("trees"), "parse", rows)


@pytest.fixture
def fits(monkeypatch):
    """For each fit of an encoder: whether it went on from a trained one, and its number of rows."""
    from dialoglue.models.encoder.model import EncoderModel

    calls, fit = [], EncoderModel.fit

    def counting(model, stage):
        calls.append((hasattr(model, "network"), len(stage.train)))
        fit(model, stage)

    monkeypatch.setattr(EncoderModel, "fit", counting)
    return calls
