"""``disen doctor``."""

import json
import sys
from dataclasses import asdict

import typer

from disen_dgl.cli.options import AsJson
from disen_dgl.doctor import diagnose


def doctor(as_json: AsJson = False) -> None:
    """Check the install, and name the remedy for what is broken."""
    print("Checking. The first time, this also compiles the kernel.", file=sys.stderr)
    findings = diagnose()
    healthy = all(finding.ok for finding in findings)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": [asdict(each) for each in findings]}))
    else:
        for finding in findings:
            print(f"{'ok' if finding.ok else 'FAIL':<5}{finding.name:<15}{finding.detail}")
            if finding.remedy:
                print(f"{'':<20}Remedy: {finding.remedy}")
    raise typer.Exit(0 if healthy else 1)
