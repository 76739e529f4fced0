"""The few operations on indices that xDSL does not know."""

import operator

import numpy as np

from stridefuzz.backends.aie.reader import arithmetic
from stridefuzz.backends.aie.reader.frames import Action
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Statement, handles, statement


@handles("index.constant")
def _constant(parser: DesignParser) -> Statement:
    value, op = np.int64(parser.integer()), statement(results=[INDEX])
    op.meaning = Action("any", lambda frame: frame.set(op.results[0], value))
    return op


@handles("index.add", "index.sub", "index.mul")
def _binary(parser: DesignParser) -> Statement:
    function, left = getattr(operator, parser.op_name.removeprefix("index.")), parser.integer_value()
    parser.expects(",")
    right, op = parser.integer_value(), statement(results=[INDEX])
    op.meaning = Action("any", lambda frame: frame.set(op.results[0], function(frame[left], frame[right])))
    return op


@handles("index.casts", "index.castu", "arith.index_castui")
def _cast(parser: DesignParser) -> Statement:
    cast, source = (
        arithmetic.CASTS["arith.extsi" if parser.op_name == "index.casts" else "arith.extui"],
        parser.integer_value(),
    )
    parser.expects(":")
    parser.parse_type()
    parser.expects("to")
    op = statement(results=[type := parser.parse_type()])
    if (dtype := arithmetic.numpy_type(type)) is None:
        parser.not_modelled(f"the type {type}")
    op.meaning = Action("any", lambda frame: frame.set(op.results[0], cast(frame[source], dtype)))
    return op
