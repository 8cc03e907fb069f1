# A dual-arm mobile robot. docs/parameters.md lists every parameter.
/**:
  ros__parameters:
    target_frame: base_link
    fixed_frame: odom
    gripper: dual_arm
