# With depth_registration off, the node registers depth through TF.
color/image: /camera/color/image_raw
color/camera_info: /camera/color/camera_info
depth/image: /camera/depth/image_raw
depth/camera_info: /camera/depth/camera_info
