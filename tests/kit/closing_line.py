"""The line that ends a turn which changed files."""

from clawhold.features.undo.tally import ClosingLine
from tests.kit.processes import eventually


async def until_counted(rig):
    """Wait as a model does that takes its time to answer, after its last tool call."""
    (feature,) = (each for each in rig.agent._bridge.features if isinstance(each, ClosingLine))
    (counting,) = feature._counting.values()
    await eventually(lambda: counting.ahead and counting.ahead.done())
