"""The text of --help. It is the comments in the YAML files, so that a key is explained where its default lives."""

import re

from diffpalm.composer import CONFIGS, choices, command_groups, read_yaml

_HOW = """Set a key as key=value, as --key value, or in a YAML file named by config=FILE.
-m key=a,b runs once for each value. --cfg job prints the settings and stops."""


def usage(command: str, summary: str) -> str:
    path = CONFIGS / f"{command}.yaml"
    own = read_yaml(path)
    parts = [f"python -m diffpalm.{command} [key=value ...]", summary.strip(), _HOW]
    parts.append(re.sub(r"\Adefaults:\n( .*\n)*", "", path.read_text("utf-8")).strip())
    for name, file in choices("shared").items():
        if f"shared/{name}" in own["defaults"]:
            parts.append("\n".join(key for key in file.read_text("utf-8").splitlines() if key.split(":")[0] not in own))
    for group, default in command_groups(command).items():
        lines, files = [f"{group}= chooses one of these (default: {default or 'none'})"], choices(group)
        for name, file in files.items():
            title, *keys = (line for line in file.read_text("utf-8").splitlines() if "@package" not in line)
            lines.append(f"  {name:<{2 + max(map(len, files))}}{title.lstrip('# ')}")
            if name == default:
                lines += [
                    " " * 6 + (key if key[0] == " " or group == "experiment" else f"{group}.{key}") for key in keys
                ]
        parts.append("\n".join(lines))
    if (CONFIGS / "paper" / f"{command}.yaml").is_file():
        parts.append("config=paper selects the paper's own settings.")
    return "\n\n".join(parts)
