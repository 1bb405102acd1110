"""Prints each task of each YAML file as SkyPilot would send it to an admin policy, or why it cannot be read.

Reads the files' texts as JSON, by name. Run it with no network: SkyPilot downloads catalogs that it lacks.
"""

import json
import sys

from sky.utils import dag_utils, yaml_utils

written = {}
for name, text in json.load(sys.stdin).items():
    try:
        tasks = dag_utils.load_dag_from_yaml_str(text).tasks
        written[name] = [yaml_utils.dump_yaml_str(task.to_yaml_config()) for task in tasks]
    except Exception as error:
        written[name] = str(error)
print("\n" + json.dumps(written))
