import signal
import subprocess
import sys

import pytest

SCRIPT = """
import time
from manymodes.runtime.signals import deferred, interruptible
from manymodes.sft.child import call_in_child

def train():
    with deferred() as signals:
        print("training", flush=True)
        for _ in range(3000):
            if signals:
                return print("saved", flush=True)
            time.sleep(0.01)

if __name__ == "__main__":
    import script

    with interruptible():
        call_in_child(script.train)
"""


@pytest.mark.parametrize(("number", "last_words"), [(signal.SIGTERM, "saved\n"), (signal.SIGKILL, "")])
def test_the_child_ends_with_its_parent(tmp_path, number, last_words):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "training\n"
        parent.send_signal(number)
        # The pipe closes only once the child has gone as well.
        assert parent.communicate(timeout=10)[0] == last_words
