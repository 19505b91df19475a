"""`train publish`, and hub:OWNER/NAME wherever a model is named, against a mock of the Hub."""

import json
import re
import shutil
import sys
from dataclasses import replace

import pytest
import yaml
from huggingface_hub import constants
from markdown_it import MarkdownIt

import captioning
from captioning import ChangeCaptioner, InputError, ThemeCaptioner
from captioning.core.checkpoints import SHIPPED, read_metadata, save_metadata
from captioning.core.privacy import without_paths
from captioning.server.registry import Registry
from tests.commands import run_command
from tests.mock_hub import mock_hub
from train.cli import cli as train

BRIEF = ["entropy.epochs=0.25", "entropy.validations=1", "reinforce.epochs=0", "data.held_out=1", "data.scenes=4"]
BRIEFLY = [word for setting in BRIEF for word in ("--set", setting)]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # METEOR's Java takes ten seconds to start
    with mock_hub(tmp_path / "hf") as hub:
        yield hub


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A WWT checkpoint whose backbone needs no download."""
    out = tmp_path_factory.mktemp("runs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        assert run_command("run", "tiny-wwt", "--out", out, "--no-test", *BRIEFLY, command=train).exit_code == 0
    return out / "tiny-wwt"


@pytest.fixture
def published(hub, tiny):
    assert publish(tiny, "me/tiny").exit_code == 0
    hub.requests.clear()
    return hub.repositories["models/me/tiny"]


@pytest.fixture
def photos(tmp_path, cat):
    (folder := tmp_path / "photos").mkdir()
    for name in ("cat", "coffee", "rocket"):
        shutil.copy(cat.with_stem(name), folder)
        (folder / f"{name}.txt").write_text(f"a red {name} and a blue cube")
    return folder


def publish(*arguments):
    return run_command("publish", *arguments, command=train)


def with_record(checkpoint, folder, **changes):
    shutil.copytree(checkpoint, folder)
    save_metadata(replace(read_metadata(folder), **changes), folder)
    return folder


def test_what_is_published_loads_as_the_same_model(published, tiny, cat):
    assert published.private
    (weights,) = (file.name for file in tiny.glob("*.safetensors"))
    assert set(published.files) == {".gitattributes", "README.md", "checkpoint.json", weights}
    ours, theirs = captioning.load(tiny), ThemeCaptioner.load("hub:me/tiny")
    assert (theirs.name, theirs.source) == ("tiny", f"hub:me/tiny@{published.head}")
    assert theirs.info.fingerprint == ours.info.fingerprint and theirs.explain(cat).words == ours.explain(cat).words
    with pytest.raises(InputError, match="tiny: this checkpoint does not describe changes"):
        ChangeCaptioner.load("hub:me/tiny")


def test_only_two_files_are_fetched_and_they_then_serve_offline(hub, published, monkeypatch):
    published.commit(published.files | {"modeling.py": b"raise SystemExit", "other.safetensors": b""})
    model = captioning.load("hub:me/tiny")
    fetched = sorted(path.rpartition("/")[2] for method, path in hub.requests if method == "GET" and "resolve" in path)
    assert len(fetched) == 2 and fetched[0] == "checkpoint.json" and fetched[1].startswith("weights-")

    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert captioning.load("hub:me/tiny").source == captioning.load(model.source).source == model.source
    with pytest.raises(InputError, match="hub:me/other: it is not on this computer and could not be downloaded"):
        captioning.load("hub:me/other")
    assert not hub.requests


def test_a_repository_that_cannot_be_used_gets_a_sentence(hub, published, monkeypatch, cat):
    record = json.loads(published.files["checkpoint.json"])

    def with_keys(**keys):
        return {"checkpoint.json": json.dumps(record | keys).encode()}

    hub.add("models/me/bert", {"config.json": b"{}"})
    hub.add("models/me/alien", {"checkpoint.json": b'{"step": 4}'})
    hub.add("models/me/later", with_keys(format=99))
    hub.add("models/me/pickled", with_keys(weights="weights.pkl") | {"weights.pkl": b""})
    hub.add("models/me/half", with_keys())
    hub.add("models/me/cut", with_keys() | {record["weights"]: published.files[record["weights"]][:-9]})
    monkeypatch.delenv("HF_TOKEN")
    for source, cause in {
        "hub:me/tiny": "or it is private.*hf auth login",
        "hub:me/absent": "there is no such repository",
        "hub:me/bert": "holds no checkpoint.json.*hf:me/bert",
        "hub:me/bert@v2": "no branch, tag or commit v2",
        "hub:me/alien": "its checkpoint.json is not one that can be used",
        "hub:me/later": "format 99.*Upgrade it",
        "hub:me/pickled": "not safetensors",
        "hub:me/half": "holds no weights-",
        "hub:me/cut": "its weights are damaged",
        "hub:tiny": "is named as hub:OWNER/NAME",
        "hub:me/tiny/more": "is named as hub:OWNER/NAME",
    }.items():
        result = run_command("describe", cat, "--model", source)
        assert result.exit_code == 1 and re.fullmatch(f"Error: hub:.*{cause}.*\n", result.stderr), result.stderr
    assert not any(path.endswith(".pkl") for _, path in hub.requests)


def test_a_users_own_module_called_hub_still_loads(tmp_path, monkeypatch):
    (tmp_path / "hub.py").write_text("from examples.toy_model import model")
    monkeypatch.syspath_prepend(tmp_path)
    assert captioning.load("hub:model").source == "hub:model"
    del sys.modules["hub"]


def test_every_command_takes_a_published_checkpoint(published, photos, tmp_path, monkeypatch):
    pinned = f"hub:me/tiny@{published.head}"
    result = run_command("evaluate", "hub:me/tiny", photos, "--ensemble", pinned, "--json")
    assert json.loads(result.stdout)["cases"] == 3

    offered = []
    monkeypatch.setattr("captioning.server.app.launch", lambda models, *_, **__: offered.extend(models))
    assert run_command("app", "--checkpoint", "hub:me/tiny", "--model", pinned).exit_code == 0
    assert [model.source for model in offered] == [pinned, pinned]

    brief = ["--set", "entropy.epochs=1", "--set", "detector.epochs=0"]
    assert run_command("adapt", "hub:me/tiny", photos, "--out", tmp_path, *brief, command=train).exit_code == 0
    more = ["run", "tiny-wwt", "--from", "hub:me/tiny", "--out", tmp_path, "--no-test", *BRIEFLY]
    assert run_command(*more, command=train).exit_code == 0
    for record in map(read_metadata, (tmp_path / "mine", tmp_path / "tiny-wwt")):
        assert record.training["from"] == pinned and pinned in record.command

    result = run_command("score", "hub:me/tiny", "--no-test", "--also", photos, command=train)
    assert "tiny on photos" in result.stdout and "only printed" in result.stderr
    (cached,) = (tmp_path / "hf").rglob("checkpoint.json")
    assert cached.is_symlink() and cached.read_bytes() == published.files["checkpoint.json"]


def test_a_run_never_makes_the_app_download(hub, published, photos, tmp_path):
    captioning.analyze(photos, "hub:me/tiny", out=tmp_path / "a.run", curves=0, progress=False)
    hub.requests.clear()
    registry = Registry(runs=[tmp_path / "a.run"])
    with pytest.raises(InputError, match=f"start the app with --model hub:me/tiny@{published.head},"):
        registry.model_of_run(registry.run("a"), "tiny")
    assert not hub.requests
    registry = Registry(["hub:me/tiny"], [tmp_path / "a.run"])
    assert registry.model_of_run(registry.run("a"), "tiny") is registry.model("tiny")


def test_nothing_else_is_overwritten_unasked(hub, published, tiny):
    first = published.head
    assert publish(tiny, "me/tiny").exit_code == 0  # the same model, perhaps with more scores
    published.commit(published.files | {"README.md": published.files["README.md"] + b"My own words.\n"})
    foreign = hub.add("models/me/bert", {"config.json": b"{}"}, private=True)
    heads = published.head, foreign.head
    for arguments, cause in {
        (tiny, "me/tiny"): "a card that was edited",
        ("mvam", "me/tiny"): "holds another checkpoint",
        (tiny, "me/bert"): "holds something else, such as config.json",
    }.items():
        result = publish(*arguments)
        assert result.exit_code == 1 and cause in result.stderr and "--replace" in result.stderr
    assert (published.head, foreign.head) == heads

    assert publish("mvam", "me/tiny", "--replace").exit_code == 0
    weights = [path for path in published.files if path.endswith(".safetensors")]
    assert weights == [file.name for file in (SHIPPED / "mvam").glob("*.safetensors")]
    assert isinstance(captioning.load("hub:me/tiny"), ChangeCaptioner)
    assert isinstance(captioning.load(f"hub:me/tiny@{first}"), ThemeCaptioner)


def test_nothing_becomes_public_unasked(hub, published, tiny):
    empty = hub.add("models/me/open")
    assert "add --public" in publish(tiny, "me/open").stderr and len(empty.commits) == 1
    assert "It is public" in publish(tiny, "me/open", "--public").stdout and "checkpoint.json" in empty.files
    assert "It is public" in publish(tiny, "me/new", "--public").stdout
    assert "It is private" in publish(tiny, "me/tiny", "--public").stdout and published.private


def test_a_refused_upload_gets_a_sentence(hub, tiny, tmp_path, monkeypatch):
    assert "OWNER/NAME" in publish(tiny, "tiny").stderr
    assert "not a folder with a checkpoint.json" in publish(tmp_path, "me/tiny").stderr and not hub.requests
    monkeypatch.delenv("HF_TOKEN")
    assert re.fullmatch(r"Error: The Hub refused me/tiny .* `hf auth login`.\n", publish(tiny, "me/tiny").stderr)


def test_nothing_of_this_computer_is_published(hub, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "qzuser")
    record = read_metadata(tiny)
    skipped = {"METEOR": r"could not start C:\Users\qzuser\secret tools\java.exe"}
    folder = with_record(
        tiny,
        tmp_path / "mine",
        command="python -m train run tiny-wwt --data '/home/qzuser/secret plans/birds' --data qzuser",
        data=["/mnt/secret/birds", "qzuser_photos"],
        training=record.training | {"from": "~qzuser/secret/start", "scored": {"qzuser/test": "0"}},
        scores={"qzuser/test": record.scores["val"] | {"skipped": skipped}},
    )
    (folder / "secret.txt").write_text("")
    before = (folder / "checkpoint.json").read_bytes()
    assert publish(folder, "me/tiny").exit_code == 0
    files = hub.repositories["models/me/tiny"].files
    assert not re.search("qzuser|secret", repr(files)) and (folder / "checkpoint.json").read_bytes() == before
    shared = json.loads(files["checkpoint.json"])
    assert shared["command"] == "python -m train run tiny-wwt --data birds --data user"
    assert shared["data"] == ["birds", "user_photos"]
    assert shared["scores"]["user/test"]["protocol"] == record.scores["val"]["protocol"]
    assert captioning.load("hub:me/tiny").info.fingerprint == captioning.load(tiny).info.fingerprint


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/home/a b/c.jpg: not a picture, and/or cut", "c.jpg: not a picture, and/or cut"),
        ("/a/before.png → /a/after.png", "before.png → after.png"),
        (r"No such file: 'D:\\a\\b.png'", "No such file: 'b.png'"),
        (r"\\server\share\b.png", "b.png"),
        ("../../home/a/b.png", "b.png"),
        ("hf:/home/a/model", "hf:model"),
        ("train/0.jpg, hub:me/a, https://example.org/a/b, 1 / 2 /think", None),
    ],
)
def test_a_path_is_cut_down_to_its_last_name(text, shared):
    assert without_paths(text) == (shared or text)


def staged_card(checkpoint, tmp_path, *options):
    assert publish(checkpoint, "me/my_own_model", "--stage-only", tmp_path / "staged", *options).exit_code == 0
    _, front, body = (tmp_path / "staged" / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    return yaml.safe_load(front), MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(body)


def test_the_card_says_what_the_record_does(hub, tmp_path):
    front, page = staged_card("wwt-rl", tmp_path)
    assert "license" not in front and front["pipeline_tag"] == "image-to-text" and not hub.requests
    scores = read_metadata("wwt-rl").scores
    assert page.count("<tr>") == 1 + len(scores) and f">{scores['val']['CIDEr']:.1f}<" in page
    said = ["hub:me/my_own_model", "google/siglip-base-patch16-224", "non-commercial", "not comparable", "too high"]
    assert [words for words in said if words not in page] == []


def test_users_text_stays_text_in_the_card(tiny, tmp_path):
    text = "a|b ``<img src=x>`` *c* [d](e)\n---\n# f"
    scores = {text: {"CIDEr": 1.0, "cases": 2, "protocol": text}}
    folder = with_record(tiny, tmp_path / "mine", data=[text], supervision=text, command=text, scores=scores)
    front, page = staged_card(folder, tmp_path, "--license", "mit\ngated: true")
    assert front["license"] == "mit\ngated: true" and "gated" not in front
    assert page.count("a|b ``&lt;img src=x&gt;`` *c* [d](e) --- # f") == 6  # the command is quoted word by word
    assert not re.search("<(img|a|hr)", page) and page.count("<h1>") == 1 and page.count("<td") == 3
