import pytest
from forge import TOKEN, Forge
from lab import Lab, write_case


@pytest.fixture
def cases(tmp_path):
    write_case(tmp_path / "cases", "double")
    return tmp_path / "cases"


@pytest.fixture
def start(tmp_path):
    labs = []
    yield lambda *arguments, **config: labs.append(Lab(tmp_path / "data", *arguments, **config)) or labs[-1]
    for lab in labs:
        lab.close()


@pytest.fixture
def forge(tmp_path, monkeypatch):
    """Its main branch has the case `double`."""
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    forge = Forge(tmp_path / "repository")
    write_case(forge.folder, "double")
    forge.commit()
    yield forge
    forge.close()


@pytest.fixture
def start_bot(forge, start):
    def start_bot(review=False, repo="team/kernels", **config):
        github = {"repo": repo, "api": forge.url, "poll_seconds": 0.1, "write_seconds": 0, "review": review}
        return start(github=github, repository={"url": str(forge.folder)}, **config)

    return start_bot
