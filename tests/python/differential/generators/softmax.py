"""Softmax and its relatives."""

from differential import generator


@generator("Softmax", "LogSoftmax", since=13)
def softmax(case):
    x = case.input(case.type(), case.shape(min_rank=1), special=False)
    case.node(x, axis=case.maybe(case.axis(x.rank)))
