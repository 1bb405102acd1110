"""A job that saves a checkpoint as a trainer does: from a script, beside a forked worker, through `tee`."""

TRAINS = """cat > train.py <<'END'
import os, signal, sys, time
worker = os.fork()
if not worker:
    time.sleep(900)
def save(*_):
    print("saving", flush=True)
    time.sleep({seconds})
    is_alive = os.waitpid(worker, os.WNOHANG) == (0, 0)
    print("saved", flush=True)
    with open("{file}", "a") as file:
        file.write("whole" if is_alive else "without its worker")
    os.kill(worker, signal.SIGKILL)
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
print("training", flush=True)
time.sleep(900)
END
echo '{python} train.py; echo inner went on' > train.sh
bash train.sh | tee train.log
echo outer went on"""


def trainer(file, seconds, python="python3"):
    return TRAINS.format(file=file, seconds=seconds, python=python)
