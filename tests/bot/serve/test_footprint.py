import subprocess
import sys


def test_the_supervisor_loads_no_config_and_no_store():
    script = "import sys, handraise.bot.serve.supervisor; print({'pydantic', 'redis'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_an_idle_service_loads_no_library_that_its_config_does_not_need():
    script = """
import sys
import handraise.bot.api.app, handraise.bot.api.intake, handraise.bot.delivery.workers
import handraise.bot.scanning.worker, handraise.bot.serve.periodic, handraise.bot.serve.supervisor
print(sorted({"PIL", "authlib", "httpx", "icalendar", "numpy", "prompt_toolkit"} & set(sys.modules)))
import cel
print(cel.evaluate("1 + 1"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n2\n"
