name: test
on: [push, pull_request]

jobs:
  wheels:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: bash .ci/run

  ros:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-24.04
    container: ros:${{ matrix.distro }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install the ROS dependencies
        run: |
          apt-get update
          apt-get install -y python3-venv ros-${{ matrix.distro }}-moveit-msgs
          rosdep update
          rosdep install --from-paths . --ignore-src -y
      - name: Test with the real message_filters, cv_bridge, tf2_ros and launch
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          test/ros_env/run pip install 'pytest>=7,<8'
          test/ros_env/run python -m pytest test/ros
