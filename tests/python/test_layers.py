"""The check that keeps includes pointing upward."""

import pytest

from tools.check_layers import violations


def check(root, includer, line):
    for name in ["include/tenon/a.h", "src/base/a.h", "src/graph/a.h", "src/mxnet/a.h", includer]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / includer).write_text(f"{line}\n")
    return list(violations(root.resolve()))


@pytest.mark.parametrize(
    ("includer", "line"),
    [
        ("src/graph/b.c", '#include "base/a.h"'),
        ("src/graph/b.c", '#include "graph/a.h"'),
        ("src/graph/inner/b.c", '#include "../a.h"'),
        ("src/base/b.c", "#include <stdio.h>"),
        ("cli/b.c", "#include <tenon/a.h>"),
    ],
)
def test_allowed(tmp_path, includer, line):
    assert check(tmp_path, includer, line) == []


@pytest.mark.parametrize(
    ("includer", "line", "complaint"),
    [
        ("src/base/b.c", '#include "graph/a.h"', "src/base may not include src/graph/a.h"),
        ("src/base/b.c", '# include "../graph/a.h"', "src/base may not include src/graph/a.h"),
        ("src/quantize/b.c", '#include "mxnet/a.h"', "may not include src/mxnet/a.h"),
        ("include/tenon/b.h", '#include "base/a.h"', "may not include src/base/a.h"),
        ("python/native/b.c", "#include <base/a.h>", "python may not include src/base/a.h"),
        ("src/stray/b.c", "", "src/stray has no row"),
    ],
)
def test_refused(tmp_path, includer, line, complaint):
    [message] = check(tmp_path, includer, line)
    assert message.startswith(includer)
    assert complaint in message
