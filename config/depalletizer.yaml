# An overhead camera and a suction gripper. docs/parameters.md lists every parameter.
/**:
  ros__parameters:
    up: [0.0, 0.0, -1.0]
    gripper: suction
