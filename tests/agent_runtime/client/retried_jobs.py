"""Jobs for a real RQ worker in test_resume.py."""

from rq import get_current_job

from handraise import AlreadyClaimed, Client

client = Client()
# The worker forks after this, as it does when a module is loaded ahead of its jobs.
client.unclaimed()


@client.gate
def refund(order):
    get_current_job().connection.rpush("refunds", order)


def refund_twice_then_crash():
    job = get_current_job()
    for _ in range(2):
        try:
            refund("8812")
        except AlreadyClaimed:
            job.connection.rpush("refunds", "skipped")
    if job.retries_left:
        raise ConnectionError("the mail server is down")
