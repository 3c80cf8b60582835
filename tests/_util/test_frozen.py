import copy
import dataclasses
import inspect
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, asdict

import pytest

from lodestar._util.frozen import Frozen, field, replace


class Mark(Frozen):
    pass


class Point(Frozen):
    x: int
    y: int = 0
    note: str = field(default="", kw_only=True, compare=False, repr=False)


class Path(Point):
    steps: list = field(default_factory=list)


def test_values_are_equal_by_class_and_compared_fields():
    assert len({Point(1), Point(1, 0), Point(y=0, x=1, note="a"), Mark(), Mark()}) == 2
    assert Point(1) != Point(1, 2)
    assert Point(1) != Path(1)


def test_it_is_a_dataclass():
    path = replace(Path(1, 2, [3], note="a"), y=5)
    assert asdict(path) == {"x": 1, "y": 5, "note": "a", "steps": [3]}
    assert dataclasses.replace(path, x=7) == replace(path, x=7) != path
    assert repr(path) == "Path(x=1, y=5, steps=[3])"
    assert pickle.loads(pickle.dumps(path)) == copy.deepcopy(path) == path
    assert list(inspect.signature(Path).parameters) == ["x", "y", "steps", "note"]
    assert Path.__match_args__ == ("x", "y", "steps")
    assert Path(1).steps is not Path(1).steps


@pytest.mark.parametrize(
    ("ordered", "named", "message"),
    [
        ((), {}, "missing 1 required positional argument: 'x'"),
        ((1, 2, "a"), {}, "takes from 2 to 3 positional arguments"),
        ((1,), {"x": 1}, "multiple values for argument 'x'"),
        ((1,), {"z": 1}, "unexpected keyword argument 'z'"),
    ],
)
def test_wrong_arguments_are_refused(ordered, named, message):
    with pytest.raises(TypeError, match=message):
        Point(*ordered, **named)


def test_nothing_can_change():
    with pytest.raises(FrozenInstanceError):
        Point(1).x = 2
    with pytest.raises(FrozenInstanceError):
        del Point(1).x


def test_a_load_imports_nothing_slow_that_it_has_no_use_for():
    code = "import sys, lodestar; lodestar.load('builtin:demo').encode('a'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"dataclasses", "inspect", "random", "shutil"}.isdisjoint(loaded)
