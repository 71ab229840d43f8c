"""Can either sensor stand in for the other, and what is lost if not?"""

from pathlib import Path

import deficiency as dfc

DATA = Path(__file__).parent / "data"
sensors = {name: dfc.read_channel(DATA / f"sensor_{name}.csv")[0] for name in "ab"}

for given, target in ("ab", "ba"):
    order = dfc.blackwell_order(sensors[given], sensors[target], side="output")
    if order:
        print(f"{given} simulates {target} through\n{order.randomizer.round(3)}\n")
    else:
        task = order.decision_problem
        print(f"{given} earns {order.deficiency.value:.4f} less than {target} on the utilities")
        print(task.utility.round(3).assign(prior=task.prior.round(3)))
