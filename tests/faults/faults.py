"""The faults. Each kind strikes from a thread of its own, so they overlap."""

import errno
import math
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import psutil
import redis

from gpuplatform.runtime import processes
from gpuplatform.runtime.home import Home
from tests.support.stack import wait_until

DISK_BYTES = 400 * 2**20
HOUR = 3600


class Faults:
    def __init__(self, stack, second_worker, server, disk, switches, seed):
        self.stack, self.second_worker, self.server = stack, second_worker, server
        self.disk, self.switches, self.seed = disk, switches, seed
        self.redis = redis.from_url(stack.settings["REDIS_URL"])
        self.clock_offset, self.clock_lock = 0, threading.Lock()

    def kinds(self):
        """Each with its share in a thousand. `up` waits ever longer to restart what dies within a minute."""
        return {
            "Redis flushed": (self.flush_redis, 200),
            "backend cut off": (self.cut_off_backend, 140),
            "policy raising": (self.break_policy, 140),
            "clock set ahead, then back": (partial(self.step_clock, HOUR), 130),
            "clock set back, then ahead": (partial(self.step_clock, -HOUR), 130),
            "disk full": (self.fill_disk, 70),
            "second worker killed": (self.second_worker.kill_and_start, 60),
            "PostgreSQL crashed": (self.crash_postgres, 70),
            "PostgreSQL restarted": (partial(self.kill, "postgres", signal.SIGQUIT), 15),
            "first worker killed": (partial(self.kill, "worker", signal.SIGKILL), 15),
            "scheduler killed": (partial(self.kill, "scheduler", signal.SIGKILL), 15),
            "web server killed": (partial(self.kill, "web", signal.SIGKILL), 15),
        }

    def strike(self, total, seconds):
        """At least `total` faults, and one of each kind, over about `seconds`. Returns how many of each."""
        kinds = self.kinds()
        with ThreadPoolExecutor(len(kinds)) as pool:
            counts = {
                name: pool.submit(self._repeat, name, fault, math.ceil(total * share / 1000), seconds)
                for name, (fault, share) in kinds.items()
            }
        return Counter({name: count.result() for name, count in counts.items()})

    def _repeat(self, name, fault, count, seconds):
        chance, began = random.Random(f"{self.seed}-{name}"), time.monotonic()
        for number in range(count):
            due = began + seconds * (number + chance.uniform(0.1, 0.9)) / count
            time.sleep(max(0, due - time.monotonic()))
            fault()
        return count

    def flush_redis(self):
        self.redis.flushall()

    def cut_off_backend(self):
        self.server.cut_off = True
        time.sleep(1.5)
        self.server.cut_off = False

    def break_policy(self):
        (self.switches / "policy").touch()
        time.sleep(1.5)
        (self.switches / "policy").unlink()

    def step_clock(self, seconds):
        """Only the clock that the platform's own processes read: see settings.py."""
        self._shift_clock(seconds)
        time.sleep(2.5)
        self._shift_clock(-seconds)

    def _shift_clock(self, seconds):
        with self.clock_lock:
            self.clock_offset += seconds
            draft = self.switches / "clock.new"
            draft.write_text(str(self.clock_offset))
            draft.replace(self.switches / "clock")

    def fill_disk(self):
        assert self.disk.is_mount(), "Only the run's own small disk may be filled."
        assert shutil.disk_usage(self.disk).total == DISK_BYTES
        filler, until = self.disk / "filler", time.monotonic() + 3
        with filler.open("wb") as file:
            while time.monotonic() < until:  # It also takes whatever others free meanwhile.
                _take_free_room(file, self.disk)
                time.sleep(0.05)
        filler.unlink()

    def crash_postgres(self):
        """When one of its processes is killed, it ends the others, and recovers from its log."""

        def log_writers():
            helpers = [child for server in self._service("postgres") for child in server.children()]
            return [helper for helper in helpers if "walwriter" in " ".join(helper.cmdline())]

        _signal_when_there(log_writers, signal.SIGKILL)

    def kill(self, name, signal_number):
        _signal_when_there(partial(self._service, name), signal_number)

    def _service(self, name):
        """Looked for among the children of `up`, since the file of pids is stale on a full disk."""
        pid, children = self.stack.pid_of(name), psutil.Process(self.stack.process.pid).children()
        return [child for child in children if child.pid == pid and child.status() != psutil.STATUS_ZOMBIE]


def _signal_when_there(find, signal_number):
    def sent():
        with suppress(psutil.NoSuchProcess, IndexError):
            find()[0].send_signal(signal_number)
            return True

    wait_until(sent, "the process that is to be killed")


def _take_free_room(file, disk):
    if free := shutil.disk_usage(disk).free:
        try:
            os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, free)
        except OSError as error:
            if error.errno != errno.ENOSPC:  # Another process has just taken some.
                raise


class SecondWorker:
    def __init__(self, stack):
        self.service = processes.worker(Home(stack.home), {})
        self.environment = stack.env | stack.settings

    def __enter__(self):
        with self.service.log.with_name("second-worker.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.service.command, env=self.environment, stdout=log, stderr=log
            )
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def kill_and_start(self):
        self.__exit__()
        self.__enter__()
