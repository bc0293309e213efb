"""A document's tenant holds through whatever people do with their files."""

import json
import os
import shutil
from pathlib import Path

import pytest

from rna import Principal
from tests.knowledge.support import knowledge_at, texts, write

ACME = {"tenant": "acme"}


def seen_by(knowledge, tenant):
    return sorted(
        {text.strip() for text in texts(knowledge.search("x", 50, principal=who(tenant)))}
    )


def who(tenant):
    return Principal(id="u", tenant=tenant)


def rename_the_folder(knowledge, docs):
    (docs / "acme").rename(docs / "corp")
    return docs / "corp"


def give_a_subfolder_an_encoding(knowledge, docs):
    knowledge.add(write(docs / "acme/old", {"b.md": "Secret."}), encoding="cp1250")
    return docs / "acme/old"


def tag_the_parent(knowledge, docs):
    knowledge.add(docs, metadata={"language": "en"})
    return docs / "acme"


def rename_the_file(knowledge, docs):
    (docs / "acme/a.md").rename(docs / "moved.md")
    return docs / "acme"


@pytest.mark.parametrize(
    "change", [rename_the_folder, give_a_subfolder_an_encoding, tag_the_parent, rename_the_file]
)
@pytest.mark.parametrize("place", ["docs/acme", "docs/acme/**/*.md"])
def test_a_tenant_holds_for_old_files_and_new(knowledge, docs, place, change):
    write(docs, {"acme/a.md": "Secret.", "open.md": "Open."})
    knowledge.add(place, metadata=ACME)
    knowledge.add(docs)
    write(change(knowledge, docs), {"0.md": "Secret too."})
    knowledge.add(write(docs, {"new.md": "Open too."}))
    assert seen_by(knowledge, "globex") == ["Open too.", "Open."]
    assert {"Secret too.", "Secret."} < set(seen_by(knowledge, "acme"))


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_tenant_holds_when_its_project_is_relocated(tmp_path, monkeypatch, relocate):
    monkeypatch.chdir(write(tmp_path / "old", {"acme/a.md": "Secret.", "open.md": "Open."}))
    knowledge = knowledge_at(tmp_path / "index")
    knowledge.add("acme", metadata=ACME)
    monkeypatch.chdir(relocate(tmp_path / "old", tmp_path / "new"))
    knowledge.add(write(Path(), {"acme/0.md": "Secret too."}))
    assert seen_by(knowledge, "globex") == ["Open."]


def test_a_tenant_holds_when_its_link_points_elsewhere(knowledge, docs):
    write(docs, {"v1/a.md": "Secret.", "v2/b.md": "Secret too."})
    for version, options in (("v1", {"metadata": ACME}), ("v2", {})):
        Path("current").unlink(missing_ok=True)
        Path("current").symlink_to(docs / version)
        knowledge.add("current", **options)
    assert (seen_by(knowledge, "globex"), len(seen_by(knowledge, "acme"))) == ([], 2)


def test_a_deleted_namesake_gives_its_tenant_to_nobody(knowledge, tmp_path, monkeypatch):
    for tenant, name in (("acme", "contract.md"), ("globex", "other.md")):
        monkeypatch.chdir(write(tmp_path / tenant, {name: f"For {tenant}."}))
        knowledge.add(".", metadata={"tenant": tenant})
    (tmp_path / "acme/contract.md").unlink()
    knowledge.add(write(Path(), {"contract.md": "Price."}))
    assert seen_by(knowledge, "globex") == ["For globex.", "Price."]
    assert "Price." not in seen_by(knowledge, "acme")


def test_a_tenant_is_changed_or_lifted_by_saying_so(knowledge, docs):
    knowledge.add(write(docs / "acme", {"a.md": "Secret."}), metadata=ACME)
    knowledge.add(docs, metadata={"tenant": "globex"})
    knowledge.add(write(docs / "acme", {"b.md": "New."}))
    assert (seen_by(knowledge, "acme"), seen_by(knowledge, "globex")) == ([], ["New.", "Secret."])
    knowledge.add(docs, metadata={"tenant": None})
    assert seen_by(knowledge, None) == ["New.", "Secret."]


@pytest.mark.parametrize("tenant", ["acme", 42])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "---\n# owner: legal\ntenant: T\n---\nSecret."),
        ("a.md", '---\n"tenant": T\n---\nSecret.'),
        ("a.md", "---\nlast reviewed: 2024\n\ntenant: T\n---\nSecret."),
        ("a.jsonl", '{"tenant": T, "note": "Secret."}\n'),
        ("a.jsonl", '{"metadata": {"tenant": T}, "note": "Secret."}\n' * 2),
        ("a.json", '{"count": 1, "items": [{"tenant": T, "text": "Secret."}]}'),
        ("a.json", '[{"page": 1, "items": [{"tenant": T, "note": "Secret."}]}]'),
        ("a.json", '[{"account": {"tenant": T}, "note": "Secret."}]'),
        ("a.json", '{"data": {"by_id": {"7": {"tenant": T, "note": "Secret."}}}}'),
    ],
)
def test_a_tenant_inside_a_file_holds_in_any_layout(knowledge, docs, name, content, tenant):
    knowledge.add(write(docs, {name: content.replace("T", json.dumps(tenant)), "b.txt": "Open."}))
    assert "Secret." not in " ".join(seen_by(knowledge, "globex"))
    assert "Secret." in " ".join(seen_by(knowledge, str(tenant)))


def test_a_files_own_tenant_outlasts_a_move_of_its_project(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "old", {"docs/a.md": "Secret.", "docs/g.md": "Globex's."}))
    knowledge = knowledge_at(tmp_path / "index")
    knowledge.add("docs", metadata=ACME)
    knowledge.add("docs/g.md", metadata={"tenant": "globex"})
    monkeypatch.chdir(shutil.move(tmp_path / "old", tmp_path / "new"))
    knowledge.add("docs")
    assert (seen_by(knowledge, "acme"), seen_by(knowledge, "globex")) == (
        ["Secret."],
        ["Globex's."],
    )


def test_a_tenant_follows_a_folder_that_is_indexed_under_its_new_name(knowledge, docs):
    knowledge.add(write(docs / "acme", {"a.md": "Secret."}), metadata=ACME)
    knowledge.add(write((docs / "acme").rename("corp"), {"b.md": "Secret too."}))
    assert seen_by(knowledge, "globex") == []


@pytest.mark.parametrize("place", ["current", "current/*.md"])
def test_a_tenant_that_was_given_through_a_link_outlasts_it(knowledge, docs, place):
    Path("current").symlink_to(write(docs, {"a.md": "Secret."}))
    knowledge.add(place, metadata=ACME)
    Path("current").unlink()
    knowledge.add(write(docs, {"b.md": "Secret too."}))
    assert (seen_by(knowledge, "globex"), len(seen_by(knowledge, "acme"))) == ([], 2)


def test_files_that_cannot_be_told_apart_are_withheld_until_their_tenant_is_named(knowledge, docs):
    for tenant in ("acme", "bolt"):
        os.utime(write(docs / tenant, {"a.md": f"For {tenant}."}) / "a.md", (0, 0))
        knowledge.add(docs / tenant, metadata={"tenant": tenant})
    for tenant in ("acme", "bolt"):
        (docs / tenant).rename(docs / f"{tenant}-2")
    for _ in range(2):
        assert ["nobody is shown it" in str(each) for each in knowledge.add(docs).problems] == [
            True
        ] * 2
    assert seen_by(knowledge, "acme") == seen_by(knowledge, "bolt") == []
    assert not knowledge.add(docs / "acme-2", metadata=ACME).problems
    assert seen_by(knowledge, "acme") == ["For acme."]


def test_a_plain_copy_of_a_tenants_file_is_withheld(knowledge, tmp_path, monkeypatch):
    for project, options in (("old", {"metadata": ACME}), ("new", {})):
        monkeypatch.chdir(write(tmp_path / project, {"a.md": f"Secret, {project} copy."}))
        os.utime("a.md", (0, ord(project[0])))
        report = knowledge.add(".", **options)
    assert (len(report.problems), seen_by(knowledge, "globex")) == (1, [])
