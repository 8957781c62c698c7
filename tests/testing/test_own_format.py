from edgetensor.testing import Case, DelegateConformance
from models import ONES
from own_format import GainDelegate, GainFormat


class TestAFormatOfOnesOwn(DelegateConformance):
    target = "gain:cpu"
    engine_modules = ()
    delegate = GainDelegate()
    formats = (GainFormat(),)

    def own_cases(self):
        return [Case(b"GAIN 3", [ONES], [3 * ONES])]
