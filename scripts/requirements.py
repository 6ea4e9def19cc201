"""Prints what qstage and the named extras require, for environments that pip cannot install qstage into."""

import sys
from importlib.metadata import requires

for requirement in requires("qstage") or []:
    package, _, marker = requirement.partition(";")
    if not marker or any(marker.strip() == f'extra == "{extra}"' for extra in sys.argv[1:]):
        print(package.replace(" ", ""))
