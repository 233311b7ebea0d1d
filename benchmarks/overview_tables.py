"""The table of docs/results.md that names the software and the machines."""

from benchmarks.markdown import Tables
from benchmarks.records import FOLDER, load_environment


def _environment() -> str:
    records = [load_environment(path.stem) for path in FOLDER.glob("*.json")]
    software = {
        ", ".join(f"{name} {version}" for name, version in facts.items() if name != "hardware")
        for facts in records
    }
    machines = sorted({facts["hardware"] for facts in records})
    heading = f"Measured with {'; and with '.join(sorted(software))}, on these machines:"
    return "\n".join([heading, "", *(f"- {machine}" for machine in machines)])


TABLES: Tables = {"environment": _environment}
