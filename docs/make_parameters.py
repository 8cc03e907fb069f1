"""Print the parameter page from the settings: python docs/make_parameters.py > docs/parameters.md"""

import json
from dataclasses import fields

from boxdet_ros.core.settings import Settings, describe_limits

print("""# Parameters

The node, `params_file:=` and `boxdet detect --config` take the same ROS parameter file:

```yaml
/**:
  ros__parameters:
    target_frame: base_link
    workspace: [0.3, -0.8, 0.0, 1.5, 0.8, 1.6]
```

Lengths are metres. Volumes and directions are in the target frame. A list of zeros means "not set". Parameters are
read once, at start-up, and a misspelt or out-of-range one stops it with a message. `1` is accepted for `1.0`, but a
file given straight to `--params-file` must not mix the two in one list, which ROS itself refuses.

`config/damr.yaml` sets `target_frame: base_link`, `fixed_frame: odom` and `gripper: dual_arm`.
`config/depalletizer.yaml` sets `up: [0, 0, -1]`.

<!-- Written by docs/make_parameters.py. -->

| Name | Default | Accepts | Meaning |
|---|---|---|---|""")
for setting in fields(Settings):
    print(
        f"| `{setting.name}` | `{json.dumps(setting.default)}` | {describe_limits(setting.metadata)} | "
        f"{setting.metadata['doc']} |"
    )
