import threading

import accelerate
import pytest

from hfbridge.pytorch.devices import Mover


@pytest.fixture(autouse=True)
def no_earlier_accelerator():
    def forget():
        accelerate.state.AcceleratorState._reset_state(True)
        accelerate.state.GradientState._reset_state()

    forget()
    yield
    forget()


@pytest.fixture
def sent(monkeypatch):
    """The thread on which each shipment was sent to a device."""
    threads, send = [], Mover.send
    monkeypatch.setattr(
        Mover, "send", lambda *args: threads.append(threading.current_thread()) or send(*args)
    )
    return threads
