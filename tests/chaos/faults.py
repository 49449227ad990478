"""What befalls the site. Each fault ends by itself, and returns False if it found nothing to strike."""

import signal
import time
from contextlib import contextmanager, suppress

import psutil
import redis

from tests.chaos import policy
from tests.chaos.site import family, to_each

_UNLIMITED = psutil.RLIM_INFINITY


class Faults:
    def __init__(self, site, office, dice, seconds):
        """`seconds`: how long a fault lasts, on average."""
        self._site, self._office, self._dice, self._seconds = site, office, dice, seconds

    def kill_bot(self):
        self._dice.choice(self._site.bots).kill()

    def kill_worker(self):
        self._dice.choice(self._site.workers).kill()

    def kill_part(self):
        parts = [part for host in self._site.hosts for part in family(host.process)[1:]]
        to_each([self._dice.choice(parts)], "kill")

    def kill_gateway(self):
        process = self._office.gateway.process
        to_each(found := family(process) if process else [], "kill")
        return bool(found)

    def kill_redis(self):
        self._kill(self._site.world.redis)
        time.sleep(self._dice.random())
        self._site.world.redis.start()

    def drop_socket(self):
        self._site.wait_for(lambda: self._site.slack.connections, "Slack's socket")
        self._site.slack.drop_sockets(None)

    def pause_bot(self):
        self._pause(self._dice.choice(self._site.bots).process)

    def pause_worker(self):
        self._pause(self._dice.choice(self._site.workers).process)

    def pause_redis(self):
        self._pause(self._site.world.redis.process)

    def full_disk(self):
        """No host can write a byte: no screenshot, seal or line of its log. For Redis, see `torn_log`."""
        self._limit_files(0)
        try:
            self._let_it_last()
        finally:
            self._limit_files(_UNLIMITED)

    def torn_log(self):
        """Redis's disk fills in the middle of a write, and SIGXFSZ ends it there."""
        server = self._site.world.redis
        self._wait_for_rewrite()
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_CORE, (0, 0))
        with self._paused(server.process):
            log = max(server.folder.glob("appendonlydir/*.incr.aof"), key=lambda path: path.stat().st_mtime)
            process.rlimit(psutil.RLIMIT_FSIZE, (log.stat().st_size + self._dice.randrange(1, 3000),) * 2)
        self._site.wait_for(lambda: server.process.poll() is not None, "Redis to fill its disk")
        is_torn = not log.read_bytes().upper().endswith(b"EXEC\r\n")
        server.start()
        self._wait_for_rewrite()
        return is_torn

    def reload(self):
        """A file that is no config, and then one that moves the temp out of finance or back in."""
        site = self._site
        for text in ("rules: [{name: all, autonomy: allow, steps: 5}]\n", None):
            if text:
                site.world.config_path.write_text(text)
            else:
                site.configs.write(roles=policy.roles(with_temp=not site.configs.has_temp))
            # The others notice the file by themselves.
            self._dice.choice(site.hosts).process.send_signal(signal.SIGHUP)
            site.sleep(min(self._seconds, 2))

    def break_team_file(self):
        """Its last good copy must serve. The rule below it would allow anything."""
        self._site.configs.write_file("team.yaml", "rules: [{name: all, steps: 5}]\n")
        self._site.sleep(max(self._seconds, 2))
        self._site.configs.write_file("team.yaml", policy.TEAM_RULES)

    def change_people(self):
        self._site.configs.move_the_clerk()

    def clock_back(self):
        self._move_clock(-self._dice.uniform(10, 240))

    def clock_ahead(self):
        """Not far: a deadline that is set meanwhile keeps its agent waiting that much longer."""
        self._move_clock(self._dice.uniform(3, 6) * self._seconds)

    def fail_over_from_dead_master(self):
        with self._failing_over() as old:
            self._kill(old)
        old.start()
        old.client().replicaof("127.0.0.1", self._site.sentinel.master.port)

    def fail_over_from_paused_master(self):
        """It wakes believing that it is still the master, and takes writes until Sentinel tells it."""
        with self._failing_over() as old:
            old.process.send_signal(signal.SIGSTOP)
        old.process.send_signal(signal.SIGCONT)

    @contextmanager
    def _failing_over(self):
        sentinel = self._site.sentinel
        self._site.wait_for(sentinel.is_whole, "two replicas")
        yield (old := sentinel.master)
        self._site.wait_for(lambda: sentinel.follow() is not old, "Sentinel to promote a replica")

    def _kill(self, server):
        to_each(family(server.process), "kill")
        server.process.wait()

    def _let_it_last(self):
        self._site.sleep(self._seconds * self._dice.uniform(0.5, 1.5))

    def _pause(self, process):
        with self._paused(process):
            self._let_it_last()

    @contextmanager
    def _paused(self, process):
        to_each(processes := family(process), "suspend")
        try:
            yield
        finally:
            to_each(processes, "resume")

    def _limit_files(self, size):
        for host in self._site.hosts:
            # Twice, for a part that was born in between.
            for _ in range(2):
                to_each(family(host.process), "rlimit", psutil.RLIMIT_FSIZE, (size, _UNLIMITED))

    def _move_clock(self, seconds):
        self._site.set_clock(seconds)
        self._let_it_last()
        self._site.set_clock(0)

    def _wait_for_rewrite(self):
        """Handraise has Redis rewrite its log after each start, since a torn one is unsafe to load twice."""

        def is_rewritten():
            with suppress(redis.RedisError), self._site.world.redis.client() as client:
                state = client.info("persistence")
                return state["aof_rewrites"] and not state["aof_rewrite_in_progress"]

        self._site.wait_for(is_rewritten, "Redis to rewrite its log")


ANYWHERE = [
    "kill_bot", "kill_worker", "kill_part", "kill_gateway", "drop_socket", "pause_bot", "pause_worker",
    "full_disk", "reload", "clock_back", "clock_ahead", "break_team_file", "change_people",
]  # fmt: skip
ON_ONE_REDIS = ["kill_redis", "pause_redis", "torn_log"]
WITH_SENTINEL = ["fail_over_from_dead_master", "fail_over_from_paused_master"]
