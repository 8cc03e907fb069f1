"""Print the parameter page from the settings: python docs/make_parameters.py > docs/parameters.md"""

import json
from dataclasses import fields

from boxdet_ros.core.settings import Settings

print("""# Parameters

The node, `params_file:=` and `boxdet detect --config` take the same ROS parameter file:

```yaml
/**:
  ros__parameters:
    target_frame: base_link
    workspace: [0.3, -0.8, 0.0, 1.5, 0.8, 1.6]
```

Lengths are metres. Volumes and directions are in the target frame. A list of zeros means "not set". Most can be
[changed while the node runs](ros.md#changing-settings-while-it-runs).
`1` is accepted for `1.0`, but a file given straight to `--params-file` must not mix the two in
one list, which ROS itself refuses.

A file may hold sections for several nodes. The detector takes the wildcards that match it, then its own section:
`/NAMESPACE/box_detector`, or else `box_detector`. Each of these stops the start with a message:

- a misspelt name, or a value out of range; a volume with an edge over 30 m, which is taken for millimetres
- a key or section given twice, a setting outside `ros__parameters`, or a second YAML document
- the detector's settings under a name that is not the detector's
- `exclusions` or `workspace` with different values in two of the detector's sections
- for `--config`, which has no namespace to go by, sections for more than one detector

`config/damr.yaml` sets `target_frame: base_link`, `fixed_frame: odom` and `gripper: dual_arm`.
`config/depalletizer.yaml` sets `up: [0, 0, -1]`.

<!-- Written by docs/make_parameters.py. -->

| Name | Default | Accepts | Meaning |
|---|---|---|---|""")
for setting in fields(Settings):
    print(
        f"| `{setting.name}` | `{json.dumps(setting.default)}` | {setting.metadata['rule']} | "
        f"{setting.metadata['doc']} |"
    )
