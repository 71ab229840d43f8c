"""A new bottleneck reaches `deficiency curve` by registering itself."""

import json
import subprocess
import sys

from tests.support import HAIR_EYE, ROOT

NEW_BOTTLENECK = """
from deficiency._bottlenecks.db.certificate import DbProblem
from deficiency._bottlenecks.db.solve import Db
from deficiency._bottlenecks.registry import Bottleneck, register
from deficiency._bottlenecks.source import checked_source
from deficiency._bottlenecks.tracing import trace

class NewProblem(DbProblem):
    method = "new"

def new_curve(channel, prior, betas):
    return trace(Db(NewProblem(checked_source(channel, prior)), 1e-8), betas, (), 1e-3, False)

register(Bottleneck(NewProblem, new_curve))
from deficiency._cli import main
main()
"""


def test_the_command_runs_a_bottleneck_that_it_has_never_heard_of():
    arguments = ["curve", HAIR_EYE, "--only", "new", "--beta", "0.1", "--point", "1,1", "--json"]
    command = [sys.executable, "-c", NEW_BOTTLENECK, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    report = json.loads(done.stdout)
    assert not {"db", "ib"} & set(report)
    assert [point["beta"] for point in report["new"]["points"]] == [0.1]
    assert report["new"]["your_points"][0]["verdict"] == "impossible"
