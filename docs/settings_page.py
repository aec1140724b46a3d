"""The settings page of the docs: `python docs/settings_page.py > docs/settings.md`."""

from kerascrf.settings import describe_default, describe_values, listed_settings

INTRODUCTION = """\
# Settings

Each setting is a flag (`--batch-size 16`), a keyword of `kerascrf.train` (`batch_size=16`), and a key of the TOML file
that `--config` names. Flags and keywords override the file, and a path in the file starts from the file's folder.

| Setting | Default | Values | Meaning |
| --- | --- | --- | --- |
"""


def page() -> str:
    rows = (
        f"| `{each.name}` | {describe_default(each)} | {describe_values(each)} | {each.metadata['help']} |\n"
        for each in listed_settings()
    )
    return INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    print(page(), end="")
