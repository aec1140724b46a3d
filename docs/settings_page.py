"""Write the settings page of the docs: `python docs/settings_page.py > docs/settings.md`."""

from kerascrf.settings import describe_default, describe_values, grouped_settings

INTRODUCTION = """\
# Settings

Each setting is a flag (`--batch-size 16`), a keyword of `kerascrf.train` (`batch_size=16`), and a key of the TOML file
that `--config` names. Flags and keywords override the file, and a path in the file starts from the file's folder.
`--out`, `--resume` and `--config` belong to [the command](training.md), and cannot stand in the file.

Where a default depends on the corpus, the run writes the value that it chose in its `config.toml`.
"""
TABLE_HEADER = ["| Setting | Meaning | Default | Values |", "| --- | --- | --- | --- |"]


def page() -> str:
    """Give the page in Markdown, with a table for each group of `train --help`."""
    lines = INTRODUCTION.splitlines()
    for heading, settings in grouped_settings().items():
        lines += ["", f"## {heading}", "", *TABLE_HEADER]
        for setting in settings:
            cells = [f"`{setting.name}`", setting.metadata["help"], describe_default(setting), describe_values(setting)]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")
