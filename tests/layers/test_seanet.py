"""A real 16x8 convolution, against the golden output that comes with TFLite Micro."""

import numpy as np
from support import real_model, same

import qstage


def test_the_golden_output_needs_64_bit_accumulators(backend):
    path = real_model("more/seanet_conv0")
    model = qstage.load(path, like="tflite-micro", backend=backend)
    [operator] = model.operators
    (x, w, b), y = operator.node.inputs, operator.output
    image, golden = (
        np.loadtxt(path.with_name(f"{path.stem}_{part}.csv"), np.int16, delimiter=",").reshape(tensor.shape)
        for part, tensor in (("input", x), ("golden", y))
    )
    same(model(image), golden)

    acc, scales = qstage.conv2d(image, w.values), (x.scales, w.scales, y.scales)
    same(qstage.reference.requantize(acc, operator.layer.stage, b.values), golden)
    same(qstage.requantize(acc, operator.layer.stage, b.values, backend=backend), golden)
    narrow = qstage.from_scales(*scales, like="tflite-micro", dtype="int16")
    assert np.count_nonzero(qstage.requantize(acc, narrow, b.values) != golden) == 227
    assert qstage.identify(acc, golden, *scales, bias=b.values, acc_dtype="int64")[0] == ("tflite-micro", 0, 0)
