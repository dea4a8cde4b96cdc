import pytest


@pytest.fixture(autouse=True)
def waiting_for_each_click(monkeypatch):
    monkeypatch.setattr("toolkit.widgets.display.PATIENCE", None)
