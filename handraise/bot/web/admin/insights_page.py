"""The Insights page: whether agents ask less, whether people still read, and the learned rules."""

from fastapi import Response

from handraise.bot.learning.rules import list_learned, revoke
from handraise.bot.reports.insights import CHANGED, REGRETTED, insights
from handraise.bot.web.admin.charts import bar_chart
from handraise.bot.web.answer_form import whole_number
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit
from handraise.util import durations

pages = Pages()


def _number(value: float | None) -> str:
    return "—" if value is None else f"{round(value, 2):,g}"


def _share(value: float | None) -> str:
    return "—" if value is None else f"{round(value * 100, 1):g}%"


@pages.get("/insights", "overseer")
def insights_page(visit: Visit) -> Response:
    def duration(seconds: float | None) -> str:
        return "—" if seconds is None else durations.duration(seconds, exact=False).text(visit.locale)

    found = insights(
        visit.commands.store,
        visit.setup,
        visit.caller,
        visit.now,
        whole_number(visit.query.get("days", "30")) or 0,
    )

    def daily(figure: str) -> list[tuple[str, float | None]]:
        return [(str(day.start), getattr(day, figure)) for day in found.trend]

    charts = {
        visit.say("Questions per task"): bar_chart(daily("questions_per_task"), _number),
        visit.say("Tasks finished without a person"): bar_chart(daily("unattended_share"), _share, top=1),
        visit.say("Questions"): bar_chart(daily("questions") if found.total.requests else [], _number),
        visit.say("Median time to answer"): bar_chart(daily("median_seconds"), duration),
    }
    return render_inside(
        visit,
        "insights.html",
        found=found,
        charts=charts,
        rules=list_learned(visit.commands.store, visit.setup, visit.caller, visit.now, visit.locale),
        answer_words={
            CHANGED: visit.say("Approved with changes"),
            REGRETTED: visit.say("Taken back or undone"),
        },
        number=_number,
        share=_share,
        duration=duration,
    )


@pages.post("/insights/revoke", "admin")
def revoke_rule(visit: Visit) -> Response:
    revoke(visit.commands, visit.caller, "web", visit.form.get("rule", ""), visit.form.get("reason", ""))
    visit.tell(Notice("yes", visit.say("The rule is revoked. People will be asked again.")))
    return visit.redirect("/insights")
