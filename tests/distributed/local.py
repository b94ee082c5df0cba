#!/usr/bin/python3 -IS
"""A distributor that knows nothing of thinweld: it runs each job on this machine, one after the other."""

import json
import subprocess
import sys

with open(sys.argv[-1], encoding="utf-8") as file:
    description = json.load(file)
for job in description["jobs"]:
    if subprocess.run(description["common"]["args"] + job["args"]).returncode != 0:
        sys.exit(1)
