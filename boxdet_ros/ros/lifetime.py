"""Start a node, spin it, and stop it cleanly."""

import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from boxdet_ros.core.errors import BoxdetError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_WAKE_S = 0.25
AnyNode = TypeVar("AnyNode", bound=Node)


def _spin_once(executor: SingleThreadedExecutor, survive: bool) -> None:
    try:
        executor.spin_once(_WAKE_S)
    except Exception:
        if not survive:
            raise
        traceback.print_exc()
        time.sleep(_WAKE_S)  # a fault that lasts must not flood the log


def run_node(
    make: Callable[[], AnyNode], until: Callable[[AnyNode], bool] = lambda _: False, survive: bool = False
) -> int:
    """Returns the exit status. A fault that the user can put right gives one message and status 1.

    With `survive`, an error in a callback is printed and the node goes on.

    rclpy's own signal handler shuts the context down under a thread that is still publishing, so signals are handled
    here.
    """
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)  # there is nothing to tidy yet, and start-up may be deep in a compiler
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # ROS could not parse an argument or a parameter file
        print(f"boxdet_ros: {error}", file=sys.stderr)
        return 1
    stop: list[int] = []
    try:
        node, executor = make(), SingleThreadedExecutor()
        for number in _SIGNALS:
            signal.signal(number, lambda received, _frame: stop.append(received))
        try:
            executor.add_node(node)
            while not (stop or until(node)):
                _spin_once(executor, survive)
        finally:
            node.destroy_node()
    except (BoxdetError, OSError) as error:
        print(f"boxdet_ros: {error}", file=sys.stderr)
        return 1
    finally:
        rclpy.try_shutdown()
    return 0
