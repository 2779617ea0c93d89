"""A damaged model loads or gets our error, within the limits of support/mutations.py."""

import contextlib
import json

import pytest

from paddle_compat._files import FormatError
from paddle_compat._files.saved_model import SavedModel
from paddle_compat._models import builder, convert, loading
from paddle_compat._models.training import Options, Training
from parity.converters import FAMILIES, replay
from parity.converters.replay import Recorded
from support import mutations, process
from support.models import CLASSIFIERS, CONTROL_FLOW, FLUID, TWO_ENDS

pytestmark = pytest.mark.slow

COUNT = 40


def test_damaged_copies_of_the_samples():
    loadable = [*CLASSIFIERS, *TWO_ENDS, *FLUID]
    folders = [sample.folder for sample in (*loadable, *CONTROL_FLOW)]
    done = process.python("-m", "support.mutations", 0, COUNT, *folders, cwd=process.ROOT / "tests")
    outcomes = json.loads(done.stdout)
    failures = [
        f"{name}, {outcome}"
        for name, counts in outcomes.items()
        for outcome in counts.keys() - {"loaded", "refused"}
    ]
    assert not failures, "\n".join(failures)
    for sample in loadable:  # the damage is neither all harmless nor all fatal
        assert min(outcomes[str(sample)].get(each, 0) for each in ("loaded", "refused")) >= 3


def test_no_damaged_operation_is_taken_for_a_bug_of_ours(tmp_path, monkeypatch):
    """Each operator of each format, with each of its attributes and operands wrong in turn."""
    monkeypatch.setattr(builder, "_SPARE_NODES", 10**6)  # all the copies go into one graph
    tried = set()
    for family in FAMILIES:
        replay.unpack(family, tmp_path)
        for case in (Recorded(tmp_path / name) for name in replay.names(family)):
            if not case.raises:
                convert_with_damage(SavedModel("load_model", case.model).program, tried)
    assert len(tried) > 400


def convert_with_damage(program, tried):
    operations = program.needed_for(program.outputs)
    if all((program.format, each.type) in tried or each.blocks for each in operations):
        return
    training = Training(program, program.outputs, Options())
    build = builder.Builder(program, loading.writers_rules(program), training)
    for operation in operations:
        convert.add_operation(operation, build)
    for operation in reversed(operations):  # so that no damaged result is another's input
        # The readers make control flow themselves, so a file cannot damage it in these ways.
        if (program.format, operation.type) not in tried and not operation.blocks:
            tried.add((program.format, operation.type))
            for damaged in mutations.damaged_operations(operation):
                with contextlib.suppress(FormatError):  # a bug of ours is a RuntimeError
                    convert.add_operation(damaged, build)
