"""Reviews a repository a file at a time, and sums up what was found.

omni program --team examples/agents.yaml examples/review.py '*.py'
"""

import subprocess
import sys

from omni import Pool, opt, parallel, program, schema

Finding = schema(line=int, severity={"type": "string", "enum": ["low", "high"]}, problem=str, fix=opt(str))
Review = schema(findings=[Finding])

team = program()
listed = subprocess.check_output(["git", "ls-files", "-z", "--", *sys.argv[1:]], encoding="utf-8")
files = listed.split("\0")[:-1]

with Pool(8):
    reviews = parallel(files, lambda file: team.reviewer(f"Review {file}", schema=Review, attempts=2)).complete(0.9)

findings = [
    f"{file}:{found['line']}: {found['severity']}: {found['problem']}"
    for file, review in reviews.pairs
    for found in review["findings"]
]
for file in reviews.missing:
    print(f"{file} was not reviewed", file=sys.stderr)
if findings:
    listing = "\n".join(findings)
    summary = team.writer(f"Sum up these findings, the worst first:\n{listing}", wait=True).output()
    print(f"{listing}\n\n{summary}")
else:
    print(f"Nothing was found in {len(reviews.pairs)} files.")
