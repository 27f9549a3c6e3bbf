import re

from qapu_project.home import ROOT

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def prose_of(page):
    """Without the code blocks, in which a comment looks like a heading."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def relative_links(page):
    """Each link and image, as the file that it leads to and its anchor."""
    text = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for link in re.findall(r'(?:\]\(|<img src=")([^)"\s]+)', text):
        if not re.match("[a-z]+:", link):
            path, _, anchor = link.partition("#")
            yield (page.parent / (path or page.name)).resolve(), anchor


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_to_a_file_and_a_heading_that_exist():
    broken = []
    for page in [README, ROOT / "CHANGELOG.md", *DOCS]:
        for target, anchor in relative_links(page):
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.relative_to(ROOT)} links to {target}#{anchor}")
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = {target for target, _ in relative_links(README)}
    assert [page.name for page in DOCS if page not in listed] == []
