# Start the driver with align_depth.enable:=true.
color/image: /camera/camera/color/image_raw
color/camera_info: /camera/camera/color/camera_info
depth/image: /camera/camera/aligned_depth_to_color/image_raw
depth/camera_info: /camera/camera/aligned_depth_to_color/camera_info
