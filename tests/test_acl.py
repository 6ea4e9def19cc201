import numpy as np
import pytest
from support import same

import qstage
from qstage import TensorInfo
from qstage.acl import NEGEMMLowpQuantizeDownInt32ToUint8Scale as Scale
from qstage.acl import NEGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPoint as ByFixedPoint

each_class = pytest.mark.parametrize("kind", [Scale, ByFixedPoint])


@each_class
@pytest.mark.parametrize(
    ("width", "dtype", "bounds", "message"),
    [
        (21, "uint8", (0, 205), ""),
        (21, "uint8", (8, 300), "max is 300; it must be in 0..255"),
        (20, "int32", (0, 205), "out has dtype int32; it must be uint8"),
        (21, "uint8", (-1, -1), "min is -1; it must be in 0..255"),
        (21, "uint8", (9, 8), "min is 9 and max is 8; min must not exceed max"),
    ],
)
def test_validate_and_configure_agree(kind, width, dtype, bounds, message):
    infos = TensorInfo((13, width), "int32"), TensorInfo((width,), "int32"), TensorInfo((13, width), dtype)
    status = kind.validate(*infos, *bounds)
    assert (bool(status), status.message) == (not message, message)
    if message:
        with pytest.raises(qstage.ValidationError, match=message):
            kind().configure(*(np.zeros(info.shape, info.dtype) for info in infos), 1, 1, 1, *bounds)


@pytest.mark.parametrize(("kind", "parameters"), [(Scale, (40, 2, 3)), (ByFixedPoint, (2**30, 1, 10))])
@pytest.mark.parametrize(("bounds", "expected"), [((), [0, 13, 255]), ((7, 7), [0, 13, 255]), ((5, 205), [5, 13, 205])])
def test_run(kind, parameters, bounds, expected):
    acc, bias, out = np.zeros((13, 3), "i4"), np.zeros(3, "i4"), np.zeros((13, 3), "u1")
    function = kind()
    function.configure(acc, bias, out, *parameters, *bounds)
    acc[...], bias[...] = [-999, 8, 9999], 4
    assert function.run() is None
    same(out, [expected] * 13)


@each_class
def test_misuse(kind):
    with pytest.raises(qstage.ValidationError, match="configure must come before"):
        kind().run()
    assert "output is None" in kind.validate(TensorInfo((2, 2), "i4"), None, None).message
    with pytest.raises(qstage.ValidationError, match="result_shift is 32"):
        kind().configure(np.zeros(2, "i4"), None, np.zeros(2, "u1"), 1, *((1, 32) if kind is Scale else (32, 1)))
