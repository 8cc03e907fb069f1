# Luxonis OAK.
color/image: /oak/rgb/image_raw
color/camera_info: /oak/rgb/camera_info
depth/image: /oak/stereo/image_raw
depth/camera_info: /oak/stereo/camera_info
