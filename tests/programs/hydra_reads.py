"""For each JSON line with an override, answers what Hydra's own parser makes of it."""

import json
import sys
import warnings

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override


def plain(value):
    return repr(Override._convert_value(value))


def read(text):
    (override,) = parser.parse_overrides([text])
    is_sweep = override.is_sweep_override()
    values = list(override.sweep_iterator()) if is_sweep else [override._value]
    return {
        "key": override.get_key_element(),
        "sweep": is_sweep,
        "values": list(map(plain, values)),
    }


warnings.simplefilter("ignore")
parser = OverridesParser.create()
for line in sys.stdin:
    try:
        print(json.dumps(read(json.loads(line))), flush=True)
    except Exception:
        print("null", flush=True)
