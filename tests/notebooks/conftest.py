import pytest


@pytest.fixture(autouse=True)
def models_are_loaded_once(shared_weights):
    pass


@pytest.fixture
def empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
    monkeypatch.chdir(tmp_path)
    return tmp_path
